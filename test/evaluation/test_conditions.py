import numpy as np
import pytest

from psd_perception.datasets.nyuv2 import Nyuv2Folder
from psd_perception.errors import PsdError
from psd_perception.evaluation.conditions import CONDITIONS, scored_samples
from support import write_nyuv2


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return Nyuv2Folder(write_nyuv2(tmp_path_factory.mktemp("nyuv2")), "val")


@pytest.mark.parametrize("view", CONDITIONS)
def test_every_view_differs_and_its_floor_is_where_its_camera_height_says(frames, view):
    name, seen = next(scored_samples(frames, view))
    assert not np.array_equal(seen.image, frames.for_training(int(name), 1).image)
    if view == "near":
        assert 0.25 < np.nanmin(seen.depth) < 0.75
        return
    heights = (seen.camera.points(seen.depth) @ seen.up)[seen.labels == 2]
    assert seen.camera_height == pytest.approx(0.3 if view == "low" else 1.3)
    assert not len(heights) or np.nanmedian(heights) == pytest.approx(-seen.camera_height, abs=0.02)


def test_an_unknown_view_suggests_the_nearest(frames):
    with pytest.raises(PsdError, match="did you mean 'grey'"):
        scored_samples(frames, "gray")

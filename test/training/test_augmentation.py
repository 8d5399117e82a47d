from dataclasses import replace

import cv2
import numpy as np
import pytest

from psd_perception.datasets.reprojection import mirror, render
from psd_perception.datasets.sample import Sample
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import fit_normals
from psd_perception.network.spec import NetworkSpec
from psd_perception.training.augment import augment
from psd_perception.training.batches import canonical_targets
from psd_perception.training.recipe import Augmentation
from support import room

CAMERA = Camera(320, 240, 260, 260, 150, 110)
IMAGE, DEPTH, LABELS, NORMALS = room(CAMERA, wall=7.0)
LEVEL = Sample(IMAGE, CAMERA, DEPTH, LABELS, NORMALS, np.array([0.0, -1, 0]), 1.3)
TURNED = render(LEVEL, Camera.centred(320, 240, 300), cv2.Rodrigues(np.array([-0.05, 0.1, 0.2]))[0])


def floor_heights(sample):
    return -(sample.truth_camera.points(sample.depth) @ sample.up)[(sample.labels == 2) & np.isfinite(sample.depth)]


def assert_consistent(sample):
    """The normals are those of the depth, the floor is flat, and the colours lie under their labels."""
    fitted = fit_normals(sample.depth, sample.truth_camera, 15)
    assert np.nanmedian((fitted * sample.normals).sum(-1)) > 0.995
    if (sample.labels == 2).sum() > 100:
        assert np.median(sample.normals[sample.labels == 2] @ sample.up) > 0.999
        assert floor_heights(sample).std() < 0.03
    small = cv2.resize(sample.image, sample.labels.shape[::-1])
    assert ((small[..., 0] > 128) != (sample.labels == 2))[sample.labels > 0].mean() < 0.03


@pytest.mark.parametrize("sample", [TURNED, mirror(TURNED)])
def test_turning_and_mirroring_turn_the_normals(sample):
    assert abs(sample.up[0]) > 0.15
    assert_consistent(sample)
    assert np.median(floor_heights(sample)) == pytest.approx(1.3, abs=0.01)


def test_a_lowered_camera_is_that_much_nearer_the_floor():
    low = render(LEVEL, Camera.centred(192, 128, 150), np.eye(3), np.array([0, 1.0, 2.5]))
    assert_consistent(low)
    assert np.median(floor_heights(low)) == pytest.approx(0.3, abs=0.02)
    assert np.median(low.depth[low.labels == 1]) == pytest.approx(4.5, abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_any_random_view_is_consistent(seed):
    settings = Augmentation(photometric=False, strong_roll_share=0.5, low_camera_share=0.3, close_up_share=0.2)
    assert_consistent(augment(LEVEL, (192, 256), NetworkSpec(tasks=["depth"]), settings, np.random.default_rng(seed)))


def test_zoom_changes_the_focal_length_and_not_the_distance():
    zoomed = render(LEVEL, Camera.centred(320, 240, 520), np.eye(3))
    assert zoomed.depth[20, 80] == pytest.approx(7)
    # To the canonical camera, twice the size means half as far.
    assert canonical_targets(zoomed, 260)["depth"][0, 20, 80].exp() == pytest.approx(3.5)


def test_canonical_normals_are_those_of_the_canonical_depth():
    targets = canonical_targets(TURNED, 150)
    canonical = replace(TURNED, camera=Camera.centred(320, 240, 150))
    fitted = fit_normals(targets["depth"][0].exp().numpy(), canonical.truth_camera, 15)
    assert np.nanmedian((fitted * targets["normals"].permute(1, 2, 0).numpy()).sum(-1)) > 0.9999

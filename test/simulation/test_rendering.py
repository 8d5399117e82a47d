import json
import shutil

import numpy as np
import pytest
import trimesh

from psd_perception.cli.main import main
from psd_perception.data.calibration import Intrinsics
from psd_perception.data.images import read_map
from psd_perception.datasets.opening import open_data_set
from psd_perception.datasets.renders import NYU40
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import fit_normals
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.building import build
from psd_perception.simulation.furnishing import CONTENTS, Furnisher
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.viewpoints import Mounting, draw_viewpoint

LENS = """image_width: 160
image_height: 120
camera_matrix: {data: [120, 0, 82, 0, 120, 58, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {data: [-0.2, 0.03, 0, 0, 0]}
"""


@pytest.fixture(scope="module")
def render(furniture, tmp_path_factory):
    lens = tmp_path_factory.mktemp("lens") / "camera.yaml"
    lens.write_text(LENS)
    robot = ["--calibration", str(lens), "--camera-height", "0.2", "--camera-pitch", "0.1"]
    common = ["render", "--assets", str(furniture), "--split", "test", "--frames", "10", *robot]
    return lambda folder, *more: main([*common, "--out", str(folder), *more])


@pytest.fixture(scope="module")
def rendered(render, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    assert render(folder) == 0
    return folder


def test_depth_normals_labels_and_pose_agree_through_the_users_own_lens(rendered):
    frames, heights, cosines = open_data_set(rendered, "val", Intrinsics()), [], []
    assert len(frames) == 10
    for index in range(len(frames)):
        truth = frames.for_scoring(index)
        assert truth.exact
        assert truth.camera_height == pytest.approx(0.2)
        assert angles_from_up(truth.up)[0] == pytest.approx(0.1, abs=0.08)
        assert truth.image.std() > 1
        heights.append(truth.camera.points(truth.depth)[truth.labels == 2] @ truth.up + 0.2)
        cosines.append(np.einsum("ijk,ijk->ij", fit_normals(truth.depth, truth.camera, 9), truth.normals).ravel())
    assert np.quantile(np.abs(np.concatenate(heights)), 0.8) < 0.004
    assert np.nanquantile(np.concatenate(cosines), 0.2) > 0.99


def test_each_objects_pixels_lie_in_its_box_and_have_its_label(rendered):
    place, checked = json.loads((rendered / "places/00000.json").read_text()), 0
    for name, frame in place["frames"].items():
        depth, labels, instances = (
            read_map(rendered / kind / f"{name}.png") for kind in ("depth", "labels", "instances")
        )
        points = rigid.apply(np.array(frame["place_from_camera"]), Camera(**frame["camera"]).points(depth / 1000))
        for number in np.setdiff1d(instances, 0):
            thing = place["objects"][number - 1]
            box = Box.from_array(np.array(thing["box"]))
            assert ((np.abs(box.in_unit(points[instances == number])) - 0.5) * box.size < 0.003).all()
            assert set(labels[instances == number]) == {NYU40.index(thing["label"]) + 1}
            assert np.abs(trimesh.load(rendered / thing["mesh"]).bounds) == pytest.approx(0.5, abs=0.001)
            checked += 1
    assert checked > 10


def test_a_stopped_run_resumes_to_the_same_files(render, rendered, tmp_path):
    folder = shutil.copytree(rendered, tmp_path / "again")
    (folder / "places/00000.json").unlink()
    (folder / "depth/00000-07.png").unlink()
    with pytest.raises(PsdError, match="no finished place"):
        open_data_set(folder, "val", Intrinsics())
    assert render(folder) == 0
    for file in ("places/00000.json", "depth/00000-07.png", "rgb/00000-07.jpg"):
        assert (folder / file).read_bytes() == (rendered / file).read_bytes()
    written = (folder / "rgb/00000-00.jpg").stat().st_mtime_ns
    assert render(folder) == 0
    assert (folder / "rgb/00000-00.jpg").stat().st_mtime_ns == written


def test_nothing_is_overwritten_and_test_rooms_are_not_trained_on(render, rendered, tmp_path, capsys):
    (tmp_path / "notes.txt").touch()
    for arguments, cause in [
        ((rendered, "--seed", "1"), "other settings"),
        ((tmp_path,), "not empty"),
        ((tmp_path / "new", "--assets", str(tmp_path)), "--get-assets"),
        ((tmp_path / "new", "--camera-height", "20"), "--camera-height must be"),
    ]:
        assert render(*arguments) == 1
        assert cause in capsys.readouterr().err
    with pytest.raises(PsdError, match="test rooms"):
        open_data_set(rendered, "train", Intrinsics())


def test_models_get_their_size_and_front_and_the_splits_share_nothing(furniture):
    train, test = Assets(furniture, "train"), Assets(furniture, "test")
    assert (len(train.of_role("sofa")), len(test.of_role("sofa"))) == (2, 1)
    assert not {each.name for each in train.of_role("sofa")} & {each.name for each in test.of_role("sofa")}
    assert test.textures
    assert not train.textures.keys() & test.textures.keys()
    woods = (Palette(assets, 0).texture("wood", np.random.default_rng(0)) for assets in (train, test))
    assert not np.array_equal(*woods)
    sofa = test.of_role("sofa")[0].model
    np.testing.assert_allclose(sofa.bounds, [[-0.45, -1, 0], [0.45, 1, 0.8]], atol=1e-6)
    assert (sofa.vertices[sofa.vertices[:, 2] > 0.7, 0] < 0).all()


def test_every_kind_of_room_is_furnished_and_seen_from_a_robots_heights(furniture, monkeypatch):
    monkeypatch.setattr(Palette, "texture", lambda *_: None)  # generating them is most of the time
    assets, rng = Assets(furniture, "train"), np.random.default_rng(0)
    shop = Workshop(assets, Palette(assets, 0), rng)
    rooms = [room for _ in range(25) for room in build(shop)]
    assert sum(room.pit is not None for room in rooms) > 3
    examples = {room.kind: room for room in rooms}
    assert examples.keys() == CONTENTS.keys()
    for room in examples.values():
        Furnisher(room, shop).furnish()
        assert any(not item.structural for item in room.items)
        assert {item.piece.label for item in room.items} <= set(NYU40)
    views = [view for room in examples.values() for _ in range(40) if (view := draw_viewpoint(room, Mounting(), rng))]
    heights = np.array([view.position[2] for view in views])
    assert 0.05 <= heights.min() < 0.1 < np.median(heights) < 0.6 < 1.5 < heights.max() <= 1.7


def test_the_labels_are_the_shipped_models():
    assert Checkpoint.open("fast").spec.classes == NYU40

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from drive_support import AHEAD, BASE_FROM_CAMERA, CAMERA, HEIGHT, LEFT, OPTICAL, PITCH, TOUR, poses_along, write_drive
from scipy.spatial.transform import Rotation

from psd_perception.calibration.base_poses import BasePoses
from psd_perception.calibration.lens import find_lens
from psd_perception.calibration.mounting import find_mounting
from psd_perception.calibration.reconstruction import Stretch
from psd_perception.calibration.tracking import Sightings
from psd_perception.cli.main import main
from psd_perception.data.calibration import Calibration
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera


def test_a_drive_gives_the_lens_and_the_mounting(tmp_path, capsys):
    bag, out = write_drive(tmp_path / "bag", calibrated=False), tmp_path / "camera.yaml"
    assert main(["calibrate", str(bag), "--out", str(out), "--odom-topic", "/odom"]) == 0
    camera = Calibration.read(out).camera(CAMERA.width, CAMERA.height)
    assert camera.fx == pytest.approx(CAMERA.fx, rel=0.01)
    assert np.percentile(np.abs(camera.project(CAMERA.rays()) - CAMERA.pixels()), 90) < 1.5

    printed = capsys.readouterr().out
    words = shlex.split(printed.splitlines()[-1])[4:]
    given = dict(zip(words[::2], words[1::2], strict=True))
    assert (given["--frame-id"], given["--child-frame-id"]) == ("base_link", OPTICAL)
    found = rigid.from_pose([float(given[f"--{name}"]) for name in ("x", "y", "z", "qx", "qy", "qz", "qw")])
    np.testing.assert_allclose(found[:3, 3], BASE_FROM_CAMERA[:3, 3], atol=0.01)
    assert np.degrees(Rotation.from_matrix(found[:3, :3].T @ BASE_FROM_CAMERA[:3, :3]).magnitude()) < 0.5
    launch = re.search(r"camera_height:=(\S+) camera_pitch:=(\S+)", printed).groups()
    np.testing.assert_allclose(np.array(launch, float), [HEIGHT, PITCH], atol=0.009)


@pytest.mark.parametrize(
    ("moves", "options", "cause"),
    [
        (((0.0, 0.0),) * 15, [], "hardly changed"),
        (((0.0, 0.0),) * 2, ["--odom-frame", "map"], "no transform connects 'base_link' to 'map'"),
    ],
)
def test_too_little_motion_or_a_wrong_frame_writes_nothing(tmp_path, capsys, moves, options, cause):
    bag, out = write_drive(tmp_path / "bag", moves), tmp_path / "camera.yaml"
    assert main(["calibrate", str(bag), "--out", str(out), *options]) == 1
    assert cause in capsys.readouterr().err
    assert not out.exists()


def test_a_file_is_not_replaced_unasked(tmp_path, capsys):
    (out := tmp_path / "camera.yaml").write_text("mine")
    assert main(["calibrate", "anything", "--out", str(out)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert out.read_text() == "mine"


def exact_stretch(bases, camera=CAMERA, floor=True):
    """With points on the walls and on a table, and perhaps on the floor."""
    rng = np.random.default_rng(0)
    boxes = [[(4, -4, 0), (4, 4, 2)], [(0, 3, 0), (4, 3, 2)], [(0, -3, 0), (4, -3, 2)], [(2.6, 0, 0.2), (3, 1, 0.2)]]
    boxes += [[(0.5, -1.5, 0), (3.5, 1.5, 0)]] * 2 * floor
    points = np.vstack([rng.uniform(*box, (60, 3)) for box in boxes])
    poses = np.linalg.inv(bases @ BASE_FROM_CAMERA)
    seen = np.array([rigid.apply(pose, points) for pose in poses])
    pixels = camera.project(seen[..., :2] / seen[..., 2:]) + rng.normal(0, 0.1, (*seen.shape[:2], 2))
    inside = ((pixels > 0) & (pixels < [camera.width, camera.height])).all(2)
    view, point = np.nonzero(inside & (seen[..., 2] > 0.4 * np.linalg.norm(seen, axis=2)))
    return Stretch(np.arange(len(bases)), poses, points, view, point, pixels[view, point]).keeping(view >= 0)


def lens_from(bases, camera):
    stretch = exact_stretch(bases, camera)
    views = (stretch.view == index for index in stretch.keyframes)
    return find_lens(
        [Sightings(stretch.point[at], stretch.pixels[at]) for at in views], camera.width, camera.height
    ).camera


@pytest.fixture(scope="module")
def bases():
    return poses_along(TOUR)


def test_a_straight_path_gives_no_lens():
    with pytest.raises(PsdError, match="a straight path fits any lens"):
        lens_from(poses_along(((0.12, 0.0),) * 13), CAMERA)


def test_a_fisheye_gets_its_own_model(bases):
    fisheye = Camera(320, 240, 150, 150, 159.5, 119.5, "equidistant", (0.03, 0, 0, 0))
    camera = lens_from(bases[::2], fisheye)
    assert (camera.lens, camera.fx) == ("equidistant", pytest.approx(150, rel=0.01))


def test_a_table_is_not_taken_for_a_floor_that_shows_no_corners(bases):
    mounting = find_mounting([exact_stretch(bases, floor=False)], CAMERA, bases)
    assert (mounting.ahead, mounting.left) == pytest.approx((AHEAD, LEFT), abs=0.003)
    assert mounting.height in (None, pytest.approx(HEIGHT, abs=0.01))


def test_the_cameras_own_poses_with_a_gap_give_its_height_in_any_unit(bases):
    stretch = exact_stretch(bases)
    poses = stretch.camera_from_world.copy()
    poses[:, :3, 3] *= 7
    told = BasePoses(OPTICAL, lambda index: None if 3 < index < 7 else bases[index] @ BASE_FROM_CAMERA)
    enlarged = replace(stretch, camera_from_world=poses, points=7 * stretch.points)
    mounting = find_mounting([enlarged], CAMERA, told.at(range(len(bases))))
    assert mounting.height == pytest.approx(HEIGHT, abs=0.003)
    np.testing.assert_allclose(mounting.base_from_camera[2], BASE_FROM_CAMERA[2, :3], atol=0.002)


def test_one_steady_circle_leaves_the_mounting_open():
    circle = poses_along(((0.06, 0.04),) * 25)
    with pytest.raises(PsdError, match="uncertain by"):
        find_mounting([exact_stretch(circle)], CAMERA, circle)

import json

import numpy as np
import pytest

from psd_perception.cli.main import main
from psd_perception.data.calibration import Calibration
from psd_perception.data.images import read_labels
from psd_perception.data.recordings.opening import open_source
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.simulation.drives import read_floor_plan
from psd_perception.simulation.floor_plan import FloorPlan
from psd_perception.simulation.robot import TICK_SECONDS, Base
from psd_perception.simulation.sensor import VideoSensor
from psd_perception.simulation.touring import Tour
from support import write_calibration

LENS = Camera(96, 72, 70, 70, 49, 35, distortion=(-0.2, 0.03, 0, 0, 0))


@pytest.fixture(scope="module")
def render(furniture, tmp_path_factory):
    lens = write_calibration(tmp_path_factory.mktemp("lens") / "camera.yaml", LENS)
    common = ["render", "--assets", furniture, "--calibration", lens, "--seconds", 3, "--rate", 2, "--drives", 1]
    return lambda folder, *more: main(list(map(str, [*common, "--out", folder, *more])))


@pytest.fixture(scope="module")
def drive(render, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    assert render(folder) == 0
    return folder / "00000"


def test_a_drive_is_a_recording_whose_depth_poses_and_floor_plan_agree(drive):
    source, camera = open_source(str(drive)), Calibration.read(drive / "camera.yaml").camera(96, 72)
    assert camera == LENS
    assert [capture.image.shape for capture in source] == [(72, 96, 3)] * 6
    tree, points = source.transforms(), []
    for stamp_ns, depth in source.measured_depths():
        points.append(
            rigid.apply(tree.transform("world", "camera_optical_frame", stamp_ns), camera.points(depth.read()))
        )
    points, labels = np.array(points), np.array([read_labels(file) for file in sorted(drive.glob("labels/*"))])
    assert np.nanquantile(np.abs(points[labels == 2][:, 2]), 0.8) < 0.003
    plan, in_the_way = read_floor_plan(drive, 0.1, 1.0), points[np.abs(points[..., 2] - 0.55) < 0.44]
    assert len(in_the_way) > 1000
    assert plan.at(plan.to_obstacle, in_the_way).max() < 0.04


def test_the_odometry_is_planar_and_off_by_what_the_description_says(drive):
    described = json.loads((drive / "drive.json").read_text())
    camera_from_base, errors = np.linalg.inv(described["mounting"]["base_from_camera"]), described["odometry_errors"]
    truth, odometry = (np.loadtxt(drive / f"{name}.txt") for name in ("groundtruth", "odometry"))
    true_path, path = (
        np.array([(rigid.from_pose(line[1:]) @ camera_from_base)[:3, 3] for line in lines])
        for lines in (truth, odometry)
    )
    assert np.abs(path[:, 2]).max() < 1e-4
    true_length, length = (np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for each in (true_path, path))
    assert true_length > 0.3
    assert length / true_length - 1 == pytest.approx(errors["distance"], abs=0.008)
    assert odometry[:, 0] - truth[:, 0] == pytest.approx(errors["stamp_seconds"], abs=1e-5)


def test_finished_drives_are_kept_and_bad_options_are_refused(render, drive, tmp_path, capsys):
    written = (drive / "rgb.txt").stat().st_mtime_ns
    assert render(drive.parent) == 0
    assert (drive / "rgb.txt").stat().st_mtime_ns == written
    for arguments, cause in [
        ((drive.parent, "--speed", 0.5), "other settings"),
        ((tmp_path, "--rate", "nan"), "--rate"),
        ((tmp_path, "--width", 5000), "--width"),
    ]:
        assert render(*arguments) == 1
        assert cause in capsys.readouterr().err


def test_a_tour_does_all_that_a_robot_does_and_keeps_clear(drive):
    plan = read_floor_plan(drive, 0.03, 0.5, cell=0.04)
    tour = Tour(plan, 0.3, np.random.default_rng(0))
    ticks = [(activity, tour.base.pose) for activity, _ in zip(tour, range(round(45 / TICK_SECONDS)), strict=False)]
    assert {activity for activity, _ in ticks} == {"drive", "stop", "turn", "approach"}
    assert plan.at(plan.clearance, np.array([pose for _, pose in ticks])).min() >= 0.15
    assert tour.base.travelled > 4


def test_the_floor_plan_has_only_the_part_of_a_slope_between_its_heights():
    ramp = np.array([[[0, -1, 0], [0, 1, 0], [1, 0, 1]]])
    plan = FloorPlan.of(ramp, [{"box": [0, 0, 1, 4, 4, 2, 0], "pit": None}], 0.2, 0.6)
    cells = plan.centres(plan.occupied)
    np.testing.assert_allclose([cells.min(0), cells.max(0)], [[0.2, -0.8], [0.6, 0.8]], atol=0.021)
    assert len(cells) * plan.cell**2 == pytest.approx(0.48, abs=0.06)


def test_odometry_drifts_a_degree_a_metre():
    base = Base(np.zeros(3), np.random.default_rng(0))
    while base.travelled < 20:
        base.accelerate(np.array([1, 0]))
        base.roll()
    assert base.pose[2] == 0
    assert abs(np.degrees(base.odometry[2])) == pytest.approx(20, abs=0.1)


def test_a_video_keeps_its_look_and_adapts_slowly_to_the_light():
    sensor, radiance = VideoSensor(np.random.default_rng(0)), np.ones((48, 64, 3), np.float32)
    first, second = (sensor.photograph(radiance, seconds) for seconds in (0, 0.1))
    assert second.mean((0, 1)) == pytest.approx(first.mean((0, 1)), abs=0.5)
    assert sensor.photograph(2 * radiance, 0.2).mean() > 1.2 * first.mean()
    assert sensor.photograph(2 * radiance, 10).mean() == pytest.approx(first.mean(), abs=0.5)

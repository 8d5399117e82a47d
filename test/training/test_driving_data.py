import re
from dataclasses import replace
from itertools import accumulate

import cv2
import numpy as np
import pytest
from drive_support import BASE_FROM_CAMERA, CAMERA, drive, write_drive

from psd_perception.calibration.correction import compare, corrected
from psd_perception.calibration.reconstruction import Stretch
from psd_perception.calibration.travel import metres_per_unit, trust
from psd_perception.cli.main import main
from psd_perception.data.calibration import Intrinsics
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.training.driving import SETTINGS, Driven
from psd_perception.training.held_back import abs_rel
from support import ROOT, ScriptedBackend, room

FINE_TUNE = str(ROOT / "config/recipes/fine_tune.yaml")
CURVE = ((0.06, 0.0),) * 10 + ((0.06, 0.055),) * 48


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_drive(tmp_path_factory.mktemp("drive") / "bag", CURVE)


class Misjudging(Pipeline):
    """Sees the true labels and normals, and a depth that is too far, the more so on the right."""

    def __init__(self):
        super().__init__(ScriptedBackend(lambda image: {}), PipelineSettings(**SETTINGS))

    def infer(self, frame, settings=None):
        found = super().infer(frame, settings)
        _, depth, labels, normals = truth(frame, found.estimate.camera)
        depth *= np.linspace(1.2, 1.45, depth.shape[1], dtype=np.float32)
        return replace(found, estimate=replace(found.estimate, depth=depth, labels=labels, normals=normals))


class WithLidar(Recording):
    def __iter__(self):
        for stamped in super().__iter__():
            row = CAMERA.points(drive(CURVE)[number_of(stamped.frame)][2])[35, ::2]
            yield replace(stamped, frame=replace(stamped.frame, ranges=row))


def number_of(frame):
    return (frame.stamp_ns - 10**9) // (2 * 10**8)


def truth(frame, camera):
    lookup = CAMERA.project(camera.rays())
    images = drive(CURVE)[number_of(frame)][1:]
    return [cv2.remap(each, lookup, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) for each in images]


@pytest.mark.parametrize(
    ("kind", "source"), [(Recording, {"odom_frame": "odom"}), (Recording, {"base_frame": "base_link"}), (WithLidar, {})]
)
def test_odometry_the_floor_or_a_lidar_gives_the_true_depth(bag, kind, source):
    driven = Driven(kind(open_source(str(bag)), Intrinsics(), True, **source), Misjudging())
    assert len(driven) > 20
    for index in range(0, len(driven), 4):
        sample = driven.for_training(index, 2)
        assert np.nanmean(np.abs(sample.depth / truth(driven.measured[index].frame, sample.truth_camera)[1] - 1)) < 0.04
    assert number_of(driven.for_trial().measured[-1].frame) + 1 < number_of(driven.held_back[0][0])
    assert number_of(driven.measured[-1].frame) > number_of(driven.held_back[0][0])
    for frame, points in driven.held_back:
        assert np.median(compare(truth(frame, frame.camera)[1], frame.camera, points)[1]) == pytest.approx(1, abs=0.03)


def test_odometry_that_stands_still_while_the_camera_moves_teaches_nothing(bag):
    class Stuck(Recording):
        def __iter__(self):
            return (replace(each, frame=replace(each.frame, odometry=BASE_FROM_CAMERA)) for each in super().__iter__())

    with pytest.raises(PsdError, match="could be measured in only 0 frames"):
        Driven(Stuck(open_source(str(bag)), Intrinsics(), True), Misjudging())


def test_a_correction_keeps_to_its_own_surface_and_ignores_wrong_points():
    camera = Camera.centred(120, 90, 100)
    true = room(camera)[1]
    true[20:60, 40:80] = 1.5
    guess, points = (
        true * np.where(true == 1.5, 1.2, 1).astype(np.float32),
        camera.points(true)[3::6, 3::6].reshape(-1, 3),
    )
    points[::11] *= 1.6
    assert np.percentile(np.abs(corrected(guess, camera, points) / true - 1), 90) < 0.03


def test_neither_a_crowd_of_corners_nor_wrong_ones_decide_a_frames_error():
    camera = Camera.centred(120, 90, 100)
    true = room(camera)[1]
    guess, seen = true * np.float32(1.05), camera.points(true)
    guess[:30, :30] *= 1.3
    points = np.vstack([seen[3::6, 3::6].reshape(-1, 3), seen[:30, :30].reshape(-1, 3)])
    points[::11] *= 0.5
    assert abs_rel(guess, camera, points) == pytest.approx(np.abs(guess / true - 1).mean(), abs=0.005)


def test_odometry_has_less_say_on_the_scale_where_it_gets_the_turn_wrong():
    count, metres_to_unit = 40, 0.5
    steps = np.tile(np.eye(4), (count, 1, 1))
    steps[:, 0, 3] = 0.1 / metres_to_unit
    seen = np.array(list(accumulate(steps, np.matmul)))
    steps[:, 0, 3] = 0.1
    steps[15:] = steps[15:] @ rigid.from_pose([-0.01, 0, 0, 0, 0.005, 0, 1])
    odometry, first = np.array(list(accumulate(steps, np.matmul))), np.zeros(1, int)
    stretch = Stretch(np.arange(count), np.linalg.inv(seen), np.array([[0, 0, 4.0]]), first, first, np.zeros((1, 2)))
    positions = odometry[:, :3, 3]
    assert metres_per_unit(stretch, positions).max() < 0.95 * metres_to_unit
    assert metres_per_unit(stretch, positions, weights=trust(stretch, odometry)) == pytest.approx(metres_to_unit, 0.01)


def test_a_recording_with_no_source_of_scale_is_refused(bag, tiny_model, tmp_path, capsys):
    assert main(["train", FINE_TUNE, "--start", str(tiny_model), "--data", str(bag), "--out", str(tmp_path / "o")]) == 1
    assert "it has no depth, and nothing gives its scale" in capsys.readouterr().err
    assert not (tmp_path / "o").exists()


def test_learning_by_driving_reports_its_gain_and_keeps_int8(bag, tiny_model, tmp_path, capsys):
    start, out = str(tmp_path / "start.safetensors"), tmp_path / "run"
    assert main(["export", "--model", str(tiny_model), "--int8", str(bag), start, "--keep-float", "*.fc2"]) == 0
    options = ["--start", start, "--data", str(bag), "--odom-frame", "odom", "--out", str(out), "--precision", "fp32"]
    assert main(["train", FINE_TUNE, *options, "--set", "schedule={steps: 30, learning_rate: 0.003}"]) == 0
    before, after = map(float, re.search(r"AbsRel (\S+) before and (\S+) after", capsys.readouterr().out).groups())
    assert after < 0.8 * before
    whole, trial = (Checkpoint.open(folder / "model.safetensors").training for folder in (out, out / "trial"))
    assert (whole["steps"], trial["steps"]) == (30, 15)
    assert trial["frames"] < 0.85 * whole["frames"]
    earlier, peaks = (Checkpoint.open(each).input_peaks() for each in (start, out / "model.safetensors"))
    assert peaks.keys() == earlier.keys()
    assert {name.rpartition(".")[2] for name in peaks} & {"fc1", "fc2"} == {"fc1"}
    assert all((peaks[name] >= earlier[name]).all() for name in peaks)

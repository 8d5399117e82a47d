"""`psd infer` and `psd convert` with odometry, odd stamps, conflicts and large photographs."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from psd_perception import Pipeline
from psd_perception.cli import infer
from psd_perception.cli.inputs import pipeline_settings
from psd_perception.cli.main import main
from psd_perception.data.images import read_image_size
from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.outputs import reduced
from support import ScriptedBackend, texture, write_image, write_tum

SECOND = 10**9


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `psd infer`, and returns the frames that the pipeline was given."""
    frames, refine = [], Pipeline.refine
    monkeypatch.setattr(Pipeline, "refine", lambda self, found: frames.append(found.frame) or refine(self, found))
    backend = ScriptedBackend(lambda _: {})
    monkeypatch.setattr(infer, "open_pipeline", lambda options: Pipeline(backend, pipeline_settings(options)))

    def run(*words, status=0):
        frames.clear()
        assert main(["infer", *map(str, words), "--out", str(tmp_path / "out"), "--overwrite"]) == status
        return list(frames)

    return run


@pytest.fixture
def folder(tmp_path):
    folder = write_tum(tmp_path / "walk", 3)
    shutil.copy(folder / "groundtruth.txt", folder / "odometry.txt")
    return folder


def test_a_folders_odometry_survives_conversion(run, folder, tmp_path, capsys):
    bag, expected = tmp_path / "bag", run(folder, "--odom-frame", "odom")
    assert [frame.stamp_ns for frame in expected] == [100 * SECOND + step * SECOND // 10 for step in range(3)]
    assert main(["convert", str(folder), "--out", str(bag)]) == 0
    for option in ("--odom-topic=/odom", "--odom-frame=world"):
        for frame, same in zip(run(bag, option), expected, strict=True):
            np.testing.assert_allclose(frame.odometry, same.odometry, atol=1e-9)
    for option, cause in (
        ("--odom-frame=odom", "the recording's frames: camera_optical_frame, world"),
        ("--odom-topic=/wheels", "/odom, /tf"),
        ("--odom-topic=/tf", "/tf: its messages are not nav_msgs/Odometry"),
    ):
        run(bag, option, status=1)
        assert cause in capsys.readouterr().err


def test_a_zero_stamp_keeps_to_the_cameras_clock(run, tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        for step, seconds in enumerate((5, 0, 7)):
            image = bag.messages(seconds * SECOND, "lens").image(texture(48, 64), "rgb8")
            bag.write("/image", (1000 + step) * SECOND, image)
    assert [frame.stamp_ns // SECOND for frame in run(tmp_path / "bag")] == [5, 6, 7]


def test_a_list_of_times_may_begin_at_zero(run, folder):
    (folder / "rgb.txt").write_text("0.0 rgb/100.000000.png\n0.03 rgb/100.100000.png\n")
    assert [frame.stamp_ns for frame in run(folder, "--sequence")] == [1, 30_000_000]


def test_a_conflict_is_said_once_though_its_figures_change(run, folder, monkeypatch, capsys):
    counter = itertools.count(1)

    def conflicting(_, found):
        return replace(found, scale=replace(found.scale, conflicts=(f"the floor is seen {next(counter)}.5 m below",)))

    monkeypatch.setattr(Pipeline, "refine", conflicting)
    run(folder)
    assert capsys.readouterr().err.count("the floor is seen") == 1


@pytest.mark.parametrize(("options", "shape"), [((), (50, 67, 3)), (("--full-normals",), (150, 200, 3))])
def test_large_normals_are_written_only_on_request(run, tmp_path, monkeypatch, options, shape):
    assert 1920 * 1080 < reduced.MOST_NORMALS < 3e6
    monkeypatch.setattr(reduced, "MOST_NORMALS", 5000)
    write_image(tmp_path / "photo.png", texture(150, 200))
    run(tmp_path / "photo.png", "--hfov-deg", 60, "--bag", tmp_path / "bag", *options)
    assert np.load(tmp_path / "out/normals/photo.npy").shape == shape
    assert read_image_size(tmp_path / "out/depth/photo.png") == (200, 150)
    with AnyReader([tmp_path / "bag"]) as bag:
        assert ("/psd/normals/image" in bag.topics) == bool(options)

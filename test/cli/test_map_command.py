"""psd map, on a short walk whose depth a script knows."""

import numpy as np
import pytest
from map_support import CLASSES, SOFA, cell, pose_at, small_room
from slam_support import papered_room

from psd_perception.cli import map as map_command
from psd_perception.cli.inputs import pipeline_settings
from psd_perception.cli.main import main
from psd_perception.data.images import read_image
from psd_perception.evaluation.map_accuracy import measure
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.rigid import to_pose
from psd_perception.mapping.grid import FREE, OCCUPIED
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.storage import FILES, load_map
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.slam.vocabulary import make_vocabulary
from support import ScriptedBackend, write_calibration, write_image

CAMERA, SCENE = Camera.centred(384, 288, 260), small_room(SOFA)
SCENE.paper = papered_room().paper  # corners, for the SLAM
POSES = [pose_at(0.05 * step, 0.02 * step) for step in range(7)]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder, lists = tmp_path_factory.mktemp("walk"), {"rgb": "", "depth": "", "groundtruth": ""}
    for number, pose in enumerate(POSES):
        stamp, (image, depth, _, _) = f"{100 + number / 5:.1f}", SCENE.render(CAMERA, pose)
        for kind, content in (("rgb", image), ("depth", np.rint(depth * 5000).astype(np.uint16))):
            write_image(folder / kind / f"{number}.png", content)
            lists[kind] += f"{stamp} {kind}/{number}.png\n"
        lists["groundtruth"] += f"{stamp} {' '.join(map(str, to_pose(pose)))}\n"
    for name, text in lists.items():
        (folder / f"{name}.txt").write_text(text)
    write_calibration(folder / "camera.yaml", CAMERA)
    return folder


@pytest.fixture
def backend(walk, monkeypatch):
    images = [read_image(path).astype(int) for path in sorted(walk.glob("rgb/*"))]

    def answer(image):
        pose = POSES[np.argmin([abs(each - image)[::8, ::8].sum() for each in images])]
        _, depth, labels, _ = SCENE.render(CAMERA.resized(192, 144), pose)
        normals = SCENE.render(CAMERA.resized(96, 72), pose)[3]
        return {"depth": depth, "labels": labels.astype(np.int32), "normals": normals}

    scripted = ScriptedBackend(answer, classes=CLASSES, canonical_focal=CAMERA.fx)
    monkeypatch.setattr(map_command, "open_pipeline", lambda options: Pipeline(scripted, pipeline_settings(options)))
    return scripted


def assert_is_the_room(folder):
    made = load_map(folder)
    assert (cell(made, 1.0, 0), cell(made, 1.42, 0)) == (FREE, OCCUPIED)
    assert [each.name for each in made.objects] == ["sofa"]
    assert np.percentile(abs(made.cloud["z"][made.cloud["label"] == 2]), 90) < 0.03


def test_a_recordings_own_poses(walk, backend, tmp_path, capsys):
    command = ["map", str(walk), "--out", str(tmp_path), "--set", "obstacle_max_height=0.6"]
    assert main(command) == 0
    assert "a map of 7 of 7 frames" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES)
    assert_is_the_room(tmp_path)
    assert main(command) == 1
    assert "already has map.yaml" in capsys.readouterr().err


def test_poses_from_slam(walk, backend, tmp_path):
    pytest.importorskip("pyorbslam3")
    images = [read_image(path) for path in sorted(walk.glob("rgb/*"))[::3]]
    (vocabulary := tmp_path / "words.txt").write_text(make_vocabulary(images, levels=3))
    options = ["--slam", "--vocabulary", str(vocabulary), "--camera-height", "0.5", "--camera-pitch", "0.3"]
    assert main(["map", str(walk), "--out", str(tmp_path), *options]) == 0
    assert_is_the_room(tmp_path)


@pytest.mark.parametrize(
    ("place", "options", "cause"),
    [
        ("rgb", ["--hfov-deg", "70"], "no poses of the camera; give --slam"),
        ("rgb", [], "needs the camera's intrinsics"),
        ("", ["--map-frame", "mpa"], "no transform connects"),
        ("", ["--resolution", "0.001"], "map_resolution"),
    ],
)
def test_what_cannot_be_mapped_is_refused_at_once(walk, backend, tmp_path, capsys, place, options, cause):
    assert main(["map", str(walk / place), "--out", str(tmp_path), *options]) == 1
    errors = capsys.readouterr().err
    assert cause in errors
    assert "skipped" not in errors


def test_exact_depth_gives_the_sensors_surface(walk, backend):
    scores = measure(walk, Pipeline(backend, PipelineSettings()), MapSettings())[1]
    assert float(scores["surface precision"]) > 0.97
    assert float(scores["surface recall"]) > 0.9

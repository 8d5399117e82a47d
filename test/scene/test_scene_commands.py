import json
import shutil

import numpy as np
import onnx
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from psd_perception.cli.main import main
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.training import loop
from psd_perception.training.scene.tables import Tables
from psd_perception.training.scene.trainer import SceneTrainer
from support import TINY_SCENE, texture, write_furnished, write_image, write_meshes


@pytest.fixture(scope="module")
def folder(learned_model, tmp_path_factory):
    """With frames, meshes, and a scene model that has learned them."""
    root = tmp_path_factory.mktemp("scene_training")
    data = [str(write_furnished(root / "frames")), str(write_meshes(root / "meshes", 5))]
    schedule = {"steps": 120, "views": 3, "frames": 8, "shapes": 2, "joint_from": 0.5, "learning_rate": 0.002}
    shutil.copytree(learned_model.parent, root / "net")
    recipe = {"model": str(root / "net/model.safetensors"), "scene": TINY_SCENE, "schedule": schedule}
    (root / "scene.yaml").write_text(yaml.safe_dump(recipe))
    assert main(["train", str(root / "scene.yaml"), "--data", *data, "--out", str(root / "scene")]) == 0
    return root


def models(folder):
    return ["--model", str(folder / "net/model.safetensors"), "--scene-model", str(folder / "scene/model.safetensors")]


def test_all_three_networks_learn_and_are_then_trained_together(folder):
    events = EventAccumulator(str(folder / "scene")).Reload()
    for name in ("layout", "position", "size", "chamfer", "edge_classifier"):
        losses = [event.value for event in events.Scalars(f"loss/{name}")]
        assert np.mean(losses[-20:]) < 0.8 * np.mean(losses[:10]), name
    assert [min(event.step for event in events.Scalars(f"loss/{name}")) for name in ("cooperative", "global")] == [
        61,
        61,
    ]


def test_a_stopped_run_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    def train(out):
        data = [str(folder / "frames"), str(folder / "meshes")]
        return main(
            ["train", str(folder / "scene.yaml"), "--data", *data, "--out", str(out), "--set", "schedule.steps=4"]
        )

    def save_and_stop(*arguments):
        save_state(*arguments)
        if arguments[-1].step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("psd_perception.datasets.shapes.rendered.Rendered.views_each", 1)
    assert train(tmp_path / "whole") == 0
    save_state = loop.save_state
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "save_state", save_and_stop)
    assert [train(tmp_path / "stopped"), train(tmp_path / "stopped")] == [130, 0]
    whole, resumed = (
        SceneCheckpoint.open(tmp_path / name / "model.safetensors").weights() for name in ("whole", "stopped")
    )
    for name in whole:
        np.testing.assert_allclose(resumed[name], whole[name], atol=1e-5, err_msg=name)


def test_training_needs_frames_and_shapes(folder, tmp_path, capsys):
    assert main(["train", str(folder / "scene.yaml"), "--data", str(folder / "frames"), "--out", str(tmp_path)]) == 1
    assert "meshes or Pix3D" in capsys.readouterr().err


def test_training_refuses_several_processes(folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert main(["train", str(folder / "scene.yaml"), "--data", str(folder / "frames"), "--out", str(tmp_path)]) == 1
    assert "without torchrun" in capsys.readouterr().err


def test_another_encoder_is_refused_before_any_engine_is_built(folder, tiny_model, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PSD_CACHE_DIR", str(tmp_path / "cache"))
    assert main(["scene", str(folder / "frames"), "--model", str(tiny_model), "--out", str(tmp_path / "out")]) == 1
    assert "train a scene model" in capsys.readouterr().err
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(("data", "limit"), [("frames", "layout_iou>40"), ("meshes", "chamfer<0.05")])
def test_eval_scores_the_scene_beside_its_baselines(folder, tmp_path, data, limit):
    assert (
        main(["eval", str(folder / data), "--out", str(tmp_path), "--scene", "--require", limit, *models(folder)]) == 0
    )
    figures = json.loads((tmp_path / "report.json").read_text())["figures"]
    assert ({"box_map", "box_map_fitted", "pitch_error_median"} if data == "frames" else {"chamfer_mean_shape"}) < set(
        figures
    )


def test_export_writes_the_scene_graphs_beside_a_network_that_gives_features(folder, tmp_path):
    assert main(["export", "--onnx", str(tmp_path), *models(folder)]) == 0
    outputs = {path.name: [each.name for each in onnx.load(path).graph.output] for path in tmp_path.iterdir()}
    assert outputs.pop("model-96x64-fp16.onnx")[-1] == "features"
    assert sorted(outputs) == ["model-mesh-fp32.onnx", "model-placing-fp32.onnx"]


def test_scene_writes_three_files_a_frame_and_replaces_nothing_unasked(folder, tmp_path, capsys):
    images, out = tmp_path / "images", tmp_path / "out"
    write_image(images / "dark.png", np.zeros((120, 160, 3), np.uint8))
    write_image(images / "room.1.png", texture(120, 160))
    command = ["scene", str(images), "--hfov-deg", "63", "--camera-height", "0.9", *models(folder), "--out"]
    assert main([*command, str(out)]) == 1
    assert "dark: the scene is unknown" in capsys.readouterr().err
    assert sorted(path.name for path in out.iterdir()) == ["room.1.glb", "room.1.json", "room.1.png"]
    room = json.loads((out / "room.1.json").read_text())["room"]
    assert room["centre"][2] - room["size"][2] / 2 == pytest.approx(-0.9, abs=1e-3)
    for destination, complaint in ((out, "pass --overwrite"), (images, "could replace the images")):
        assert main([*command, str(destination)]) == 1
        assert complaint in capsys.readouterr().err


def test_a_run_can_go_on_from_a_scene_model(recipe, untrained):
    fresh = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update={"seed": 1})})
    stored = SceneCheckpoint.open(untrained).weights()

    def is_the_stored_one(chosen):
        weights = SceneTrainer(chosen, Tables({}, {}, {})).model.state_dict()
        return all(np.array_equal(weights[name], stored[name]) for name in stored)

    assert is_the_stored_one(fresh.model_copy(update={"start": str(untrained)}))
    assert not is_the_stored_one(fresh)

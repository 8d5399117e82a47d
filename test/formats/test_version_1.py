"""Files as release 0.1.0 wrote them. Those that the package reads must still work, and the others keep their fields."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import yaml

from psd_perception.cli.main import main
from psd_perception.geometry.boxes import Box
from psd_perception.outputs.scene_files import to_json
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.int8_calibration import calibrate
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.training.recipe import load_recipe, recipe_values
from psd_perception.training.scene.recipe import scene_recipe
from support import write_nyuv2, write_tum

FILES = Path(__file__).with_name("version_1")


@pytest.fixture(scope="module")
def stored():
    with np.load(FILES / "outputs.npz") as arrays:
        return dict(arrays)


def unpack(name, folder):
    path = folder / f"{name}.safetensors"
    path.write_bytes(lzma.decompress((FILES / f"{path.name}.xz").read_bytes()))
    return path


def fields(document, parent=""):
    """Each value by its path. A list counts as its first member."""
    if isinstance(document, dict):
        return {
            path: leaf for key, value in document.items() for path, leaf in fields(value, f"{parent}/{key}").items()
        }
    if isinstance(document, list):
        return fields(document[0], f"{parent}[]") if document else {}
    return {parent: document}


@pytest.mark.parametrize("name", ["transformer", "resnet"])
def test_a_model_gives_the_outputs_that_it_gave(name, stored, tmp_path):
    graph = network_graph_spec(Checkpoint.open(unpack(name, tmp_path)).in_int8(False), (64, 96))
    outputs = graph.module(half=False)(torch.from_numpy(stored["image"][None]))
    assert (outputs["labels"].numpy() == stored[f"{name}/labels"]).mean() > 0.995
    for output in ("depth", "depth_error", "normals"):
        np.testing.assert_allclose(outputs[output], stored[f"{name}/{output}"], rtol=1e-3, atol=1e-4)


def test_a_models_int8_calibration_is_still_that_of_its_layers(stored, tmp_path):
    model = Checkpoint.open(unpack("transformer", tmp_path))
    then, now = model.input_peaks(), calibrate(load_network(model), [stored["image"]])
    assert then.keys() == {layer for layer in now if layer.startswith("encoder.")}
    for layer, peaks in then.items():
        np.testing.assert_allclose(now[layer], peaks, rtol=1e-3, atol=1e-4, err_msg=layer)


def test_a_scene_model_fits_its_model_and_gives_the_outputs_that_it_gave(stored, tmp_path):
    model = Checkpoint.open(unpack("transformer", tmp_path))
    for graph in SceneCheckpoint.open_for(model, unpack("scene_model", tmp_path)).graphs():
        inputs = [np.random.RandomState(0).uniform(0.2, 1, shape) for shape, _ in graph.inputs.values()]
        for name, values in graph.module(half=False)(*(torch.from_numpy(x).float() for x in inputs)).items():
            np.testing.assert_allclose(values[:, :64], stored[f"scene_model/{name}"], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["recipe", "scene_recipe"])
def test_a_recipe_keeps_every_setting(name):
    path = FILES / f"{name}.yaml"
    recipe = load_recipe(str(path)) if name == "recipe" else scene_recipe(recipe_values(str(path)), name)
    assert fields(yaml.safe_load(path.read_text())).items() <= fields(recipe.model_dump(mode="json")).items()


def test_a_stopped_run_resumes(tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    before, recipe = safetensors.numpy.load_file(unpack("state", run)), shutil.copy(FILES / "resolved.yaml", run)
    data = write_nyuv2(tmp_path / "data")
    assert main(["train", str(recipe), "--data", str(data), "--out", str(run), "--precision", "fp32"]) == 0
    model, after = Checkpoint.open(run / "model.safetensors"), safetensors.numpy.load_file(run / "state.safetensors")
    assert model.training["steps"] == 2
    assert model.training["minutes"] >= 1.5
    assert after["optimiser/0/step"] == 2
    name = "encoder.to_middle.weight"
    np.testing.assert_allclose(model.weights()[name], before[f"network/{name}"], atol=0.002)


def test_a_report_keeps_every_field(tmp_path):
    command = ["eval", str(write_tum(tmp_path / "walk")), "--model", str(unpack("transformer", tmp_path))]
    assert main([*command, "--precision", "float", "--require", "abs_rel<9", "--out", str(tmp_path / "out")]) == 0
    then, now = (fields(json.loads((folder / "report.json").read_text())) for folder in (FILES, tmp_path / "out"))
    assert then.keys() - now.keys() == set()
    assert {path: type(now[path]) for path in then if "timeline" not in path} == {
        path: type(value) for path, value in then.items() if "timeline" not in path
    }
    assert (now["/format_version"], now["/weights_sha256"]) == (1, then["/weights_sha256"])


def test_a_scene_file_keeps_every_field_and_its_meaning():
    def box(entry):
        return Box(np.array(entry["centre"]), np.array(entry["size"]), entry["yaw"])

    then = json.loads((FILES / "scene.json").read_text())
    objects = [SceneObject(o["id"], o["class"], o["label"], o["score"], box(o), None) for o in then["objects"]]
    up = np.array(then["camera_from_level"])[:3, 2]
    now = json.loads(to_json(Scene(up, box(then["room"]), tuple(objects))))
    np.testing.assert_allclose(now["camera_from_level"], then["camera_from_level"], atol=1e-4)
    assert {path: fields(now)[path] for path in fields(then)} == pytest.approx(fields(then), abs=1e-4)

"""Wrote version_1/, with release 0.1.0 of the package. Those files must never be written again by a later one.

Usage, in a checkout of that release: PYTHONPATH=$PWD:$PWD/test python write_version_1.py FOLDER

A real network has millions of weights. Here they repeat after a few dozen values, so xz shrinks each file to almost
nothing, and it is still a whole model file when it is unpacked.
"""

import lzma
import os
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch
import yaml

from psd_perception.cli.main import main
from psd_perception.geometry.boxes import Box
from psd_perception.network.building import build_network
from psd_perception.network.scene.networks import SceneNetworks
from psd_perception.pipeline.scene.files import to_json
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint
from psd_perception.runtime.graph import InferenceGraph, load_network
from psd_perception.runtime.int8 import calibrate
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint, save_scene_checkpoint
from psd_perception.training.optimiser import make_optimiser
from psd_perception.training.recipe import Recipe, load_recipe
from psd_perception.training.scene.recipe import scene_recipe
from psd_perception.training.state import Progress, save_state
from psd_perception.training.teaching import Student
from support import TINY_NETWORK, TINY_SCENE, texture, write_tum

PATTERN = np.random.RandomState(0).standard_normal(61).astype(np.float32)
PATTERN -= PATTERN.mean()
SCHEDULE = {"steps": 2, "batch_size": 2, "pretrained": False, "frozen_layers": 0}
CORRECTIONS = {"attention_fusion": True, "multi_level_correction": True}


def patterned(network):
    for name, parameter in network.named_parameters():
        values = np.resize(np.roll(PATTERN, zlib.crc32(name.encode())), parameter.shape)
        if "diffusion" in name:
            values = parameter.detach().numpy() + 0.02 * values
        elif parameter.ndim > 1:
            inputs = parameter[0].numel()
            values = values * min(inputs**-0.5, 12 / inputs)  # a wide layer's repeats add up
        else:
            values = 0.02 * values + name.endswith("weight")
        parameter.data.copy_(torch.from_numpy(values))
    return network


def weights_of(network):
    return {name: values.numpy() for name, values in network.state_dict().items()}


def write_model(path, network, bits, image):
    recipe = Recipe.parse({"network": network, "schedule": SCHEDULE}, path.name)
    weights = weights_of(patterned(build_network(recipe.network)))
    save_checkpoint(path, weights, recipe.model_dump(mode="json"), {"steps": 2, "minutes": 0.1, "frames": 2}, bits)
    if peaks := calibrate(load_network(Checkpoint.open(path)), [image]):
        Checkpoint.open(path).save_calibrated(path, peaks)
    outputs = InferenceGraph(Checkpoint.open(path), image.shape[:2])(torch.from_numpy(image[None]))
    return recipe, {f"{path.stem}/{name}": values.numpy() for name, values in outputs.items()}


def write_scene_model(path, model):
    recipe = scene_recipe({"model": str(model), "scene": TINY_SCENE}, path.name)
    save_scene_checkpoint(
        path, weights_of(patterned(SceneNetworks(recipe.scene))), recipe.model_dump(mode="json"), {}, 8
    )
    outputs = {}
    for graph in SceneCheckpoint.open(path).programs():
        inputs = [np.random.RandomState(0).uniform(0.2, 1, shape) for shape, _ in graph.inputs.values()]
        found = graph.module(half=False)(*(torch.from_numpy(values).float() for values in inputs))
        outputs |= {f"{path.stem}/{name}": values.numpy()[:, :64] for name, values in found.items()}
    return outputs


def write_state(path, recipe):
    student = Student(patterned(build_network(recipe.network)), None)
    optimiser = make_optimiser(student, recipe.schedule)
    for parameter in student.parameters():
        parameter.grad = parameter.detach().clone()
    optimiser.step()
    save_state(path, recipe, student, optimiser, Progress(step=1, seconds=90.0))


def write_all(out, scratch):
    image = texture(64, 96) // 16 * 16
    recipe, outputs = write_model(Path("transformer.safetensors"), TINY_NETWORK, 4, image)
    resnet = TINY_NETWORK | CORRECTIONS | {"encoder": "resnet10t"}
    outputs |= write_model(Path("resnet.safetensors"), resnet, 32, image)[1]
    outputs |= write_scene_model(Path("scene_model.safetensors"), "transformer.safetensors")
    write_state(Path("state.safetensors"), recipe)
    np.savez_compressed(out / "outputs.npz", image=image, **outputs)
    for path in scratch.glob("*.safetensors"):
        (out / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes(), preset=3))

    recipes = {"resolved": recipe, "recipe": load_recipe("fast")}
    recipes["scene_recipe"] = scene_recipe({"scene": SceneCheckpoint.open().recipe["scene"]}, "shipped")
    for name, each in recipes.items():
        text = yaml.safe_dump(each.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
        (out / f"{name}.yaml").write_text(text)

    room = Box(np.array([2.0, 0.5, 0.25]), np.array([6.0, 4.0, 2.5]), 0.125)
    box = Box(np.array([2.5, -0.5, -0.6]), np.array([0.5, 0.6, 0.8]), -1.5)
    scene = Scene(np.array([0.048, -0.96, -0.2758]), room, (SceneObject(7, "box", 3, 0.875, box, None),))
    (out / "scene.json").write_bytes(to_json(scene))

    command = ["eval", str(write_tum(Path("walk"))), "--model", "transformer.safetensors", "--require", "abs_rel<9"]
    assert main([*command, "--out", "report"]) == 0
    (out / "report.json").write_bytes(Path("report/report.json").read_bytes())


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)  # so that the files name no folder of this machine
        write_all(folder, Path(temporary))

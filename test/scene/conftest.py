from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from psd_perception.cli.main import main
from psd_perception.data.frame import Frame
from psd_perception.geometry.camera import Camera
from psd_perception.network.scene.networks import SceneNetworks
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.input_mapping import make_input_mapping
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.runtime.scene_checkpoint import save_scene_checkpoint
from psd_perception.training.scene.recipe import scene_recipe
from support import TINY_NETWORK, TINY_SCENE, Scene, write_furnished

SIZED = NetworkSpec(tasks=["depth"], input_shapes=[[288, 384]])


@pytest.fixture(scope="session")
def recipe(tiny_model):
    return scene_recipe({"model": str(tiny_model), "scene": TINY_SCENE}, "recipe")


@pytest.fixture(scope="session")
def learned_model(tmp_path_factory):
    """A small model that has learned the frames of `write_furnished`."""
    root = tmp_path_factory.mktemp("learned")
    schedule = {"steps": 150, "batch_size": 2, "pretrained": False, "frozen_layers": 0, "learning_rate": 0.005}
    views = {"low_camera_share": 0, "close_up_share": 0, "photometric": False}
    recipe, data = root / "net.yaml", write_furnished(root / "frames")
    recipe.write_text(yaml.safe_dump({"network": TINY_NETWORK, "schedule": schedule, "augmentation": views}))
    assert main(["train", str(recipe), "--data", str(data), "--out", str(root / "net"), "--precision", "fp32"]) == 0
    return root / "net/model.safetensors"


@pytest.fixture(scope="session")
def untrained(recipe, tmp_path_factory):
    """Its boxes are geometry's guesses, which a test can check against a known room."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("scene") / "untrained.safetensors"
    weights = {name: value.numpy() for name, value in SceneNetworks(recipe.scene).state_dict().items()}
    save_scene_checkpoint(path, weights, recipe.model_dump(mode="json"), {})
    return path


@pytest.fixture(scope="session")
def pipeline(tiny_model):
    return Pipeline.open(tiny_model, "cpu", features=True)


@pytest.fixture(scope="session")
def reconstructor(pipeline, untrained):
    return Reconstructor.open(pipeline.backend, untrained)


@pytest.fixture(scope="session")
def look(pipeline):
    """What a perfect model would make of a room that holds these boxes."""

    def perceive(boxes, pose):
        room, camera = Scene(), Camera.centred(384, 288, 300)
        room.boxes = boxes
        half = camera.resized(192, 144)
        _, depth, labels, normals = room.render(half, pose)
        truth = Estimate(half, np.ones(depth.shape, bool), depth, np.zeros_like(depth), labels, normals, 2)
        image = np.uint8(128 + 90 * room.render(camera, pose)[3])
        found = pipeline.infer(Frame(image, camera))
        return replace(
            found, estimate=truth, network_input=image, mapping=make_input_mapping(camera, SIZED, 384), warning=None
        )

    return perceive

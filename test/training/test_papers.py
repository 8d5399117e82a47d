"""The papers' recipes, at a small input size and without their pretrained weights."""

import numpy as np
import pytest
import torch
from sensor_msgs.msg import Image

from psd_perception.cli.main import main
from psd_perception.datasets.nyuv2 import Nyuv2Folder
from psd_perception.evaluation.speed.agreement import disagreement, run_eagerly
from psd_perception.network.building import build_network
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph import InferenceGraph, load_network
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.selection import open_backend
from psd_perception.training.batches import Batches
from psd_perception.training.losses import task_losses
from psd_perception.training.recipe import load_recipe
from ros_support import Probe, running
from support import ROOT, texture, write_image, write_nyuv2

SMALL = {"network.input_shapes": [[64, 96]], "network.canonical_focal": 78, "network.focal_range": [45, 140]}


def recipe_file(name):
    return str(ROOT / "config/recipes" / f"{name}.yaml")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_nyuv2(tmp_path_factory.mktemp("nyuv2"))


@pytest.fixture(scope="module", params=["psd_resnet18", "psd_resnet50", "correction"])
def model(request, data, tmp_path_factory):
    out = tmp_path_factory.mktemp(request.param)
    schedule = {"steps": 30, "batch_size": 2, "pretrained": False, "freeze_statistics_at": 0.7}
    schedule |= {"optimiser": "adam", "learning_rate": 0.001, "rate_steps": []}  # to settle in so few steps
    changes = SMALL | {"schedule": schedule, "augmentation": {"zoom": [1, 1, 1], "roll_deg": 0, "photometric": False}}
    options = [f"--set={name}={value}" for name, value in changes.items()]
    command = ["train", recipe_file(request.param), "--data", str(data), "--out", str(out), "--precision", "fp32"]
    assert main(command + options) == 0
    (out / "state.safetensors").unlink()
    return Checkpoint.open(out / "model.safetensors")


def test_it_overfits_a_few_frames(model, data):
    recipe = load_recipe(str(model.path.with_name("resolved.yaml")))
    batch = Batches([Nyuv2Folder(data, "train")], recipe)[0]

    def losses(network):
        return task_losses(network(batch["image"]), batch, recipe, torch.ones(len(recipe.network.classes)))

    before, after = losses(build_network(recipe.network).eval()), losses(load_network(model))
    assert max(after[task] / before[task] for task in model.spec.tasks) < 0.6, (before, after)


def test_tensorrt_builds_it(model):
    trt = pytest.importorskip("tensorrt_rtx")
    assert (
        len(build_engine(trt, export_onnx(network_graph_spec(model, (64, 96)), half=True)))
        > model.path.stat().st_size / 4
    )


def test_its_engine_agrees_with_torch_and_runs_in_the_node(model, tmp_path):
    image = texture(64, 96)
    expected = run_eagerly(InferenceGraph(model, (64, 96)), image)
    assert max(disagreement(open_backend(model, "cpu").run(image), expected).values()) < 0.05
    arguments = f"source:={write_image(tmp_path / 'a.png', image)}", "hfov_deg:=63", f"model:={model.path}"
    with Probe() as probe, running("ros2", "launch", "psd_perception", "camera.launch.py", *arguments):
        probe.listen("/psd/depth/image", Image)
        (depth,) = probe.one_frame(["/psd/depth/image"])
    assert np.median(np.frombuffer(depth.data, np.float32)) == pytest.approx(np.median(expected["depth"]), rel=0.1)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("correction", {"convolution_branch": False}),
        ("correction", {"attention_fusion": False}),
        ("correction", {"multi_level_correction": False}),
        ("psd_resnet18", {"diffusion": {"strides": [8]}}),
        ("psd_resnet18", {"diffusion": {"within_task": False}}),
        ("psd_resnet18", {"diffusion": {"across_tasks": False, "window": 5}}),
        ("psd_resnet18", {"tasks": ["labels"]}),
        ("psd_resnet18", {"attention_fusion": True}),
        ("psd_resnet18", {"multi_level_correction": True}),
    ],
)
def test_each_switch_changes_the_network_and_leaves_no_weight_unused(name, changes):
    whole, switched = (build_network(load_recipe(recipe_file(name), {"network": c}).network) for c in ({}, changes))
    assert set(whole.state_dict()) != set(switched.state_dict())
    scales = switched(torch.from_numpy(np.stack([texture(64, 96)] * 2)))
    sum(values.sum() for scale in scales for values in scale.values()).backward()
    assert [name for name, parameter in switched.named_parameters() if parameter.grad is None] == []
    if "depth" in scales[-1]:
        assert scales[-1]["depth"].shape[-1] * switched.spec.depth_stride == 96

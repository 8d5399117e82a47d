"""Every way of running the shipped model, against FP32 torch on a real photograph."""

import logging
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from psd_perception.errors import PsdError
from psd_perception.evaluation.speed.agreement import disagreement, run_eagerly
from psd_perception.runtime import selection
from psd_perception.runtime.backends import cpu
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph import InferenceGraph
from psd_perception.runtime.graph_spec import network_graph_spec
from support import ROOT, photograph

SHAPE = Checkpoint.open("standard").spec.input_shapes[0]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def image_of(shape):
    return cv2.resize(photograph()[0], shape[::-1], interpolation=cv2.INTER_AREA)


def run_torch(shape, half=False):
    return run_eagerly(InferenceGraph(Checkpoint.open("standard"), shape, half), image_of(shape))


def assert_agrees(outputs, expected, tolerance):
    assert {k: (v.shape, v.dtype) for k, v in outputs.items()} == {k: (v.shape, v.dtype) for k, v in expected.items()}
    differences = disagreement(outputs, expected)
    assert differences["depth"] < tolerance
    assert max(differences["normals"], differences["labels"]) < 3 * tolerance


@pytest.fixture(scope="module")
def reference():
    return run_torch(SHAPE)


@pytest.fixture(scope="module")
def fp16_onnx():
    return export_onnx(network_graph_spec(Checkpoint.open("standard").in_int8(False), SHAPE), half=True)


def test_cpu_agrees_at_every_input_shape(standard):
    for shape in standard.spec.input_shapes:
        assert_agrees(standard.backend.run(image_of(shape)), run_torch(shape), 0.02)


def test_the_first_image_frees_the_other_shapes_and_they_come_back_when_needed(standard, monkeypatch):
    backend, loaded = cpu.CpuBackend(standard.backend.checkpoint), []
    usual, other, *_ = backend.checkpoint.spec.input_shapes
    backend.load_shapes(usual, other)
    load = backend.load
    monkeypatch.setattr(backend, "load", lambda graph: loaded.append(graph.arguments["shape"]) or load(graph))
    for shape in (other, usual, other, usual):
        assert backend.run(image_of(shape))["depth"].shape == (shape[0] // 2, shape[1] // 2)
    assert loaded == [usual]


@pytest.mark.parametrize(("cameras", "loads"), [(1, 0), (2, 1)])
def test_a_lone_camera_does_not_wait_for_shapes_that_it_may_never_send(cameras, loads, tiny_model):
    backend = cpu.CpuBackend(Checkpoint.open(tiny_model), cameras=cameras)
    backend.prepare((64, 96))
    assert len(backend.checks) == loads


def test_outputs_outlive_the_next_run(standard):
    first = standard.backend.run(image_of(SHAPE))["depth"]
    kept = first.copy()
    standard.backend.run(np.zeros((*SHAPE, 3), np.uint8))
    np.testing.assert_array_equal(first, kept)


def test_the_fp16_graph_agrees(fp16_onnx, reference):
    # In FP32 arithmetic, as on a processor without BF16. The next test has FP16 arithmetic.
    core = cpu.import_openvino().Core()
    compiled = core.compile_model(core.read_model(fp16_onnx), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert len(fp16_onnx) < 55e6
    outputs = cpu.make_runner(compiled, list(reference))(image_of(SHAPE)[None])
    assert_agrees({name: batch[0] for name, batch in outputs.items()}, reference, 0.003)


def test_fp16_arithmetic_does_not_overflow(reference):
    assert_agrees(run_torch(SHAPE, half=True), reference, 0.005)


def test_tensorrt_builds_the_shipped_model(fp16_onnx, caplog):
    trt = pytest.importorskip("tensorrt_rtx")
    with caplog.at_level(logging.INFO):
        assert len(build_engine(trt, fp16_onnx)) > 40e6
    assert "TensorRT: " in caplog.text


def test_tensorrt_says_why_it_cannot_read_a_graph():
    with pytest.raises(PsdError, match="cannot read the graph"):
        build_engine(pytest.importorskip("tensorrt_rtx"), b"no graph")


@needs_gpu
@pytest.mark.parametrize("name", ["cuda", "compiled", "tensorrt"])
def test_gpu_backends_agree(name, reference):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    backend = selection.open_backend(Checkpoint.open("standard"), name, cameras=2)
    outputs = backend.run(image_of(SHAPE))
    backend.run(np.zeros((*SHAPE, 3), np.uint8))
    assert_agrees(outputs, reference, 0.005)


def test_the_check_script_compares_and_times_each_backend_that_is_present(tiny_model):
    command = [sys.executable, ROOT / "scripts/check_backends.py", "--no-peer", "--rounds=1", "--models", tiny_model]
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*command, "--backends", "cuda", "cpu"], capture_output=True, text=True, env=hidden)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "cuda is not checked" in done.stdout
    assert done.stdout.splitlines()[-1].split()[:3] == ["tiny", "cpu", "agrees"]


def test_a_backend_can_give_the_encoders_features(tiny_model):
    checkpoint, image = Checkpoint.open(tiny_model), image_of((64, 96))
    features = selection.open_backend(checkpoint, "cpu", features=True).run(image)["features"]
    expected = run_eagerly(InferenceGraph(checkpoint, (64, 96), features=True), image)["features"]
    assert features.shape == (384, 4, 6)
    np.testing.assert_allclose(features, expected, atol=0.15)


@pytest.mark.parametrize(
    ("precision", "suitable", "expected"),
    [("auto", True, True), ("auto", False, False), ("float", True, False), ("int8", False, True)],
)
def test_int8_is_taken_where_it_suits_or_is_asked_for(precision, suitable, expected, monkeypatch, tiny_model):
    monkeypatch.setattr(cpu.CpuBackend, "prefers_int8", lambda: suitable)
    monkeypatch.setattr(cpu.CpuBackend, "_load", lambda *_: None)
    assert ("INT8" in selection.open_backend(Checkpoint.open("standard"), "cpu", precision).describe()) == expected
    with pytest.raises(PsdError, match="not calibrated for INT8"):
        selection.open_backend(Checkpoint.open(tiny_model), "cpu", "int8")


@pytest.mark.parametrize("name", ["cuda", "compiled", "tensorrt"])
def test_a_named_backend_never_falls_back(name, tiny_model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(PsdError, match=f"backend {name} cannot start"):
        selection.open_backend(Checkpoint.open(tiny_model), name)


@pytest.mark.parametrize("has_gpu", [False, True])
def test_auto_says_what_it_took_and_warns_of_an_unused_gpu(has_gpu, tiny_model, monkeypatch, caplog):
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: has_gpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with caplog.at_level(logging.INFO):
        assert selection.open_backend(Checkpoint.open(tiny_model)).name == "cpu"
    assert "backend cpu (no" in caplog.text
    assert ("GPU is left unused" in caplog.text) == has_gpu


def test_a_warm_start_opens_no_socket_and_loads_no_torch_or_telemetry(standard, run_python, tmp_path):
    printed = run_python(
        """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork"):
        print(event)
        raise OSError(event)
sys.addaudithook(refuse)
import numpy as np
from psd_perception.data.frame import Frame
from psd_perception.pipeline.pipeline import Pipeline
Pipeline.open(backend="cpu").run(Frame(np.zeros((48, 64, 3), np.uint8))).labels
print([name for name in ("torch", "openvino", "openvino_telemetry", "onnxruntime") if sys.modules.get(name)])
""",
        HOME=str(tmp_path),
        CI="",
    )
    assert printed == "['openvino']\n"
    assert not (tmp_path / "intel").exists()

"""Runs any torch module with the runtime and precision of one of our backends."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import nn

from psd_perception.runtime.backend import Backend
from psd_perception.runtime.backends import cpu, tensorrt
from psd_perception.runtime.backends.cuda import CudaBackend
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.backends.gpu import GraphRunner
from psd_perception.runtime.onnx_writer import write_graph


def prepare_baseline(
    backend: Backend, module: nn.Module, outputs: list[str], image: np.ndarray
) -> Callable[[], object]:
    """Returns a function that runs the module on the image once. For a GPU the module must be in FP16."""
    images = np.ascontiguousarray(image[None])
    if isinstance(backend, CudaBackend):
        run = backend.runner(module, [images])
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rival.onnx")
            write_graph(module, {"image": images}, outputs, path)
            onnx = path.read_bytes()
        if backend.name == "cpu":
            run = cpu.make_runner(cpu.compile_onnx(onnx), outputs)
        else:
            trt = tensorrt.import_tensorrt()
            engine = tensorrt.load_engine(trt, build_engine(trt, onnx))
            run = GraphRunner([images], tensorrt.bind(trt, engine, ["image"]))
    return lambda: run(images)

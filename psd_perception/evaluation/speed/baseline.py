"""Runs any torch module with the runtime and precision of one of our backends."""

from collections.abc import Callable

import numpy as np
from torch import nn

from psd_perception.runtime.assembly import assemble
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.backends import cpu, tensorrt
from psd_perception.runtime.backends.cuda import CudaBackend
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.backends.gpu import GraphRunner
from psd_perception.runtime.onnx_writer import write_graph
from psd_perception.runtime.weights_file import Tensors


def prepare_baseline(
    backend: Backend, module: nn.Module, outputs: list[str], image: np.ndarray, peaks: Tensors
) -> Callable[[], object]:
    """Returns a function that runs the module on the image once. It is in FP32, and `peaks` names its INT8 layers."""
    images = np.ascontiguousarray(image[None])
    if isinstance(backend, CudaBackend):
        run = backend.runner(module.half(), [images])
        return lambda: run(images)
    weights = {name: values.numpy() for name, values in module.state_dict().items()}
    traced = write_graph(module, {"image": images}, outputs, {name: name for name in weights})
    graph = (traced, weights, {"image": images.shape}, outputs, peaks)
    if backend.name == "cpu":
        run = cpu.make_runner(cpu.compile_onnx(assemble(*graph, as_convolutions=not cpu.has_vnni())), outputs)
    else:
        trt = tensorrt.import_tensorrt()
        engine = tensorrt.load_engine(trt, build_engine(trt, assemble(*graph, half=True)))
        run = GraphRunner([images], tensorrt.bind(trt, engine, ["image"]))
    return lambda: run(images)

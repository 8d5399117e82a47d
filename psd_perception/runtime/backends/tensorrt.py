"""The `tensorrt` backend: a strongly typed FP16 engine, under a CUDA graph."""

import importlib
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from psd_perception.errors import PsdError
from psd_perception.runtime.backends.checked import CheckedBackend
from psd_perception.runtime.backends.engine_builder import build_engine, tensorrt_logger
from psd_perception.runtime.backends.gpu import GraphRunner, describe_gpu
from psd_perception.runtime.batching import Runner
from psd_perception.runtime.cache import load_or_build
from psd_perception.runtime.driver import driver_cuda_version
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph_spec import GraphSpec

OLDEST_VERSION = (10, 3)


def _how_to_install() -> str:
    # Plain `tensorrt` is the build for the newest CUDA, whatever the driver.
    major, _ = driver_cuda_version() or (12, 0)
    return f"pip install tensorrt-cu{major}, or on a Jetson use JetPack's"


def import_tensorrt() -> Any:
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError, RuntimeError) as error:  # the last two if its libraries cannot be loaded
        raise PsdError(f"TensorRT is missing ({error}); {_how_to_install()}") from error
    if tuple(map(int, re.findall(r"\d+", trt.__version__)[:2])) < OLDEST_VERSION:
        raise PsdError(f"TensorRT {trt.__version__} is too old; install 10.3 or later")
    return trt


@cache
def _runtime(trt: Any) -> Any:
    """It must outlive its engines."""
    try:
        return trt.Runtime(tensorrt_logger(trt))
    except (TypeError, RuntimeError) as error:  # the bindings raise TypeError when the library gives them no object
        raise PsdError(
            f"TensorRT {trt.__version__} cannot start ({error}). It is probably built for a newer CUDA than the "
            f"driver has: uninstall every tensorrt package that `pip list` shows, then {_how_to_install()}"
        ) from error


def load_engine(trt: Any, plan: bytes) -> Any:
    engine = _runtime(trt).deserialize_cuda_engine(plan)
    if engine is None:
        raise RuntimeError("TensorRT refused the engine")
    return engine


def bind(trt: Any, engine: Any, input_names: list[str]) -> Callable[..., dict[str, Tensor]]:
    """Gives the engine its output buffers, and returns the function that queues a run."""
    context = engine.create_execution_context()
    if context is None:
        raise PsdError("TensorRT could not create an execution context; the GPU may be out of memory")
    types = {trt.float32: torch.float32, trt.int32: torch.int32}
    outputs = {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
            shape, dtype = tuple(engine.get_tensor_shape(name)), types[engine.get_tensor_dtype(name)]
            outputs[name] = torch.empty(shape, dtype=dtype, device="cuda")
            context.set_tensor_address(name, outputs[name].data_ptr())

    def enqueue(*inputs: Tensor) -> dict[str, Tensor]:
        for name, values in zip(input_names, inputs, strict=True):
            context.set_tensor_address(name, values.data_ptr())
        if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise PsdError(f"TensorRT could not run the engine '{engine.name}'; its messages are above")
        return outputs

    return enqueue


class TensorRtBackend(CheckedBackend):
    name, takes_batches = "tensorrt", True

    @staticmethod
    def probe() -> str:
        trt, gpu = import_tensorrt(), describe_gpu()
        _runtime(trt)
        return f"TensorRT {trt.__version__}, FP16, on {gpu}"

    def _load_unchecked(self, graph: GraphSpec) -> Runner:
        trt, key = import_tensorrt(), graph.identity(half=True) | {"runtime": self.probe()}

        def build() -> bytes:
            return build_engine(trt, export_onnx(graph, half=True))

        engine = load_or_build(f"{graph.name}-{self.name}", key, build, partial(load_engine, trt))
        return GraphRunner(graph.examples().values(), bind(trt, engine, list(graph.inputs)))

"""Choosing a backend."""

import importlib
import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal, get_args

from psd_perception.errors import PsdError, naming
from psd_perception.extras import explain_missing
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.driver import has_nvidia_gpu

BackendChoice = Literal["auto", "tensorrt", "cuda", "compiled", "cpu"]
Precision = Literal["auto", "int8", "float"]
# Each is imported only when it is tried, because importing torch takes seconds.
BACKENDS = {"tensorrt": "TensorRtBackend", "cuda": "CudaBackend", "compiled": "CompiledBackend", "cpu": "CpuBackend"}
GPU_ORDER = ("tensorrt", "cuda")  # what `auto` tries before `cpu`
log = logging.getLogger(__name__)


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise PsdError(f"backend '{name}' is not one of auto, {', '.join(BACKENDS)}")
    try:
        found: type[Backend] = getattr(
            importlib.import_module(f"psd_perception.runtime.backends.{name}"), BACKENDS[name]
        )
    except ImportError as error:
        raise PsdError(explain_missing(error)) from error
    return found


def open_backend(
    checkpoint: Checkpoint, choice: str = "auto", precision: str = "auto", features: bool = False, cameras: int = 1
) -> Backend:
    """Starts the named backend or fails. Only `auto` goes on to the next best, and it says why."""
    if precision not in get_args(Precision):
        raise PsdError(f"precision '{precision}' is not one of {', '.join(get_args(Precision))}")
    if precision != "auto":
        checkpoint = checkpoint.in_int8(precision == "int8")

    def create(name: str, reason: str) -> Backend:
        backend = backend_class(name)
        if precision == "int8" and name in ("cuda", "compiled"):
            raise PsdError("it has no INT8")
        int8 = checkpoint.int8 and (precision == "int8" or backend.prefers_int8())
        log.info("backend %s (%s): %s%s", name, reason, backend.probe(), ", mostly in INT8" * int8)
        return backend(checkpoint.in_int8(int8), features, cameras)

    def start(name: str, reason: str) -> Backend:
        backend = create(name, reason)
        backend.load_shapes(checkpoint.spec.input_shapes[0])
        return backend

    def best_of(names: Sequence[str], begin: Callable[[str, str], Backend]) -> Backend:
        for index, name in enumerate(names):
            try:
                backend = begin(name, "the best one present")
            except PsdError as error:
                log.warning("not using backend %s: %s", name, error)
            else:
                # The engines of other shapes, and of the scene, are built later, and may fail where this one did not.
                backend.fallback = cache(partial(best_of, names[index + 1 :], create))
                return backend
        log.warning("this machine's NVIDIA GPU is left unused; `psd doctor --run` says why")
        return begin("cpu", "no GPU backend works")

    if choice != "auto":
        with naming(f"backend {choice} cannot start"):
            return start(choice, "asked for")
    return best_of(GPU_ORDER, start) if has_nvidia_gpu() else start("cpu", "no NVIDIA GPU found")

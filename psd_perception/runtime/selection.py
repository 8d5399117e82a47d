"""Choosing a backend."""

import ctypes
import importlib
import logging
from typing import Literal

from psd_perception.errors import PsdError
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import Checkpoint

BackendChoice = Literal["auto", "tensorrt", "cuda", "cpu"]
# Best first. Each is imported only when it is tried, because importing torch takes seconds.
BACKENDS = {"tensorrt": "TensorRtBackend", "cuda": "CudaBackend", "cpu": "CpuBackend"}
log = logging.getLogger(__name__)


def has_nvidia_gpu() -> bool:
    """Asks the driver, which knows of a GPU even when the installed torch cannot use it."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise PsdError(f"backend '{name}' is not one of auto, {', '.join(BACKENDS)}")
    try:
        found: type[Backend] = getattr(importlib.import_module(f"psd_perception.runtime.{name}"), BACKENDS[name])
    except ImportError as error:
        raise PsdError(f"{error}; install requirements/runtime.txt") from error
    return found


def _start(name: str, checkpoint: Checkpoint, features: bool, cameras: int, reason: str) -> Backend:
    backend = backend_class(name)
    log.info("backend %s (%s): %s", name, reason, backend.probe())
    try:
        return backend(checkpoint, features, cameras)
    except RuntimeError as error:
        raise PsdError(str(error)) from error


def open_backend(checkpoint: Checkpoint, choice: str = "auto", features: bool = False, cameras: int = 1) -> Backend:
    """Starts the named backend or fails. Only `auto` goes on to the next best, and it says why."""
    if choice != "auto":
        try:
            return _start(choice, checkpoint, features, cameras, "asked for")
        except PsdError as error:
            raise PsdError(f"backend {choice} cannot start: {error}") from error
    if not has_nvidia_gpu():
        return _start("cpu", checkpoint, features, cameras, "no NVIDIA GPU found")
    for name in ("tensorrt", "cuda"):
        try:
            return _start(name, checkpoint, features, cameras, "the best one present")
        except PsdError as error:
            log.warning("not using backend %s: %s", name, error)
    log.warning("this machine's NVIDIA GPU is left unused; `psd doctor` says what to install")
    return _start("cpu", checkpoint, features, cameras, "no GPU backend works")

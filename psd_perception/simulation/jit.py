"""Starts Mitsuba on the processor, and moves arrays between NumPy and its compiler, Dr.Jit."""

import ctypes.util
import os
from typing import Any

import numpy as np

from psd_perception.errors import PsdError

# Dr.Jit takes the first LLVM that it finds, and LLVM 15 crashes on recent AMD processors.
if _llvm := ctypes.util.find_library("LLVM-19"):
    os.environ.setdefault("DRJIT_LIBLLVM_PATH", _llvm)

import drjit as dr
import mitsuba as mi

if not dr.has_backend(dr.JitBackend.LLVM):
    raise PsdError("Mitsuba needs LLVM: install libllvm19, or name another version's library in DRJIT_LIBLLVM_PATH")
mi.set_variant("llvm_ad_rgb")
Float, UInt32, Array3f = mi.Float, mi.UInt32, mi.Vector3f

__all__ = ["Array3f", "Float", "UInt32", "as_numpy", "dr", "mi", "table", "uniform"]


def table(values: np.ndarray, kind: Any = Float) -> Any:
    """A flat array, from which `dr.gather` takes rows."""
    return kind(np.ascontiguousarray(values, np.float32 if kind is Float else np.uint32).ravel())


def uniform(value: float) -> Any:
    """A number that is kept out of the kernel's code, so that another value needs no other kernel."""
    return dr.opaque(Float, float(value))


def as_numpy(values: Any) -> np.ndarray:
    """With a vector's components last."""
    return np.ascontiguousarray(values.numpy().T)

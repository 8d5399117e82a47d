"""NVIDIA's driver, which knows of a GPU even when the installed torch or TensorRT cannot use it."""

import ctypes


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports, or None if it reports no GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000, version.value % 1000 // 10


def has_nvidia_gpu() -> bool:
    return driver_cuda_version() is not None

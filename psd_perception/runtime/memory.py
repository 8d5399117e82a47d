"""Settings of the C library's allocator, which NumPy, OpenCV and the middleware all take their memory from."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # glibc's malloc.h
LARGEST_REUSED_BYTES = 32 << 20  # the most that glibc allows
MOST_SPARE_BYTES = 256 << 20


def reuse_freed_memory() -> None:
    """For a whole process, before it starts threads.

    By default each large image gets fresh pages from the kernel, and at 1080p their faults take 35 ms a frame.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE_BYTES)
    mallopt(M_ARENA_MAX, 1)  # a thread's own arena gives its heaps back whatever the thresholds say


def return_freed_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)

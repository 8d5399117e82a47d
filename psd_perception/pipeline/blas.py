"""Keeps the pipeline's small matrix products in one thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # made at first use, when NumPy and OpenCV have loaded their libraries
_limit_lock = threading.Lock()  # the limit is the whole process's, and is put back afterwards


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads can take 100 ms to meet for these, and then spin while the network needs their cores."""
    with _limit_lock, _controller().limit(limits=1, user_api="blas"):
        yield

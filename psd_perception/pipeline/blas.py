"""Keeps the pipeline's small matrix products in one thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # made at first use, when NumPy and OpenCV have loaded their libraries
# The limit is the whole process's, so the first thread to come sets it, and the last to leave puts it back.
_counting, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads can take 100 ms to meet for these, and then spin while the network needs their cores."""
    global _holders
    with _counting:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _counting:
            _holders -= 1
            if not _holders:
                _limit.close()

"""Lets several cameras' threads share one network, whose waiting images then run as one batch."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from psd_perception.network.spec import Shape

OutputArrays = dict[str, np.ndarray]
Runner = Callable[..., OutputArrays]
"""From a graph's inputs, in order, to its outputs, in arrays that are the caller's to keep."""


class Batcher:
    """No image waits for company: a batch is whatever has come while the last one ran."""

    def __init__(self, runner_for: Callable[[Shape], Runner], batch: int) -> None:
        self._runner_for, self._batch = runner_for, batch
        self._waiting: list[tuple[np.ndarray, Future[OutputArrays]]] = []
        self._listing, self._running = threading.Lock(), threading.Lock()

    def run(self, image: np.ndarray) -> OutputArrays:
        result: Future[OutputArrays] = Future()
        with self._listing:
            self._waiting.append((image, result))
        while not result.done():
            with self._running:
                if not result.done():
                    self._run_oldest()
        return result.result()

    def _run_oldest(self) -> None:
        with self._listing:
            height, width, _ = shape = self._waiting[0][0].shape
            images, results = zip(*[job for job in self._waiting if job[0].shape == shape][: self._batch], strict=True)
            self._waiting = [job for job in self._waiting if job[1] not in results]
        try:
            outputs = self._runner_for((height, width))(np.stack(images + images[:1] * (self._batch - len(images))))
        except BaseException as error:  # the other threads must not wait for ever, even after Ctrl-C
            for result in results:
                result.set_exception(error)
            return
        for index, result in enumerate(results):
            result.set_result({name: output[index] for name, output in outputs.items()})

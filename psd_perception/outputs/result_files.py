"""Writes perceptions to a folder, with a subfolder for each kind of result."""

import io
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from psd_perception.data.images import encode_png, to_millimetres
from psd_perception.data.recordings.recording import StampedFrame
from psd_perception.errors import PsdError, naming
from psd_perception.files import write_atomically
from psd_perception.geometry.cloud import to_ply
from psd_perception.outputs.overlay import draw_overlay
from psd_perception.outputs.reduced import normals_step, reduced
from psd_perception.pipeline.perception import Perception

ALWAYS_WRITTEN = ("depth", "labels", "normals")


def _npy(values: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, values)
    return content.getvalue()


def _write_file(path: Path, encode: Callable[[Perception], bytes], perception: Perception) -> None:
    with naming(path):
        write_atomically(path, encode(perception), durable=False)


class Sink(AbstractContextManager):
    @abstractmethod
    def write(self, stamped: StampedFrame, perception: Perception) -> None: ...


class ResultWriter(Sink):
    """Encodes and writes one frame's files side by side, in the background, while the next is inferred."""

    def __init__(
        self, folder: Path, extras: Sequence[str] = (), overwrite: bool = False, full_normals: bool = False
    ) -> None:
        def normals(found: Perception) -> bytes:
            step = 1 if full_normals else normals_step(found)
            return _npy(reduced(found, math.ceil(found.mapping.output_camera.width / step)).normals)

        # Kind: the task that it needs, its suffix, and its encoder.
        formats: dict[str, tuple[str | None, str, Callable[[Perception], bytes]]] = {
            "depth": ("depth", ".png", lambda found: encode_png(to_millimetres(found.depth))),
            "labels": ("labels", ".png", lambda found: encode_png(found.labels)),
            "normals": ("normals", ".npy", normals),
            "confidence": ("depth", ".png", lambda found: encode_png(found.confidence)),
            "overlay": (None, ".png", lambda found: encode_png(draw_overlay(found))),
            "points": ("depth", ".ply", lambda found: to_ply(found.cloud)),
        }
        self._formats = {folder / kind: formats[kind] for kind in (*ALWAYS_WRITTEN, *extras)}
        for subfolder in self._formats:
            if not overwrite and subfolder.is_dir() and any(subfolder.iterdir()):
                raise PsdError(f"{subfolder} is not empty; choose another folder, or pass --overwrite")
        folder.mkdir(parents=True, exist_ok=True)
        self._threads = ThreadPoolExecutor(len(self._formats))
        self._pending: list[Future[None]] = []

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()
        self._wait()

    def write(self, stamped: StampedFrame, perception: Perception) -> None:
        self._wait()
        for subfolder, (task, suffix, encode) in self._formats.items():
            if task is None or task in perception.tasks:
                path = subfolder / f"{perception.frame.name}{suffix}"
                self._pending.append(self._threads.submit(_write_file, path, encode, perception))

    def _wait(self) -> None:
        pending, self._pending = self._pending, []
        for file in pending:
            file.result()

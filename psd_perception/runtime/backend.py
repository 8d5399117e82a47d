"""The interface between the pipeline and whatever runs the network."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.network.spec import Shape
from psd_perception.runtime.agreement import Check
from psd_perception.runtime.batching import Batcher, OutputArrays, Runner
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph_spec import GraphSpec, network_graph_spec
from psd_perception.runtime.memory import return_freed_memory

log = logging.getLogger(__name__)


class Backend(ABC):
    """Prepares each of a model's input shapes when it is told to, or else when an image first needs it."""

    name: ClassVar[str]
    takes_batches: ClassVar[bool] = False  # a processor is as busy with one image as it can be
    reloads_quickly: ClassVar[bool] = False  # if so, the first image frees the shapes that it does not need

    def __init__(self, checkpoint: Checkpoint, features: bool = False, cameras: int = 1) -> None:
        self.checkpoint, self.features, self._cameras = checkpoint, features, cameras
        self.batch = cameras if self.takes_batches else 1
        self._runners: dict[Shape, Runner] = {}
        self._frees_shapes = self.reloads_quickly and cameras == 1  # one camera's load would hold up the others
        self._batcher = Batcher(self._runner_for, self.batch)
        self.checks: list[Check] = []  # of each engine that it has loaded
        self.fallback: Callable[[], Backend] | None = None  # gives the backend for a graph that fails here
        self._moved: dict[str, str] = {}  # the names of such graphs, and of their backends

    def prepare(self, *shapes: Shape) -> None:
        """For live frames, which cannot wait for a build. A lone camera would only start later, if builds are quick."""
        if not (self.reloads_quickly and self._cameras == 1):
            self.load_shapes(*shapes)

    def load_shapes(self, *shapes: Shape) -> None:
        for shape in shapes:
            if shape not in self._runners:
                self._runners[shape] = self.load(network_graph_spec(self.checkpoint, shape, self.features, self.batch))
                return_freed_memory()  # a build leaves copies of the weights behind

    def _runner_for(self, shape: Shape) -> Runner:
        self.load_shapes(shape)
        if self._frees_shapes and len(self._runners) > 1:
            self._runners = {shape: self._runners[shape]}  # each takes 150 MB, and a camera seldom changes its shape
            return_freed_memory()
        self._frees_shapes = False
        return self._runners[shape]

    def load(self, graph: GraphSpec) -> Runner:
        """Makes any graph ready to run here. One thread at a time may call the result."""
        try:
            return self._load(graph)
        except (PsdError, RuntimeError) as error:
            if self.fallback is None:
                raise PsdError(str(error)) from error
            log.warning("not using backend %s for %s: %s", self.name, graph.name, error)
        other = self.fallback()
        runner = other.load(graph)
        self._moved[graph.name] = other._moved.get(graph.name, other.name)
        return runner

    @staticmethod
    @abstractmethod
    def probe() -> str:
        """Describes the library and device. Raises PsdError, saying what to install, if they are missing."""

    @staticmethod
    def prefers_int8() -> bool:
        """Whether INT8 is known to be faster here, and as good."""
        return False

    def describe(self) -> str:
        """The backend and its device, and whatever does not run in its usual way."""
        refused = sorted({check.precision for check in self.checks if check.faults})
        parts = [f"{self.name}: {self.probe()}"]
        parts += ["mostly in INT8"] if self.checkpoint.int8 and "INT8" not in refused else []
        parts += [f"but {precision} failed its check" for precision in refused]
        parts += [f"{graph} on {backend}" for graph, backend in self._moved.items()]
        return ", ".join(parts)

    @abstractmethod
    def _load(self, graph: GraphSpec) -> Runner: ...

    def run(self, image: np.ndarray) -> OutputArrays:
        """Runs on H x W x 3 RGB bytes of one of the model's input shapes. Each camera's thread may call it.

        Returns those of these that the model has, in arrays that are the caller's to keep:
          depth        H/2 x W/2        metres, for the canonical camera
          depth_error  H/2 x W/2        the expected error, as a share of the depth
          labels       H/2 x W/2        int32 ids from 1
          normals      H/4 x W/4 x 3    for the canonical camera, of any length
          features     C x H/16 x W/16  the encoder's, if they were asked for
        """
        return self._batcher.run(image)

"""The interface between the pipeline and whatever runs the network."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from psd_perception.network.spec import NetworkSpec, Shape
from psd_perception.runtime.batching import Batcher, Outputs, Runner
from psd_perception.runtime.checkpoint import Checkpoint

TASK_OUTPUTS = {"depth": ("depth", "depth_error"), "labels": ("labels",), "normals": ("normals",)}


def output_names(spec: NetworkSpec, features: bool) -> list[str]:
    names = [name for task in spec.tasks for name in TASK_OUTPUTS[task]]
    return [*names, "features"] if features else names


class Backend(ABC):
    """Prepares every input shape of a model at once, so that no frame ever waits for a build."""

    name: ClassVar[str]
    takes_batches: ClassVar[bool] = False  # a processor is as busy with one image as it can be

    def __init__(self, checkpoint: Checkpoint, features: bool = False, cameras: int = 1) -> None:
        self.checkpoint, self.features = checkpoint, features
        self.batch = cameras if self.takes_batches else 1
        self._batcher = Batcher({shape: self._prepare(shape) for shape in checkpoint.spec.input_shapes}, self.batch)

    @staticmethod
    @abstractmethod
    def probe() -> str:
        """Describes the library and device. Raises PsdError, saying what to install, if they are missing."""

    @abstractmethod
    def _prepare(self, shape: Shape) -> Runner: ...

    def _engine_name(self, shape: Shape) -> str:
        return f"{self.checkpoint.path.stem}-{self.name}-{shape[1]}x{shape[0]}"

    def run(self, image: np.ndarray) -> Outputs:
        """Runs on H x W x 3 RGB bytes of one of the model's input shapes. Each camera's thread may call it.

        Returns those of these that the model has, in arrays that are the caller's to keep:
          depth        H/2 x W/2        metres, for the canonical camera
          depth_error  H/2 x W/2        the expected error, as a share of the depth
          labels       H/2 x W/2        int32 ids from 1
          normals      H/4 x W/4 x 3    for the canonical camera, of any length
          features     C x H/16 x W/16  the encoder's, if they were asked for
        """
        return self._batcher.run(image)

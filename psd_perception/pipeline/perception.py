"""What the pipeline found in one frame. Each result is computed when it is first read."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import make_cloud
from psd_perception.geometry.normals import normal_transform, unit
from psd_perception.network.spec import UNKNOWN_LABEL, NetworkSpec, Task
from psd_perception.pipeline.view import View
from psd_perception.runtime.backend import Outputs

HALF_CONFIDENCE_ERROR_M = 0.25
GRAZING_COSINE = 0.03


@lru_cache(maxsize=4)
def _unit_rays(camera: Camera) -> np.ndarray:
    return unit(camera.points(np.ones((camera.height, camera.width), np.float32)))


def to_millimetres(depth: np.ndarray) -> np.ndarray:
    """uint16 depth as REP 118 has it: 0 where it is unknown or does not fit."""
    millimetres = np.rint(depth * np.float32(1000))
    return np.where(millimetres <= np.iinfo(np.uint16).max, millimetres, 0).astype(np.uint16)


@dataclass(frozen=True)
class Perception:
    """Every image here has the size of `camera`, and lines up with the frame, distortion included."""

    frame: Frame
    spec: NetworkSpec
    view: View
    outputs: Outputs
    warning: str | None = None  # why every result is unknown

    @property
    def tasks(self) -> tuple[Task, ...]:
        """What can be read. Depth and normals need the camera's intrinsics."""
        return tuple(task for task in self.spec.tasks if self.frame.camera or task == "labels")

    @property
    def camera(self) -> Camera | None:
        return self.view.output_camera if self.frame.camera else None

    @cached_property
    def image(self) -> np.ndarray:
        """The frame's RGB bytes."""
        size = (self.view.output_camera.width, self.view.output_camera.height)
        image = self.frame.image
        return image if image.shape[1::-1] == size else cv2.resize(image, size)

    @cached_property
    def depth(self) -> np.ndarray:
        """float32 metres along the optical axis, NaN where unknown."""
        return self._aligned(self._metric_depth, math.nan)

    @cached_property
    def confidence(self) -> np.ndarray:
        """uint8: 255 / (1 + e / 0.25 m) for an expected depth error e, and 0 where depth is unknown."""
        error = self._metric_depth * self.outputs["depth_error"]
        return self._aligned(np.rint(255 / (1 + error / HALF_CONFIDENCE_ERROR_M)).astype(np.uint8), 0)

    @cached_property
    def labels(self) -> np.ndarray:
        """uint8 class ids from 1, UNKNOWN_LABEL where unknown."""
        return self._aligned(self._output("labels").astype(np.uint8), UNKNOWN_LABEL, smooth=False)

    @cached_property
    def normals(self) -> np.ndarray:
        """float32 unit vectors in the optical frame that face the camera, NaN where unknown."""
        predicted, seen_by = self._output("normals"), self.view.network_camera
        canonical = Camera.centred(seen_by.width, seen_by.height, self.spec.canonical_focal)
        normals = unit(cv2.transform(predicted, normal_transform(canonical, seen_by)))
        # A surface that is seen cannot face away, so such a guess is tipped back past edge-on.
        rays = _unit_rays(seen_by.resized(normals.shape[1], normals.shape[0]))
        excess = np.maximum(np.einsum("ijk,ijk->ij", normals, rays) + GRAZING_COSINE, 0)
        return unit(self._aligned(normals - excess[..., None] * rays, math.nan))

    def cloud(self, stride: int = 1) -> np.ndarray:
        """An organised cloud of geometry.cloud.POINT, from every `stride`-th row and column."""
        labels = self.labels if "labels" in self.tasks else np.full(self.depth.shape, UNKNOWN_LABEL, np.uint8)
        return make_cloud(self.view.output_camera, self.depth, self.image, labels, stride)

    @cached_property
    def _metric_depth(self) -> np.ndarray:
        # A longer lens shows a thing at the same size from proportionally farther away.
        focal = math.sqrt(self.view.network_camera.fx * self.view.network_camera.fy)
        return self._output("depth") * np.float32(focal / self.spec.canonical_focal)

    def _output(self, task: Task) -> np.ndarray:
        if task not in self.tasks:
            cause = "the frame has no camera" if task in self.spec.tasks else "the model has no such task"
            raise PsdError(f"there is no {task} result, because {cause}")
        return self.outputs[task]

    def _aligned(self, values: np.ndarray, unknown: float, smooth: bool = True) -> np.ndarray:
        aligned = self.view.to_output(values, unknown, smooth)
        return np.full_like(aligned, unknown) if self.warning else aligned

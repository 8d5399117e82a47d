"""What the pipeline found in one frame. Each result is computed when it is first read."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import make_cloud
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.normals import unit
from psd_perception.network.spec import UNKNOWN_LABEL, NetworkSpec, Task
from psd_perception.pipeline.borders import enlarge_labels, sharpen_edges
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.input_mapping import InputMapping
from psd_perception.pipeline.navigation import Scan, Surroundings
from psd_perception.pipeline.scale.filter import Scale
from psd_perception.pipeline.settings import PipelineSettings

HALF_CONFIDENCE_ERROR_M = 0.25
BAND_BYTES = 500_000


@dataclass(frozen=True)
class Perception:
    """Images have the size of `camera` and line up with the frame, distortion included.

    Those named rgbd are of `rgbd_camera`, which has no distortion.
    """

    frame: Frame
    spec: NetworkSpec
    settings: PipelineSettings
    mapping: InputMapping
    network_input: np.ndarray
    estimate: Estimate
    warning: str | None  # why every result is unknown
    scale: Scale = field(default_factory=Scale)
    features: np.ndarray | None = None  # the encoder's, if the backend gives them
    seen_floor: Floor | None = None  # with the tilt that the pipeline has found, where none was given
    known_drops: np.ndarray | None = None  # from earlier frames, as Surroundings.scan takes them

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        """What can be read. Depth and normals need the camera's intrinsics."""
        return tuple(task for task in self.spec.tasks if self.frame.camera or task == "labels")

    @property
    def camera(self) -> Camera | None:
        return self.mapping.output_camera if self.frame.camera else None

    @cached_property
    def floor(self) -> Floor | None:
        """Obstacles and the scan need it."""
        return self.frame.floor or self.seen_floor or self.settings.mounted_floor

    @cached_property
    def image(self) -> np.ndarray:
        """The frame's RGB bytes."""
        size = (self.mapping.output_camera.width, self.mapping.output_camera.height)
        image = self.frame.image
        return image if image.shape[1::-1] == size else cv2.resize(image, size)

    @cached_property
    def depth(self) -> np.ndarray:
        """float32 metres along the optical axis, NaN where unknown."""
        return self._aligned("depth", self._sharp_depth, math.nan)

    @cached_property
    def trusted_depth(self) -> np.ndarray:
        """The depth, with NaN also on its edges and where the model doubts it."""
        return self._aligned("depth", self._trusted_depth, math.nan)

    @cached_property
    def confidence(self) -> np.ndarray:
        """uint8: 255 / (1 + e / 0.25 m) for an expected depth error e, and 0 where depth is unknown."""
        self._require("depth")
        error = self.estimate.depth * self.estimate.depth_error
        return self._aligned("depth", np.rint(255 / (1 + error / HALF_CONFIDENCE_ERROR_M)).astype(np.uint8), 0)

    @cached_property
    def labels(self) -> np.ndarray:
        """uint8 class ids from 1, UNKNOWN_LABEL where unknown."""
        labels = enlarge_labels(self.estimate.labels, self.mapping.output_camera.fx / self.estimate.camera.fx)
        return self._aligned("labels", labels, UNKNOWN_LABEL, smooth=False)

    @cached_property
    def normals(self) -> np.ndarray:
        """float32 unit vectors in the optical frame that face the camera, NaN where unknown."""
        normals = self._aligned("normals", self.estimate.normals, math.nan)
        # In bands that fit the processor's cache, which saves a third of the time for a large image.
        for band in np.array_split(normals, math.ceil(normals.nbytes / BAND_BYTES)):
            band[:] = unit(band)
        return normals

    @cached_property
    def cloud(self) -> np.ndarray:
        """The trusted depth as an organised cloud of geometry.cloud.POINT, at the settings' stride."""
        depth = self.trusted_depth
        labels = self.labels if "labels" in self.tasks else np.full(depth.shape, UNKNOWN_LABEL, np.uint8)
        return make_cloud(self.mapping.output_camera, depth, self.image, labels, self.settings.cloud_stride)

    @property
    def rgbd_camera(self) -> Camera:
        self._require("depth")
        return self.mapping.rectified_camera

    @cached_property
    def rgbd_image(self) -> np.ndarray:
        return self.mapping.rectify(self.image)

    @cached_property
    def rgbd_depth(self) -> np.ndarray:
        """The trusted depth."""
        if not self.mapping.output_camera.is_distorted:
            return self.trusted_depth
        return cv2.resize(self._trusted_depth, (self.rgbd_camera.width, self.rgbd_camera.height))

    @cached_property
    def obstacles(self) -> np.ndarray:
        """N x 3 points in the optical frame."""
        return self.surroundings.obstacles(self.known_drops)

    @cached_property
    def scan(self) -> Scan:
        scan = self.surroundings.scan(self.spec.nearest_range, self.known_drops)
        if self.warning:
            scan.ranges[:] = np.nan
        return scan

    @cached_property
    def _sure(self) -> np.ndarray:
        estimate = self.estimate
        return (estimate.depth_error < self.settings.max_depth_error) & estimate.visible & (self.warning is None)

    @cached_property
    def _trusted(self) -> np.ndarray:
        return self._sure & ~self.estimate.flying

    @cached_property
    def _sharp_depth(self) -> np.ndarray:
        return sharpen_edges(self.estimate.depth, self.spec.edge_blur) if self.spec.edge_blur else self.estimate.depth

    @property
    def _trusted_depth(self) -> np.ndarray:
        return np.where(self._trusted, self._sharp_depth, np.float32(np.nan))

    @cached_property
    def surroundings(self) -> Surroundings:
        self._require("depth")
        if not self.floor:
            raise PsdError("obstacles and the scan need the camera's pose above the floor")
        return Surroundings(self.estimate, self._sure, self._trusted, self.floor, self.settings)

    def _require(self, task: Task) -> None:
        if task not in self.tasks:
            cause = "the frame has no camera" if task in self.spec.tasks else "the model has no such task"
            raise PsdError(f"there is no {task} result, because {cause}")

    def _aligned(self, task: Task, values: np.ndarray, unknown: float, smooth: bool = True) -> np.ndarray:
        self._require(task)
        aligned = self.mapping.to_output(values, unknown, smooth)
        return np.full_like(aligned, unknown) if self.warning else aligned

"""What a map keeps of one frame."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.normals import unit
from psd_perception.geometry.warping import land
from psd_perception.pipeline.estimate import unit_depth_points
from psd_perception.pipeline.perception import HALF_CONFIDENCE_ERROR_M, Perception
from psd_perception.pipeline.settings import PipelineSettings

VIEW_PIXELS = 160 * 120


@lru_cache(maxsize=4)
def _sampling(camera: Camera, cloud_shape: tuple[int, ...]) -> tuple[Camera, np.ndarray, np.ndarray, np.ndarray]:
    """A small pinhole, and for its pixels the row and column of the camera's, and whether the camera has that pixel."""
    stride, shrink = math.ceil(camera.width / cloud_shape[1]), math.sqrt(camera.width * camera.height / VIEW_PIXELS)
    step = stride * max(1, round(shrink / stride))
    # Its pixels are every step-th one, so a lens without distortion is sampled exactly.
    size = (math.ceil(camera.width / step), math.ceil(camera.height / step))
    pinhole = Camera(*size, *np.array([camera.fx, camera.fy, camera.cx, camera.cy]) / step)
    columns, rows = np.rint(camera.project(pinhole.rays()) / stride).astype(int).transpose(2, 0, 1)
    inside = (rows >= 0) & (rows < cloud_shape[0]) & (columns >= 0) & (columns < cloud_shape[1])
    return pinhole, rows * inside, columns * inside, inside


def measured_floor(settings: PipelineSettings) -> Floor | None:
    """Without a pitch the camera's tilt is a guess, and the map makes a better one from all its views."""
    return None if settings.lacks_tilt else settings.mounted_floor


@dataclass(frozen=True)
class View:
    """Small images of `camera`, which has no distortion."""

    camera: Camera
    depth: np.ndarray  # float16 metres, NaN where unknown
    confidence: np.ndarray  # as in Perception
    labels: np.ndarray
    colours: np.ndarray  # B, G, R
    stamp_ns: int
    floor: Floor | None = None

    @classmethod
    def from_outputs(
        cls, cloud: np.ndarray, confidence: np.ndarray, camera: Camera, stamp_ns: int, floor: Floor | None = None
    ) -> "View":
        """From the outputs `points`, `confidence/image` and `depth/camera_info`."""
        pinhole, rows, columns, inside = _sampling(camera, cloud.shape)
        points, stride = cloud[rows, columns], math.ceil(camera.width / cloud.shape[1])
        depth = np.where(inside, points["z"], np.nan).astype(np.float16)
        colours = points["rgb"].copy().view(np.uint8).reshape(*depth.shape, 4)[..., :3].copy()
        labels = points["label"].astype(np.uint8)
        return cls(pinhole, depth, confidence[rows * stride, columns * stride], labels, colours, stamp_ns, floor)

    @classmethod
    def from_perception(cls, found: Perception) -> "View":
        floor = found.frame.floor or measured_floor(found.settings)
        return cls.from_outputs(found.cloud, found.confidence, found.mapping.output_camera, found.frame.stamp_ns, floor)

    @property
    def error(self) -> np.ndarray:
        """The depth's expected error, in metres."""
        return HALF_CONFIDENCE_ERROR_M * (255 / np.maximum(self.confidence, 1).astype(np.float32) - 1)

    @property
    def points(self) -> np.ndarray:
        return unit_depth_points(self.camera) * self.depth.astype(np.float32)[..., None]

    @property
    def normals(self) -> np.ndarray:
        """Of the depth, facing the camera. NaN beside what is unknown."""
        points = self.points
        normals = np.cross(cv2.Sobel(points, -1, 0, 1), cv2.Sobel(points, -1, 1, 0))
        return unit(normals)

    @property
    def spread(self) -> np.ndarray:
        """The largest x/z and y/z in the view."""
        return np.abs(unit_depth_points(self.camera)[[0, -1], [0, -1], :2]).max(0)

    def pixels_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of N x 3 points are in the view, and the flat index of the pixel of each that is."""
        return land(points[None], self.camera, np.eye(4))[:2] if len(points) else (np.empty(0, int),) * 2

    def without(self, pixels: np.ndarray) -> "View":
        return replace(self, depth=np.where(pixels, np.float16(np.nan), self.depth))

"""What a map keeps of one frame."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.normals import unit
from psd_perception.pipeline.estimate import unit_depth_points
from psd_perception.pipeline.navigation import FLOOR_TOLERANCE
from psd_perception.pipeline.perception import HALF_CONFIDENCE_ERROR_M, Perception
from psd_perception.pipeline.settings import PipelineSettings

VIEW_PIXELS = 160 * 120


@lru_cache(maxsize=4)
def _sampling(camera: Camera, stride: int) -> tuple[Camera, np.ndarray, np.ndarray, np.ndarray]:
    """A small pinhole. For each of its pixels: the row and column in a cloud of that stride, and whether it has one."""
    step = stride * max(1, round(math.sqrt(camera.width * camera.height / VIEW_PIXELS) / stride))
    # Its pixels are every step-th one, so a lens without distortion is sampled exactly.
    size = (math.ceil(camera.width / step), math.ceil(camera.height / step))
    pinhole = Camera(*size, camera.fx / step, camera.fy / step, camera.cx / step, camera.cy / step)
    columns, rows = np.rint(camera.project(pinhole.rays()) / stride).astype(int).transpose(2, 0, 1)
    inside = (rows >= 0) & (rows * stride < camera.height) & (columns >= 0) & (columns * stride < camera.width)
    return pinhole, rows * inside, columns * inside, inside


def confidence_of(error: np.ndarray) -> np.ndarray:
    return np.rint(255 / (1 + error / HALF_CONFIDENCE_ERROR_M)).astype(np.uint8)


def measured_floor(settings: PipelineSettings) -> Floor | None:
    """Without a pitch the camera's tilt is a guess, and the map makes a better one from all its views."""
    return None if settings.lacks_tilt else settings.mounted_floor


@dataclass(frozen=True)
class View:
    """Small images of `camera`, which has no distortion."""

    camera: Camera
    depth: np.ndarray  # metres, NaN where unknown
    trusted: np.ndarray  # the rest is on an edge, or in doubt. It makes no surface, but it does keep a cell from free
    confidence: np.ndarray  # as in Perception
    labels: np.ndarray
    colours: np.ndarray  # B, G, R
    stamp_ns: int
    floor: Floor | None = None

    @classmethod
    def from_outputs(
        cls,
        cloud: np.ndarray,
        depth: np.ndarray,
        confidence: np.ndarray,
        camera: Camera,
        stamp_ns: int,
        floor: Floor | None,
    ) -> "View":
        """From the outputs `points`, `depth/image`, `confidence/image` and `depth/camera_info`."""
        stride = math.ceil(camera.width / cloud.shape[1])
        pinhole, rows, columns, inside = _sampling(camera, stride)
        points, pixels = cloud[rows, columns], (rows * stride, columns * stride)
        colours = points["rgb"].copy().view(np.uint8).reshape(*rows.shape, 4)[..., :3].copy()
        depth, trusted = np.where(inside, depth[pixels], np.nan).astype(np.float32), np.isfinite(points["z"])
        return cls(pinhole, depth, trusted, confidence[pixels], points["label"].astype("u1"), colours, stamp_ns, floor)

    @classmethod
    def from_perception(cls, found: Perception) -> "View":
        camera, floor = found.mapping.output_camera, found.frame.floor or measured_floor(found.settings)
        return cls.from_outputs(found.cloud, found.depth, found.confidence, camera, found.frame.stamp_ns, floor)

    @property
    def trusted_depth(self) -> np.ndarray:
        return np.where(self.trusted, self.depth, np.float32(np.nan))

    @property
    def error(self) -> np.ndarray:
        """The depth's expected error, in metres."""
        return HALF_CONFIDENCE_ERROR_M * (255 / np.maximum(self.confidence, 1).astype(np.float32) - 1)

    @property
    def points(self) -> np.ndarray:
        return unit_depth_points(self.camera) * self.depth[..., None]

    @property
    def trusted_points(self) -> np.ndarray:
        return unit_depth_points(self.camera) * self.trusted_depth[..., None]

    @property
    def normals(self) -> np.ndarray:
        """Of the trusted depth, facing the camera. NaN beside any other."""
        points = self.trusted_points
        normals = unit(np.cross(cv2.Sobel(points, -1, 0, 1), cv2.Sobel(points, -1, 1, 0)))
        normals[np.isnan(points[..., 2])] = np.nan  # Sobel's kernels skip their own pixel
        return normals

    @property
    def spread(self) -> np.ndarray:
        """The largest x/z and y/z in the view."""
        return np.abs(unit_depth_points(self.camera)[[0, -1], [0, -1], :2]).max(0)

    def floor_pixels(self, labels: list[int], floor: Floor) -> np.ndarray:
        """Those that are labelled as floor, and are about where it is."""
        return np.isin(self.labels, labels) & (
            np.abs(floor.heights(self.points)) < FLOOR_TOLERANCE * floor.camera_height
        )

    def surely_empty(self, errors: float, pixels: int) -> np.ndarray:
        """The depth less so many expected errors, and the least within a square of pixels. 0 where it is unknown."""
        least = np.nan_to_num(self.depth * np.exp(-errors * self.error / self.depth))
        return cv2.erode(least, np.ones((pixels, pixels), np.uint8))

    def pixels_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of N x 3 points are in the view, and the flat index of the pixel of each that is."""
        camera, (x, y, z) = self.camera, points.T
        with np.errstate(divide="ignore", invalid="ignore"):
            columns, rows = np.rint(x / z * camera.fx + camera.cx), np.rint(y / z * camera.fy + camera.cy)
        seen = np.flatnonzero(
            (z > 0) & (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        )
        return seen, (rows[seen] * camera.width + columns[seen]).astype(int)

    def scaled(self, factor: float) -> "View":
        return replace(self, depth=self.depth * np.float32(factor))

    def without(self, pixels: np.ndarray) -> "View":
        return replace(self, depth=np.where(pixels, np.float32(np.nan), self.depth))

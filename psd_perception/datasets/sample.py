"""A frame with its ground truth: as a data set stores it, and made complete."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import fit_normals
from psd_perception.network.spec import PADDING_RGB

NORMAL_WINDOW = 15  # pixels of the image


@dataclass(frozen=True)
class Sample:
    """An image with its ground truth. The truth may have fewer pixels, over the same view."""

    image: np.ndarray  # RGB bytes
    camera: Camera  # of the image
    depth: np.ndarray  # float32 metres, NaN unknown
    labels: np.ndarray  # uint8 ids from 1, 0 unknown
    normals: np.ndarray  # float32 unit vectors, NaN unknown
    up: np.ndarray | None = None  # against gravity, in the optical frame
    camera_height: float | None = None
    original_from_camera: np.ndarray = field(default_factory=lambda: np.eye(4))  # of a view made from a stored frame
    exact: bool = False  # whether the truth is rendered, and so is right at depth edges too
    measured: np.ndarray | None = None  # where there is depth, if that is only a part of the view by design

    @property
    def truth_camera(self) -> Camera:
        return self.camera.resized(self.depth.shape[1], self.depth.shape[0])

    def within(self, region: tuple[slice, slice]) -> "Sample":
        """With no depth and no normals outside the region."""
        depth, normals = np.full_like(self.depth, np.nan), np.full_like(self.normals, np.nan)
        depth[region], normals[region] = self.depth[region], self.normals[region]
        return replace(self, depth=depth, normals=normals, measured=np.isfinite(depth))


@dataclass(frozen=True)
class Record:
    """What a data set has of a frame. Depth and labels have the image's size, and either may be missing."""

    image: np.ndarray
    camera: Camera
    depth: np.ndarray | None = None
    labels: np.ndarray | None = None
    up: np.ndarray | None = None
    camera_height: float | None = None
    normals: np.ndarray | None = None  # only a render has them, and then all its truth is exact

    def __post_init__(self) -> None:
        if self.labels is not None and (self.labels.ndim != 2 or self.labels.max() > np.iinfo(np.uint8).max):
            raise PsdError("a label image has one channel of class ids, from 0 to 254")
        for name, values in (("image", self.image), ("depth", self.depth), ("label image", self.labels)):
            if values is not None and values.shape[:2] != (self.camera.height, self.camera.width):
                sizes = *values.shape[1::-1], self.camera.width, self.camera.height
                raise PsdError("the {} is {}x{}, and not {}x{}".format(name, *sizes))

    def through_pinhole(self, longest_side: int) -> "Record":
        """Without distortion, and shrunk if it is larger than that."""
        source = self.camera
        scale = min(1.0, longest_side / max(source.width, source.height))
        if scale == 1 and not source.is_distorted:
            return self
        size = (round(source.width * scale), round(source.height * scale))
        shrunk = source.resized(*size)
        pinhole = Camera(*size, shrunk.fx, shrunk.fy, shrunk.cx, shrunk.cy)
        lookup = shrunk.project(pinhole.rays())

        def warp(values: np.ndarray, shrinking: int, outside: object) -> np.ndarray:
            sampling = cv2.INTER_LINEAR if shrinking == cv2.INTER_AREA else cv2.INTER_NEAREST
            small = cv2.resize(values, size, interpolation=shrinking)
            return cv2.remap(small, lookup, None, sampling, borderValue=outside)

        depth = None if self.depth is None else warp(self.depth, cv2.INTER_NEAREST_EXACT, np.nan)
        labels = None if self.labels is None else warp(self.labels, cv2.INTER_NEAREST_EXACT, 0)
        normals = None if self.normals is None else warp(self.normals, cv2.INTER_NEAREST_EXACT, (np.nan,) * 3)
        image = warp(self.image, cv2.INTER_AREA, PADDING_RGB)
        return replace(self, image=image, camera=pinhole, depth=depth, labels=labels, normals=normals)

    def complete(self, stride: int) -> Sample:
        """The truth at a stride, with normals derived from the depth, and unknown for what is missing.

        Exact truth keeps every pixel, because averaging would blur its edges.
        """
        if self.normals is not None and self.depth is not None and self.labels is not None:
            truth = self.depth, self.labels, self.normals
            return Sample(self.image, self.camera, *truth, self.up, self.camera_height, exact=True)
        size = (self.camera.width // stride, self.camera.height // stride)
        depth, labels = np.full(size[::-1], np.nan, np.float32), np.zeros(size[::-1], np.uint8)
        if self.depth is not None:
            depth = cv2.resize(self.depth, size, interpolation=cv2.INTER_AREA)
        if self.labels is not None:
            labels = cv2.resize(self.labels.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        normals = fit_normals(depth, self.camera.resized(*size), NORMAL_WINDOW // stride)
        return Sample(self.image, self.camera, depth, labels, normals, self.up, self.camera_height)

"""The way from a camera's image to the network's input, and from its outputs back again.

The network sees an undistorted picture with square pixels, padded to one of its input shapes.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import PADDING_RGB, NetworkSpec, Shape

COARSEST_STRIDE = 4  # of the network's outputs
OUTSIDE = -10.0  # a pixel coordinate that is in no image


def _shrink(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A resize without aliasing. Halving is OpenCV's fast case, and brings the rest within its reach."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


class InputMapping(ABC):
    network_camera: Camera  # the pinhole that takes the network's input
    output_camera: Camera
    rectified_camera: Camera  # the output camera if it has no distortion, or else the network's with more pixels
    visible: np.ndarray  # at half the input's size: false on the padding

    def rectify(self, image: np.ndarray, smooth: bool = True) -> np.ndarray:
        """From an image of the output camera to one of the rectified camera."""
        return image

    @abstractmethod
    def to_network(self, image: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def to_output(self, values: np.ndarray, unknown: float, smooth: bool = True) -> np.ndarray:
        """Lines a network output up with the image. What the network did not see becomes `unknown`."""


class ResizeMapping(InputMapping):
    """For a pinhole whose whole image fits: a resize each way."""

    def __init__(self, camera: Camera, output_camera: Camera, shape: Shape, focal: float) -> None:
        def in_cells(pixels: float) -> int:
            return max(1, round(pixels / COARSEST_STRIDE)) * COARSEST_STRIDE

        inner = camera.resized(in_cells(camera.width * focal / camera.fx), in_cells(camera.height * focal / camera.fy))
        top, left = (
            (whole - part) // (2 * COARSEST_STRIDE) * COARSEST_STRIDE
            for whole, part in zip(shape, (inner.height, inner.width), strict=True)
        )
        self._box = (top, top + inner.height, left, left + inner.width)
        self.network_camera = replace(inner, height=shape[0], width=shape[1], cx=inner.cx + left, cy=inner.cy + top)
        self.output_camera = self.rectified_camera = output_camera
        self.visible = np.zeros((shape[0] // 2, shape[1] // 2), bool)
        self.visible[top // 2 : (top + inner.height) // 2, left // 2 : (left + inner.width) // 2] = True

    def to_network(self, image: np.ndarray) -> np.ndarray:
        (top, bottom, left, right), whole = self._box, self.network_camera
        inner, margins = (
            _shrink(image, right - left, bottom - top),
            (top, whole.height - bottom, left, whole.width - right),
        )
        return cv2.copyMakeBorder(inner, *margins, cv2.BORDER_CONSTANT, value=PADDING_RGB)

    def to_output(self, values: np.ndarray, unknown: float, smooth: bool = True) -> np.ndarray:
        top, bottom, left, right = (edge * values.shape[1] // self.network_camera.width for edge in self._box)
        size = (self.output_camera.width, self.output_camera.height)
        interpolation = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT
        return cv2.resize(values[top:bottom, left:right], size, interpolation=interpolation)


class RemapMapping(InputMapping):
    """For a lens with distortion, or one too wide to fit: a remap each way."""

    def __init__(self, camera: Camera, output_camera: Camera, network_camera: Camera, widest_ray: float) -> None:
        self.network_camera, self.output_camera = network_camera, output_camera
        scale = min(1.0, 1.5 * network_camera.fx / min(camera.fx, camera.fy))
        self._shrunk = camera.resized(math.ceil(camera.width * scale), math.ceil(camera.height * scale))
        rays = network_camera.rays()
        self._sources = self._shrunk.project(rays)
        # Past the image's own rays a lens polynomial can fold back into the picture.
        self._sources[np.hypot(rays[..., 0], rays[..., 1]) > 1.02 * widest_ray] = OUTSIDE
        self._targets = np.nan_to_num(network_camera.project(output_camera.rays()), nan=OUTSIDE)
        limits = (network_camera.width, network_camera.height)
        self._unseen = ((self._targets < -1) | (self._targets > limits)).any(-1)
        self._maps: dict[float, np.ndarray] = {}
        inside = ((self._sources >= 0) & (self._sources <= (self._shrunk.width - 1, self._shrunk.height - 1))).all(-1)
        self.visible = inside[::2, ::2] & inside[1::2, 1::2]
        self.rectified_camera = output_camera
        if output_camera.is_distorted:
            zoom = max(output_camera.width, output_camera.height) / max(limits)
            self.rectified_camera = network_camera.resized(*(round(side * zoom) for side in limits))

    @cached_property
    def _rectifying_map(self) -> np.ndarray:
        size = (self.rectified_camera.width, self.rectified_camera.height)
        sources = np.where(self._sources == OUTSIDE, np.float32(np.nan), self._sources)
        zoom = np.array(
            [self.output_camera.width / self._shrunk.width, self.output_camera.height / self._shrunk.height], np.float32
        )
        return np.nan_to_num((cv2.resize(sources, size) + 0.5) * zoom - 0.5, nan=OUTSIDE)

    def rectify(self, image: np.ndarray, smooth: bool = True) -> np.ndarray:
        if not self.output_camera.is_distorted:
            return image
        return cv2.remap(image, self._rectifying_map, None, cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)

    def to_network(self, image: np.ndarray) -> np.ndarray:
        shrunk = _shrink(image, self._shrunk.width, self._shrunk.height)
        return cv2.remap(shrunk, self._sources, None, cv2.INTER_LINEAR, borderValue=PADDING_RGB)

    def to_output(self, values: np.ndarray, unknown: float, smooth: bool = True) -> np.ndarray:
        stride = self.network_camera.width / values.shape[1]
        if stride not in self._maps:
            self._maps[stride] = (self._targets + 0.5) / stride - 0.5
        interpolation = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        aligned = cv2.remap(values, self._maps[stride], None, interpolation, borderMode=cv2.BORDER_REPLICATE)
        aligned[self._unseen] = unknown
        return aligned


def make_input_mapping(camera: Camera, spec: NetworkSpec, max_width: int, sideways: bool = False) -> InputMapping:
    """Shows the network as much of the camera's view as it was trained to read, as large as fits.

    The input of a `sideways` camera has one of the network's shapes only once it is turned upright.
    """
    scale = min(1.0, max_width / camera.width)
    output_camera = camera if scale == 1 else camera.resized(max_width, max(1, round(camera.height * scale)))
    if camera.is_distorted:
        rays = camera.resized(256, 256).rays().reshape(-1, 2)
        rays = rays[np.isfinite(rays[:, 0])]
        if len(rays) < 256:
            raise PsdError("the calibration's distortion cannot be inverted; calibrate the camera again")
        rays *= 1.015  # the outermost samples lie half a cell inside the image
        low, high = rays.min(0), rays.max(0)
    else:
        low, high = camera.unproject(np.array([[-0.5, -0.5], [camera.width - 0.5, camera.height - 0.5]]))
    span_x, span_y = map(float, high - low)
    shapes = [shape[::-1] if sideways else shape for shape in spec.input_shapes]
    height, width = min(shapes, key=lambda shape: abs(math.log(shape[1] / shape[0] * span_y / span_x)))
    shortest, longest = spec.focal_range
    focal = min(width / span_x, height / span_y, longest)
    if focal >= shortest and not camera.is_distorted:
        return ResizeMapping(camera, output_camera, (height, width), focal)
    # Centred on the optical axis, as far as that loses none of the view.
    focal = max(focal, shortest)
    reach = np.array([width, height]) / 2 / focal
    centre = np.clip(0, np.minimum(low + reach, high - reach), np.maximum(low + reach, high - reach))
    cx, cy = (reach - centre) * focal - 0.5
    widest_ray = np.hypot(*rays.T).max() if camera.is_distorted else math.inf
    return RemapMapping(camera, output_camera, Camera(width, height, focal, focal, cx, cy), widest_ray)

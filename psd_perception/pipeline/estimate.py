"""The network's outputs in metres, still on its own grid, where the later stages are cheap."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import times
from psd_perception.geometry.normals import normal_transform, unit
from psd_perception.network.spec import UNKNOWN_LABEL, NetworkSpec
from psd_perception.pipeline.input_mapping import InputMapping
from psd_perception.runtime.batching import OutputArrays

GRAZING_COSINE = 0.03
# The tangent of the angle between a ray and a surface's normal, past which the surface is taken for
# the smear between a near thing and a far one.
STEEPEST_SLOPE = 5.0
# The smear is a few pixels wide on any lens, so on a long one it is no gentler than this from pixel to pixel.
SMALLEST_STEP = 0.03


@lru_cache(maxsize=8)
def unit_depth_points(camera: Camera) -> np.ndarray:
    return camera.points(np.ones((camera.height, camera.width), np.float32))


@lru_cache(maxsize=4)
def _directions(camera: Camera) -> np.ndarray:
    return unit(unit_depth_points(camera))


def _depth_factor(mapping: InputMapping, spec: NetworkSpec) -> float:
    """From the canonical camera's depth to the real one's."""
    seen_by = mapping.network_camera
    # A longer lens shows a thing at the same size from proportionally farther away.
    factor = math.sqrt(seen_by.fx * seen_by.fy) / spec.canonical_focal
    magnification = factor * max(spec.input_shapes[0]) / max(seen_by.width, seen_by.height)
    return factor / max(magnification, 1) ** spec.long_lens_bias


@lru_cache(maxsize=8)
def _grid_camera(network_camera: Camera) -> Camera:
    return network_camera.resized(network_camera.width // 2, network_camera.height // 2)


@lru_cache(maxsize=8)
def _from_canonical_normals(network_camera: Camera, canonical_focal: float) -> np.ndarray:
    canonical = Camera.centred(network_camera.width, network_camera.height, canonical_focal)
    return normal_transform(canonical, network_camera)


@dataclass(frozen=True)
class Estimate:
    """Images of `camera`, a pinhole with half the pixels of the network's input each way.

    What the model has no task for is unknown: NaN, or UNKNOWN_LABEL.
    """

    camera: Camera
    visible: np.ndarray  # false on the padding
    depth: np.ndarray
    depth_error: np.ndarray  # expected, as a share of the depth
    labels: np.ndarray
    normals: np.ndarray
    floor_label: int | None

    @classmethod
    def from_outputs(cls, outputs: OutputArrays, mapping: InputMapping, spec: NetworkSpec) -> "Estimate":
        camera = _grid_camera(mapping.network_camera)
        unknown = np.full((camera.height, camera.width), np.nan, np.float32)
        depth = outputs.get("depth", unknown) * np.float32(_depth_factor(mapping, spec))
        labels = outputs.get("labels", np.full(unknown.shape, UNKNOWN_LABEL, np.uint8)).astype(np.uint8)
        if "normals" in outputs:
            transform = _from_canonical_normals(mapping.network_camera, spec.canonical_focal)
            normals = unit(cv2.transform(outputs["normals"], transform))
            normals = cv2.resize(normals, (camera.width, camera.height), interpolation=cv2.INTER_CUBIC)
            # A surface that is seen cannot face away, so such a guess is tipped back past edge-on.
            rays = _directions(camera)
            normals -= times(rays, np.maximum(cv2.transform(normals * rays, np.ones((1, 3))) + GRAZING_COSINE, 0))
        else:
            normals = np.dstack([unknown] * 3)
        error = outputs.get("depth_error", unknown) * np.float32(spec.error_factor)
        return cls(camera, mapping.visible, depth, error, labels, normals, spec.floor_label)

    def scaled(self, factor: float) -> "Estimate":
        return replace(self, depth=self.depth * np.float32(factor))

    @cached_property
    def points(self) -> np.ndarray:
        return times(unit_depth_points(self.camera), self.depth)

    @cached_property
    def labelled_floor(self) -> np.ndarray:
        return self.labels == (self.floor_label or 0)

    def labelled(self, name: str, spec: NetworkSpec) -> np.ndarray:
        """Nowhere, if the model has no such class."""
        return self.labels == (spec.classes.index(name) + 1 if name in spec.classes else 0)

    def upness(self, up: np.ndarray) -> np.ndarray:
        """The cosine between each surface's normal and `up`."""
        return cv2.transform(self.normals, up[None])

    @cached_property
    def flying(self) -> np.ndarray:
        """Pixels on a depth edge, whose points hang in the air between the two sides."""
        log_depth = np.log(self.depth)
        across, down = (cv2.Sobel(log_depth, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        # A low camera really does see the floor that nearly edge-on.
        inner_floor = cv2.erode(self.labelled_floor.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        return (across * across + down * down > max(STEEPEST_SLOPE / self.camera.fx, SMALLEST_STEP) ** 2) & ~inner_floor

"""Upright boxes, in a frame with z up."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from psd_perception.geometry import rigid

QUARTER_TURN = math.pi / 2
UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]


def turn(yaw: float) -> np.ndarray:
    """The rotation about z."""
    cosine, sine = math.cos(yaw), math.sin(yaw)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Box:
    """Its own x points out of an object's front, so its size is depth, width and height."""

    centre: np.ndarray
    size: np.ndarray
    yaw: float

    @classmethod
    def spanning(cls, low: np.ndarray, high: np.ndarray, yaw: float) -> "Box":
        """From its limits along the axes of `turn(yaw)`."""
        return cls(turn(yaw) @ (low + high) / 2, high - low, yaw)

    @classmethod
    def around(cls, points: np.ndarray, yaw: float, trim: float = 0.0) -> "Box":
        """`trim` is the share of the points that is left out at each side."""
        strays = round(trim * (len(points) - 1))
        low, high = np.sort(points @ turn(yaw), axis=0)[[strays, -1 - strays]]
        return cls.spanning(low, high, yaw)

    @classmethod
    def from_array(cls, values: np.ndarray) -> "Box":
        return cls(values[:3].astype(float), values[3:6].astype(float), float(values[6]))

    def as_array(self) -> np.ndarray:
        return np.array([*self.centre, *self.size, self.yaw])

    @property
    def limits(self) -> np.ndarray:
        """The `low` and `high` of `spanning`."""
        return self.centre @ turn(self.yaw) + np.outer([-0.5, 0.5], self.size)

    @property
    def pose(self) -> np.ndarray:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = turn(self.yaw), self.centre
        return pose

    @property
    def from_unit(self) -> np.ndarray:
        """Takes the unit box, from -0.5 to 0.5, to this one."""
        return self.pose * [*self.size, 1]

    @cached_property
    def corners(self) -> np.ndarray:
        return rigid.apply(self.from_unit, UNIT_CORNERS)

    def in_unit(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ turn(self.yaw) / np.maximum(self.size, 1e-6)

    def turned(self, quarters: int) -> "Box":
        """The same space, with another side for its front."""
        size = self.size[[1, 0, 2]] if quarters % 2 else self.size
        return Box(self.centre, size, math.remainder(self.yaw + quarters * QUARTER_TURN, math.tau))

    def facing_nearest(self, yaw: float) -> "Box":
        return self.turned(round((yaw - self.yaw) / QUARTER_TURN))

    def moved(self, transform: np.ndarray) -> "Box":
        """Into another frame with z up, which may be a mirror image."""
        x, y, _ = transform[:3, :3] @ turn(self.yaw)[:, 0]
        return Box(rigid.apply(transform, self.centre), self.size, math.atan2(y, x))

    @cached_property
    def _prism(self) -> tuple[np.ndarray, float, float, float]:
        """Its footprint, bottom, top and volume. They are kept, as one box is compared with many."""
        (x, y, z), (depth, width, height) = self.centre.tolist(), self.size.tolist()
        footprint = (UNIT_CORNERS[[0, 2, 6, 4], :2] * (depth, width)) @ turn(self.yaw)[:2, :2].T + (x, y)
        return footprint.astype(np.float32), z - height / 2, z + height / 2, depth * width * height

    def iou(self, other: "Box") -> float:
        footprint, low, high, volume = self._prism
        other_footprint, other_low, other_high, other_volume = other._prism
        area = cv2.intersectConvexConvex(footprint, other_footprint)[0]
        shared = max(area, 0) * max(min(high, other_high) - max(low, other_low), 0)
        return float(shared / max(volume + other_volume - shared, 1e-9))

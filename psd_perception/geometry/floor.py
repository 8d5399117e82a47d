"""Where the floor is, as the camera sees it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from psd_perception.errors import PsdError
from psd_perception.geometry.tilt import camera_from_level, up_from_angles

LOWEST_CAMERA_M = 0.02
STEEPEST_GAZE_SINE = 0.98  # a frame whose z is this near the vertical is a robot's link, and no camera that looks up


@dataclass(frozen=True, init=False)
class Floor:
    """The camera's pose above the floor. A level camera has `Floor([0, -1, 0], height)`."""

    up: np.ndarray  # the floor's unit normal in the optical frame, which has x right, y down and z ahead
    camera_height: float  # in metres

    def __init__(self, up: ArrayLike, camera_height: float) -> None:
        """`up` may have any length, as a resting accelerometer's reading has."""
        try:
            direction, height = np.array(up, float).reshape(3), float(camera_height)
        except (TypeError, ValueError) as error:
            raise PsdError("a Floor takes three numbers for `up`, and the camera's height in metres") from error
        length = np.linalg.norm(direction)
        if not 0 < length < math.inf:
            raise PsdError(f"the floor's `up` must be a direction, and {direction.tolist()} is none")
        if not LOWEST_CAMERA_M <= height < math.inf:
            raise PsdError(f"the camera must be above the floor, and its height is {height:.2f} m")
        object.__setattr__(self, "up", direction / length)
        object.__setattr__(self, "camera_height", height)

    @classmethod
    def from_mounting(cls, height: float, pitch: float) -> "Floor":
        """`pitch` is in radians, and positive when the camera looks down."""
        return cls(up_from_angles(pitch, roll=0), height)

    @classmethod
    def from_transform(cls, base_from_camera: np.ndarray, base_height: float = 0.0) -> "Floor":
        """The base frame has z up, and its origin `base_height` above the floor."""
        if base_from_camera[2, 2] > STEEPEST_GAZE_SINE:
            raise PsdError("the camera's frame has z up, so it is not an optical frame; name one as the frame id")
        return cls(base_from_camera[2, :3], float(base_from_camera[2, 3]) + base_height)

    @cached_property
    def camera_from_level(self) -> np.ndarray:
        return camera_from_level(self.up)

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up.astype(points.dtype) + self.camera_height

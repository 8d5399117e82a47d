"""Where the floor is, as the camera sees it."""

from dataclasses import dataclass

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry.tilt import camera_from_level, up_from_angles

LOWEST_CAMERA_M = 0.02
STEEPEST_GAZE_SINE = 0.8  # a camera that looks up more steeply sees no floor and no obstacle


@dataclass(frozen=True)
class Floor:
    up: np.ndarray  # its unit normal, in the optical frame
    camera_height: float

    def __post_init__(self) -> None:
        if not self.camera_height >= LOWEST_CAMERA_M:
            raise PsdError(f"the camera must be above the floor, and its height is {self.camera_height:.2f} m")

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

    @property
    def camera_from_level(self) -> np.ndarray:
        return camera_from_level(self.up)

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up.astype(points.dtype) + self.camera_height

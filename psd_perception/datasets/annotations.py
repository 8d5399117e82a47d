"""Boxes that people drew round a frame's objects and its room."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import camera_from_level

OPTICAL_FROM_SUN = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # SUN RGB-D's camera axes are right, forward and up


@dataclass(frozen=True)
class Annotations:
    """In the level frame: its origin in the camera, x ahead and z up."""

    objects: list[tuple[str, Box]]  # with the data set's name for each one's class
    room: Box | None = None


def up_from_tilt(tilt: np.ndarray) -> np.ndarray:
    """From SUN RGB-D's `Rtilt`, which takes the camera's axes to a frame aligned with gravity."""
    return OPTICAL_FROM_SUN @ tilt[2]


def box_around(corners: np.ndarray, tilt: np.ndarray, front: np.ndarray | None = None) -> Box:
    """From N x 3 points, and the way that the object faces, in the frame of `Rtilt`."""
    to_level = camera_from_level(up_from_tilt(tilt))[:3, :3].T @ OPTICAL_FROM_SUN @ tilt.T
    points = corners @ to_level.T
    box = Box.around(points, math.radians(cv2.minAreaRect(points[:, :2].astype(np.float32))[2]))
    if front is None:
        return box
    x, y, _ = to_level @ front
    return box.facing_nearest(math.atan2(y, x))

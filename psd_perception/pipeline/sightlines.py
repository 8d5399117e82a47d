"""How each pixel's ray runs over the floor. That lasts as long as the camera's tilt, so few frames compute it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import camera_from_level
from psd_perception.pipeline.estimate import unit_depth_points

BEARING_STEP = math.radians(1)


def to_polar(ahead: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's whole number of BEARING_STEPs to the left, and its distance along the floor."""
    return np.rint(np.arctan2(left, ahead) / BEARING_STEP).astype(int), np.sqrt(ahead * ahead + left * left)


@dataclass(frozen=True)
class Sightlines:
    """Images of where each pixel's point is in the level frame, at a depth of 1."""

    ahead: np.ndarray
    left: np.ndarray
    descents: np.ndarray  # below the camera
    bearings: np.ndarray
    ranges: np.ndarray

    @staticmethod
    def of(camera: Camera, floor: Floor) -> "Sightlines":
        return _sightlines(camera, tuple(floor.up.tolist()))


@lru_cache(maxsize=4)
def _sightlines(camera: Camera, up: tuple[float, ...]) -> Sightlines:
    level_from_camera = camera_from_level(np.array(up))[:3, :3].T
    ahead, left, rises = cv2.split(cv2.transform(unit_depth_points(camera), level_from_camera))
    return Sightlines(ahead, left, -rises, *to_polar(ahead, left))

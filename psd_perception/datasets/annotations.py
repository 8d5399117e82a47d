"""Boxes round a frame's objects and its room."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import camera_from_level
from psd_perception.network.scene.spec import SceneSpec

OPTICAL_FROM_SUN = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # SUN RGB-D's camera axes are right, forward and up


@dataclass(frozen=True)
class Annotations:
    """In the level frame: its origin in the camera, x ahead and z up."""

    objects: list[tuple[str, Box]]  # with the data set's name for each one's class
    room: Box | None = None
    meshes: list[Path] = field(default_factory=list)  # a render has one for each object, in the unit box
    derived: bool = False  # whether geometry made the boxes, and so only guessed their fronts

    def of_kinds(self, spec: SceneSpec) -> "Annotations":
        """Only the objects that a scene knows, by its names for them."""
        kinds = {name: spec.kind_named(name) for name in {name for name, _ in self.objects}}
        objects = [(kind, box) for name, box in self.objects if (kind := kinds[name])]
        meshes = [mesh for (name, _), mesh in zip(self.objects, self.meshes, strict=False) if kinds[name]]
        return replace(self, objects=objects, meshes=meshes)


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

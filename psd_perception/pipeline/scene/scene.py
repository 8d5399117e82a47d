"""A room and its furniture in 3D."""

from dataclasses import dataclass

import numpy as np

from psd_perception.geometry.boxes import Box
from psd_perception.geometry.mesh import Mesh
from psd_perception.geometry.tilt import angles_from_up, camera_from_level


@dataclass(frozen=True)
class SceneObject:
    id: int
    name: str  # of its class
    label: int
    score: float
    box: Box
    mesh: Mesh | None  # in metres, in the box's own frame. None where meshes were not asked for.


@dataclass(frozen=True)
class Scene:
    """The boxes are in the level frame, which has its origin in the camera, x ahead and z up."""

    up: np.ndarray  # in the optical frame
    room: Box
    objects: tuple[SceneObject, ...]

    @property
    def tilt(self) -> tuple[float, float]:
        """The camera's pitch and roll."""
        return angles_from_up(self.up)

    @property
    def camera_from_level(self) -> np.ndarray:
        return camera_from_level(self.up)

"""A map as it stands at one moment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.mapping.grid import FREE, OCCUPIED, Grid
from psd_perception.mapping.objects import class_named, positions
from psd_perception.pipeline.scene.scene import SceneObject

GOAL_CLEARANCE_M, GOAL_REACH_M = 0.3, 1.5


@dataclass(frozen=True)
class Map:
    """Everything is in the level frame, whose floor is z = 0. Seen from above, that is the map frame."""

    grid: Grid
    cloud: np.ndarray  # of geometry.cloud.POINT
    objects: tuple[SceneObject, ...]  # largest first. Each box holds what was seen of its object
    classes: tuple[str, ...]
    map_from_level: np.ndarray

    @property
    def cloud_in_map_frame(self) -> np.ndarray:
        cloud = self.cloud.copy()
        cloud["x"], cloud["y"], cloud["z"] = rigid.apply(self.map_from_level, positions(cloud)).T
        return cloud

    def find(self, name: str) -> list[SceneObject]:
        """Those of the class that `name` asks for, largest first. Raises PsdError if it asks for none."""
        wanted = class_named(name, self.classes)
        return [each for each in self.objects if each.name == wanted]

    def goal_at(self, targets: Sequence[SceneObject]) -> np.ndarray | None:
        """A pose on free floor, with room for a small robot, that faces the first target that has one near."""
        grid = self.grid
        room = ndimage.distance_transform_edt(np.pad(grid.cells == FREE, 1))[1:-1, 1:-1] * grid.resolution
        places = np.pad(grid.centres(room > GOAL_CLEARANCE_M), ((0, 0), (0, 1)))
        for box in (each.box for each in targets):
            gaps = _gaps(box, places)
            near = places[(gaps > GOAL_CLEARANCE_M) & (gaps < GOAL_REACH_M)]
            for place in near[np.linalg.norm(near - box.centre, axis=1).argsort()]:
                way = np.linspace(place, box.centre, 100)
                # The nearest free floor may be in the next room.
                if (grid.at(way[_gaps(box, way) > grid.resolution * 2]) != OCCUPIED).all():
                    x, y, _ = box.centre - place
                    return replace(box, centre=place, yaw=math.atan2(y, x)).pose
        return None


def _gaps(box: Box, points: np.ndarray) -> np.ndarray:
    """From each point to the box, as seen from above."""
    return np.linalg.norm((np.maximum(np.abs(box.in_unit(points)) - 0.5, 0) * box.size)[:, :2], axis=1)

"""A map as it stands at one moment."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from psd_perception.geometry import rigid
from psd_perception.mapping.grid import FREE, Grid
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

    def goal_at(self, target: SceneObject) -> np.ndarray | None:
        """The nearest pose on known free floor that has room for a small robot and faces the object, if any is near."""
        grid, box = self.grid, target.box
        room = ndimage.distance_transform_edt(np.pad(grid.cells == FREE, 1))[1:-1, 1:-1] * grid.resolution
        places = np.pad(grid.centres(room > GOAL_CLEARANCE_M), ((0, 0), (0, 1)))
        outside = np.linalg.norm((np.maximum(np.abs(box.in_unit(places)) - 0.5, 0) * box.size)[:, :2], axis=1)
        costs = np.where(
            outside > GOAL_CLEARANCE_M, outside + 0.1 * np.linalg.norm(places - box.centre, axis=1), np.inf
        )
        for index in np.argsort(costs)[: np.count_nonzero(costs < GOAL_REACH_M)]:
            # A way that is free as far as the box keeps the goal on this side of a wall.
            way = np.linspace(places[index], box.centre, 100)
            beyond = np.linalg.norm((np.maximum(np.abs(box.in_unit(way)) - 0.5, 0) * box.size)[:, :2], axis=1)
            if (grid.at(way[beyond > GOAL_CLEARANCE_M]) == FREE).all():
                x, y, _ = box.centre - places[index]
                return replace(box, centre=places[index], yaw=math.atan2(y, x)).pose
        return None

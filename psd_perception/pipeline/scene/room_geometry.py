"""What geometry alone can tell of a frame's room: which way is up, and a box round what is seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psd_perception.geometry.boxes import Box, turn
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.tilt import camera_from_level, fit_up, heading_votes, line_planes, up_from_angles
from psd_perception.network.scene.spec import Kind, SceneSpec
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.perception import Perception

STRIDE = 2
LEAST_PIXELS = 30
LEAST_SHARE = 0.005  # of the pixels, for a floor, wall or ceiling to count as seen
TRIM = 0.01
WALL_TOLERANCE_M = 0.3
BEHIND_CAMERA_M = 0.3
# For when the floor or the ceiling is out of sight.
USUAL_CAMERA_HEIGHT_M, USUAL_ROOM_HEIGHT_M = 1.35, 2.6
LOWEST_OBJECT_M = 0.2
NEAR_FLOOR_M = 0.25


@dataclass(frozen=True)
class RoomGeometry:
    """Small images of a frame, in the level frame: its origin in the camera, x ahead and z up."""

    spec: SceneSpec
    camera: Camera
    visible: np.ndarray
    depth: np.ndarray
    known: np.ndarray  # false where the depth is missing or on an edge
    labels: np.ndarray
    floor: np.ndarray  # labelled so
    optical_normals: np.ndarray  # zero where unknown
    given_up: np.ndarray | None = None
    camera_height: float | None = None
    lines: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of_perception(cls, found: Perception, spec: SceneSpec) -> "RoomGeometry | None":
        floor = found.floor
        has_tilt = found.frame.floor or found.seen_floor or not found.settings.lacks_tilt
        up = floor.up if floor and has_tilt else None
        geometry = cls.of(found.estimate, spec, up, floor.camera_height if floor else None)
        if not geometry or up is not None:
            return geometry
        return replace(geometry, lines=line_planes(found.network_input, found.mapping.network_camera, geometry.visible))

    @classmethod
    def of(
        cls, estimate: Estimate, spec: SceneSpec, up: np.ndarray | None = None, camera_height: float | None = None
    ) -> "RoomGeometry | None":
        """None if next to nothing is known."""
        few, whole = np.s_[::STRIDE, ::STRIDE], estimate.camera
        images = estimate.visible, estimate.depth, estimate.normals, estimate.labels, estimate.labelled_floor
        # Copies, because all that follows is several times as fast on pixels that are side by side.
        visible, depth, normals, labels, floor = (image[few].copy() for image in images)
        known = visible & np.isfinite(depth) & ~estimate.flying[few]
        if known.sum() < LEAST_PIXELS:
            return None
        camera = Camera(*depth.shape[::-1], *(x / STRIDE for x in (whole.fx, whole.fy, whole.cx, whole.cy)))
        normals = np.nan_to_num(normals / np.linalg.norm(normals, axis=-1, keepdims=True))
        return cls(spec, camera, visible, depth, known, labels, floor, normals, up, camera_height)

    def labelled(self, names: tuple[str, ...] | dict[str, Kind]) -> np.ndarray:
        return self.known & np.equal.outer(self.spec.labels(names), self.labels).any(0)

    def area(self, part: np.ndarray) -> float:
        """In square metres, as if it faced the camera."""
        return float(np.square(self.depth[part] / self.camera.fx).sum())

    def is_seen(self, part: np.ndarray) -> bool:
        return bool(part.sum() > LEAST_SHARE * self.known.sum())

    @cached_property
    def up(self) -> np.ndarray:
        if self.given_up is not None:
            return self.given_up
        # The floor tells a camera on its side from one that faces a wall.
        start = up_from_angles(0.15, 0) * LEAST_PIXELS + self.optical_normals[self.floor & self.known].sum(0)
        return fit_up(self.optical_normals[self.known], start / np.linalg.norm(start), self.lines)

    @cached_property
    def camera_from_level(self) -> np.ndarray:
        return camera_from_level(self.up)

    @cached_property
    def points(self) -> np.ndarray:
        return self.camera.points(self.depth) @ self.camera_from_level[:3, :3]

    @cached_property
    def normals(self) -> np.ndarray:
        return self.optical_normals @ self.camera_from_level[:3, :3]

    @cached_property
    def walls(self) -> np.ndarray:
        return self.labelled(self.spec.wall_classes)

    @cached_property
    def level_floor(self) -> np.ndarray:
        return self.floor & self.known & (self.points[..., 2] < 0)

    @cached_property
    def room(self) -> Box:
        """It ends where the view does, so it holds the camera and all that is seen, and seldom the whole room."""
        votes = heading_votes(self.normals[self.known]) * (0.3 + self.walls[self.known])
        yaw, inside = np.angle(votes.sum()) / 4, self.known & ~self.labelled(self.spec.see_through_classes)
        low, high = Box.around(self.points[inside if self.is_seen(inside) else self.known], yaw, TRIM).limits
        low, high = np.minimum(low, -BEHIND_CAMERA_M), np.maximum(high, BEHIND_CAMERA_M)
        if self.camera_height:
            low[2] = -self.camera_height
        elif self.is_seen(self.level_floor):
            low[2] = np.median(self.points[self.level_floor, 2])
        else:
            low[2] = min(low[2], -USUAL_CAMERA_HEIGHT_M)
        if self.is_seen(ceiling := self.labelled(self.spec.ceiling_classes) & (self.points[..., 2] > 0)):
            high[2] = np.median(self.points[ceiling, 2])
        else:
            high[2] = max(high[2], low[2] + USUAL_ROOM_HEIGHT_M)
        return Box.spanning(low, high, yaw)

    @cached_property
    def walled(self) -> np.ndarray:
        """2 x 2, as the room's limits are along x and y: whether a wall was seen on that side."""
        points, normals = (values[self.walls] @ turn(self.room.yaw)[:, :2] for values in (self.points, self.normals))
        inwards = np.array([1, -1])[:, None, None]
        on_side = (np.abs(points - self.room.limits[:, None, :2]) < WALL_TOLERANCE_M) & (inwards * normals > 0.7)
        return on_side.sum(1) > LEAST_SHARE * self.known.sum()

    def is_at_wall(self, point: np.ndarray, heading: np.ndarray) -> bool:
        """Whether a wall was seen just ahead of the point."""
        axes = turn(self.room.yaw)[:, :2]
        gaps = (self.room.centre - point) @ axes * [[-1], [1]] + self.room.size[:2] / 2
        return bool((self.walled & (gaps < 2 * WALL_TOLERANCE_M) & (heading @ axes * [[-1], [1]] > 0.7)).any())

    def furnish(self, room: Box, boxes: list[Box], kinds: list[str] | None = None) -> tuple[Box, list[Box]]:
        """Stands the boxes on the floor, if they are near it or of `kinds` that always stand, and moves them off walls.

        The room's open sides give way to them.
        """
        room = room.facing_nearest(self.room.yaw)
        (low, high), settled = room.limits, []
        if self.camera_height:
            low[2] = -self.camera_height
        for index, box in enumerate(boxes):
            own_low, own_high = Box.around(box.corners, room.yaw).limits
            beyond = np.maximum([low - own_low, own_high - high], 0)[:, :2] * self.walled
            x, y, _ = box.centre + turn(room.yaw)[:, :2] @ (beyond[0] - beyond[1])
            stands = (kinds and self.spec.kinds[kinds[index]].stands) or abs(own_low[2] - low[2]) < NEAR_FLOOR_M
            bottom = low[2] if stands else own_low[2]
            height = max(own_high[2] - bottom, LOWEST_OBJECT_M)
            settled.append(Box(np.array([x, y, bottom + height / 2]), np.array([*box.size[:2], height]), box.yaw))
        whole = [Box.spanning(low, high, room.yaw), *settled]
        return Box.around(np.concatenate([box.corners for box in whole]), room.yaw), settled

"""Boxes fitted to a detection's points: round what is seen, and grown to what is likely to be hidden."""

import numpy as np

from psd_perception.geometry.boxes import Box, turn
from psd_perception.geometry.tilt import heading_votes
from psd_perception.pipeline.scene.detection import Detection
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

TRIM = 0.02
ROOM_VOTE = 0.12  # furniture tends to line up with the walls
WALL_VOTE = 0.4  # and to turn its back on them
LEAST_SIZE_SHARE = np.array([0.9, 0.8, 0.75])  # of a kind's usual depth, width and height
THINNEST_M = 0.02


def seen_box(geometry: RoomGeometry, detection: Detection) -> Box:
    vote = heading_votes(geometry.normals[detection.mask]).mean() + ROOM_VOTE * np.exp(4j * geometry.room.yaw)
    box = Box.around(geometry.points[detection.mask], np.angle(vote) / 4, TRIM)
    return Box(box.centre, np.maximum(box.size, THINNEST_M), box.yaw)


def facing_front(
    geometry: RoomGeometry, name: str, points: np.ndarray, seen: Box, other_pull: np.ndarray | float = 0.0
) -> Box:
    """The box round these points, with its likeliest side for the front. `other_pull` is a level vector of votes."""
    kind, heights = geometry.spec.kinds[name], points[:, 2] - points[:, 2].mean()
    # A back is taller than a seat, so the points rise towards it.
    rise = (heights @ (points - seen.centre))[:2] / len(points) / (heights.std() + 0.02) / np.mean(kind.size[:2])
    to_room, to_camera = ((place - seen.centre)[:2] for place in (geometry.room.centre, 0))
    pull = sum(0.1 * way / (np.linalg.norm(way) + 0.3) for way in (to_room, to_camera)) - 3 * kind.backed * rise

    def misfit(box: Box) -> float:
        excess, front = np.log(box.size[:2] / kind.size[:2]), turn(box.yaw)[:, 0]
        # Too small is no surprise, when a part may be hidden.
        misshapen = np.where(excess > 0, excess, -0.15 * excess).sum()
        behind, before = (geometry.is_at_wall(box.centre + way * box.size[0] / 2, way) for way in (-front, front))
        return float(misshapen - (pull + other_pull) @ front[:2] + WALL_VOTE * (before - behind))

    return min((seen.turned(quarters) for quarters in range(4)), key=misfit)


def whole_box(geometry: RoomGeometry, detection: Detection, seen: Box) -> Box:
    """No smaller than most of its kind, and on the floor if they are. It grows away from the camera."""
    seen = facing_front(geometry, detection.kind, geometry.points[detection.mask], seen)
    (low, high), least = seen.limits, LEAST_SIZE_SHARE * geometry.spec.kinds[detection.kind].size
    missing = np.maximum(least - seen.size, 0)
    beyond = 0.5 + 0.5 * np.clip(1.5 * (low + high) / 2 / max(float(np.linalg.norm(seen.centre[:2])), 0.1), -1, 1)
    low, high = low - (1 - beyond) * missing, high + beyond * missing
    if geometry.spec.kinds[detection.kind].stands:
        low[2] = geometry.room.limits[0, 2]
        high[2] = max(seen.limits[1, 2], low[2] + least[2])
    return Box.spanning(low, high, seen.yaw)

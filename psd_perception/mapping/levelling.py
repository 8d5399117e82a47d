"""Finds the floor in the map frame, which a SLAM may have started at any tilt and height."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from psd_perception.geometry import rigid
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import fit_up
from psd_perception.mapping.keyframes import Keyframe

Z = np.array([0.0, 0, 1])
MOST_VIEWS = 200
SAMPLED = np.s_[2::5, 2::5]
LEAST_FLOOR_POINTS = 100
FLOOR_SPREAD_M = 0.1
NORMALS_WORTH_M = 1.0  # floor points must spread this far to say as much of the tilt as the normals do
FLOOR_COSINE = 0.9


@dataclass(frozen=True)
class Level:
    """The level frame has z up and its floor at z = 0. Seen from above it is the map frame."""

    from_map: np.ndarray
    has_floor: bool  # if not, its height is the map frame's

    @classmethod
    def of(cls, up: np.ndarray, floor_height: float | None) -> "Level":
        from_map = np.eye(4)
        from_map[:3, :3], from_map[2, 3] = _shortest_turn(up), -(floor_height or 0)
        return cls(from_map, floor_height is not None)

    def pose(self, map_from_camera: np.ndarray, floor: Floor | None) -> np.ndarray:
        """level_from_camera. A robot knows its camera's height and tilt better than a SLAM, which drifts in both."""
        pose = self.from_map @ map_from_camera
        if floor:
            pose[:3, :3], pose[2, 3] = _shortest_turn(pose[:3, :3] @ floor.up) @ pose[:3, :3], floor.camera_height
        return pose


def _direction(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _shortest_turn(up: np.ndarray) -> np.ndarray:
    """That takes `up` to z."""
    axis = np.cross(up, Z)
    sine = float(np.linalg.norm(axis))
    return Rotation.from_rotvec((axis / sine if sine > 1e-9 else np.eye(3)[0]) * np.arctan2(sine, up[2])).as_matrix()


def find_level(keyframes: list[Keyframe], floor_labels: list[int]) -> Level:
    if known := [(each.pose, each.view.floor) for each in keyframes if each.view.floor]:
        up = _direction(np.mean([pose[:3, :3] @ floor.up for pose, floor in known], axis=0))
        return Level.of(up, float(np.median([pose[:3, 3] @ up - floor.camera_height for pose, floor in known])))
    some = keyframes[:: 1 + len(keyframes) // MOST_VIEWS]
    points = np.concatenate([rigid.apply(each.pose, each.scaled_view.points[SAMPLED]).reshape(-1, 3) for each in some])
    normals = np.concatenate([(each.view.normals[SAMPLED] @ each.pose[:3, :3].T).reshape(-1, 3) for each in some])
    has_normal = np.isfinite(normals[:, 0])
    is_floor = has_normal & np.isin(np.concatenate([each.view.labels[SAMPLED].ravel() for each in some]), floor_labels)
    sees_floor = is_floor.sum() >= LEAST_FLOOR_POINTS
    start = (
        np.median(normals[is_floor], axis=0) if sees_floor else -np.mean([each.pose[:3, 1] for each in some], axis=0)
    )
    up = fit_up(normals[has_normal], _direction(start))
    is_floor &= normals @ up > FLOOR_COSINE
    return _fit_floor(points[is_floor], up) if is_floor.sum() >= LEAST_FLOOR_POINTS else Level.of(up, None)


def _fit_floor(points: np.ndarray, up: np.ndarray) -> Level:
    turn = _shortest_turn(up)
    levelled = points @ turn.T
    terms = np.column_stack([levelled[:, :2] - levelled[:, :2].mean(0), np.ones(len(points))])
    plane = np.array([0, 0, np.median(levelled[:, 2])])
    for _ in range(5):
        weights = 1 / (1 + np.square((levelled[:, 2] - terms @ plane) / FLOOR_SPREAD_M)) ** 2
        weighted = terms.T * weights / weights.sum()
        plane = np.linalg.solve(weighted @ terms + np.diag([1, 1, 0]) * NORMALS_WORTH_M**2, weighted @ levelled[:, 2])
    up = _direction(np.array([-plane[0], -plane[1], 1]) @ turn)
    return Level.of(up, float(np.median(points @ up)))

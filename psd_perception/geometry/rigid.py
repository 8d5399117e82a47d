"""Rigid transforms as 4x4 matrices. `a_from_b` takes points from frame b to frame a."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from psd_perception.errors import PsdError


def from_pose(values: Sequence[float] | np.ndarray) -> np.ndarray:
    """From x, y, z, qx, qy, qz, qw."""
    if not np.isfinite(values).all() or not np.any(values[3:]):
        raise PsdError(f"{list(values)} is not a position and a rotation")
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
    return transform


def to_pose(transform: np.ndarray) -> list[float]:
    return [*transform[:3, 3].tolist(), *Rotation.from_matrix(transform[:3, :3]).as_quat().tolist()]


def pose_of(message: Any) -> list[float]:
    """The seven numbers of a geometry_msgs/Transform."""
    position, turn = message.translation, message.rotation
    return [position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w]


def apply_increment(transform: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The transform, followed by a small one. The step's first six numbers are a shift and a rotation vector."""
    change = np.eye(4)
    change[:3, 3], change[:3, :3] = step[:3], cv2.Rodrigues(step[3:6])[0]
    return change @ transform


def apply(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ transform[:3, :3].T.astype(points.dtype) + transform[:3, 3].astype(points.dtype)

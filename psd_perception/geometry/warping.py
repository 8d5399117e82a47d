"""Moves points into another camera."""

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera

NEAR_PLANE_M = 0.01


def land(
    points: np.ndarray, target: Camera, target_from_source: np.ndarray, near_plane: float = NEAR_PLANE_M
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For an image of points: which the target sees, their flat pixel index there, and their depth there."""
    moved = cv2.transform(points, target_from_source[:3]).reshape(-1, 3)
    (ahead,) = np.nonzero(moved[:, 2] > near_plane)
    if not len(ahead):
        return ahead, ahead, np.empty(0, np.float32)
    moved = moved[ahead]
    columns, rows = np.rint(target.project(moved[:, :2] / moved[:, 2:])).T
    inside = (columns >= 0) & (columns < target.width) & (rows >= 0) & (rows < target.height)
    return ahead[inside], rows[inside].astype(int) * target.width + columns[inside].astype(int), moved[inside, 2]


def z_buffer(
    points: np.ndarray, target: Camera, target_from_source: np.ndarray, near_plane: float = NEAR_PLANE_M
) -> np.ndarray:
    """The depth image that the target would take of an image of points: the nearest in each pixel, or NaN."""
    _, pixels, depths = land(points, target, target_from_source, near_plane)
    nearest = np.full(target.height * target.width, np.inf, np.float32)
    np.minimum.at(nearest, pixels, depths)
    return np.where(nearest < np.inf, nearest, np.float32(np.nan)).reshape(target.height, target.width)

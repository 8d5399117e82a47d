"""The pose of one view, from the rays on which it sees known points."""

import cv2
import numpy as np

from psd_perception.geometry import rigid

NEAREST_M = 0.05
MOST_ROUNDS = 8
DAMPING = 1.0
LARGEST_MISS = 3  # of the median point, in deviations of the noise


def locate(guess: np.ndarray, points: np.ndarray, rays: np.ndarray, noise: float) -> np.ndarray | None:
    """camera_from_world for N x 3 points and their N x 2 rays (x/z, y/z), whose standard deviation is `noise`.

    Some points may have moved or been mistaken. None if most of them are not where any one pose puts them.
    """
    pose, points, rays = guess, np.ascontiguousarray(points.T, float), np.ascontiguousarray(rays.T, float)
    zeros, middle = np.zeros(points.shape[1]), points.shape[1] // 2
    for _ in range(MOST_ROUNDS):
        local = pose[:3, :3] @ points + pose[:3, 3:]
        inverse = 1 / np.maximum(local[2], NEAREST_M)
        x, y = seen = local[:2] * inverse
        errors = rays - seen
        squares = np.square(errors).sum(0)
        typical = np.partition(squares, middle)[middle]
        # Geman-McClure weights. They are wide while the pose is far off, and narrow as it closes in.
        width = 4 * max(typical, noise**2)
        weights = width / noise / (width + squares)
        by_step = np.array(
            [[inverse, zeros], [zeros, inverse], -seen * inverse, [-x * y, -1 - y * y], [1 + x * x, x * y], [-y, x]]
        )
        by_step = (by_step * weights).reshape(6, -1)
        curvature = cv2.mulTransposed(by_step, False) + DAMPING * np.eye(6)
        step = cv2.solve(curvature, by_step @ (errors * weights).reshape(-1, 1), flags=cv2.DECOMP_CHOLESKY)[1].ravel()
        pose = rigid.apply_increment(pose, step)
        if np.abs(step).max() < noise:
            break
    return pose if typical < (LARGEST_MISS * noise) ** 2 else None

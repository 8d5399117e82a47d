"""Bends a network's depth to pass through measured points, and keeps its edges.

The error of the log depth is taken for a Gaussian process over the image and the depth. So a measurement corrects its
own surface, and leaves alone what is in front of that or behind it.
"""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import land

# Parts of the error: its size, and its reach across the image (as a share of the width) and in log depth.
ERROR_PARTS = ((0.05, 0.35, 0.4), (0.035, 0.08, 0.1))
MEASUREMENT_ERROR, OUTLIER = 0.025, 0.05
MOST_POINTS = 500
GRID_STEP = 3  # pixels


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    across, deep = (cdist(first[:, axes], second[:, axes], "sqeuclidean") for axes in ([0, 1], [2]))
    parts = (size**2 * np.exp(-(across / reach**2 + deep / depth**2) / 2) for size, reach, depth in ERROR_PARTS)
    return sum(parts, np.zeros_like(across))


def compare(depth: np.ndarray, camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For those of the N x 3 points that the depth image covers: their flat pixel index, and predicted over true."""
    _, pixels, measured = land(points[None], camera, np.eye(4))
    ratios = depth.ravel()[pixels] / measured
    return pixels[ratios > 0], ratios[ratios > 0]


def corrected(depth: np.ndarray, camera: Camera, points: np.ndarray) -> np.ndarray:
    pixels, ratios = compare(depth, camera, points)
    kept = np.linspace(0, len(pixels) - 1, min(len(pixels), MOST_POINTS)).astype(int)
    log_depth, errors = np.log(depth), -np.log(ratios[kept])
    places = np.dstack([camera.pixels() / camera.width, np.where(depth > 0, log_depth, np.nanmedian(log_depth))])
    measured_at, typical = places.reshape(-1, 3)[pixels[kept]], np.median(errors)
    covariance, noise = _covariance(measured_at, measured_at), np.full(len(kept), MEASUREMENT_ERROR**2)
    for _ in range(3):
        inverse = np.linalg.inv(covariance + np.diag(noise))
        weights = inverse @ (errors - typical)
        # A point that the others do not predict is a wrong match, or lies on an edge, and gets less say.
        noise = MEASUREMENT_ERROR**2 * (1 + np.square(weights / np.diag(inverse) / OUTLIER)) ** 2
    grid = cv2.resize(places, None, fx=1 / GRID_STEP, fy=1 / GRID_STEP, interpolation=cv2.INTER_NEAREST_EXACT)
    field = (_covariance(grid.reshape(-1, 3), measured_at) @ weights).reshape(grid.shape[:2]) + typical
    return depth * np.exp(cv2.resize(field, depth.shape[::-1])).astype(np.float32)

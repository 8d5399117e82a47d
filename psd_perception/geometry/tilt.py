"""The camera's tilt and a room's heading, from the way that most surfaces and edges are level or upright."""

import math

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera

# For normals and for lines, in each round of the fit. Lines join in once it is near.
TOLERANCES_DEG = ((20, 0), (14, 0), (10, 0), (7, 0), (7, 6), (7, 4), (7, 3), (7, 2), (7, 2), (7, 2))
LINE_WEIGHT = 3.0  # of a line one radian long, against all the normals
SHORTEST_LINE_PIXELS = 12
INERTIA = 0.002  # holds what the surfaces leave open, such as the roll before a bare wall


def up_from_angles(pitch: float, roll: float) -> np.ndarray:
    """In the optical frame. Pitch is positive looking down, and roll clockwise as the camera sees it."""
    return -np.array([math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch), math.sin(pitch)])


def angles_from_up(up: np.ndarray) -> tuple[float, float]:
    return math.atan2(-up[2], math.hypot(up[0], up[1])), math.atan2(-up[0], -up[1])


def camera_from_level(up: np.ndarray) -> np.ndarray:
    """The level frame has its origin in the camera, z up, and x where the camera is heading."""
    # A camera that looks straight down is heading for the top of its image.
    ahead = np.array([0.0, 0, 1]) if abs(up[2]) < 0.999 else np.array([0, np.sign(up[2]), 0])
    ahead = ahead - up * (ahead @ up)
    ahead /= np.linalg.norm(ahead)
    transform = np.eye(4)
    transform[:3, :3] = np.column_stack([ahead, np.cross(up, ahead), up])
    return transform


def line_planes(image: np.ndarray, camera: Camera, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each straight edge: the normal of the plane that holds it and the camera, and its length as an angle.

    `usable` may have fewer pixels than the image.
    """
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
    ends = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2).astype(float)
    lengths, places = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1), ends.mean(1) * len(usable) / len(image)
    # The rim of a picture is straight too.
    inner = cv2.erode(usable.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
    columns, rows = places.astype(int).clip(0, np.array(usable.shape[::-1]) - 1).T
    kept = (lengths > SHORTEST_LINE_PIXELS) & (inner[rows, columns] > 0)
    rays = np.dstack([camera.unproject(ends[kept]), np.ones((kept.sum(), 2))])
    planes = np.cross(rays[:, 0], rays[:, 1])
    return planes / np.linalg.norm(planes, axis=1, keepdims=True), lengths[kept] / camera.fx


def fit_up(normals: np.ndarray, start: np.ndarray, lines: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
    """The direction near `start` that the most of these N x 3 normals lie along or across, and the most lines along.

    The normals tell roughly where it is, and the lines exactly.
    """
    up, (planes, lengths) = start, lines or (np.empty((0, 3)), np.empty(0))
    for tolerance, line_tolerance in np.radians(TOLERANCES_DEG):
        along = np.square(normals @ up)
        weights = np.exp(-along / (2 * tolerance**2)) - np.exp((along - 1) / (2 * tolerance**2))
        cost = (normals.T * weights) @ normals / max(len(normals), 1) - INERTIA * np.outer(start, start)
        if line_tolerance:
            cost += (planes.T * LINE_WEIGHT * lengths * np.exp(-np.square(planes @ up / line_tolerance) / 2)) @ planes
        best = np.linalg.eigh(cost)[1][:, 0]
        up = best if best @ up > 0 else -best
    return up


def heading_votes(normals: np.ndarray) -> np.ndarray:
    """For level normals, complex numbers that agree for surfaces at right angles. A quarter of their angle is a yaw."""
    return (normals[:, 0] + 1j * normals[:, 1]) ** 4

"""Where a robot's camera might stand in a sample's room: low down, or close to something."""

from typing import NamedTuple

import cv2
import numpy as np

from psd_perception.datasets.reprojection import render
from psd_perception.datasets.sample import Sample
from psd_perception.geometry.camera import Camera

LEAST_KNOWN_SHARE = 0.4
ATTEMPTS = 3


class Pose(NamedTuple):
    """In the sample's optical frame."""

    rotation: np.ndarray
    position: np.ndarray


def rotation(pitch: float, yaw: float, roll: float) -> np.ndarray:
    return np.asarray(cv2.Rodrigues(np.array([pitch, yaw, 0.0]))[0] @ cv2.Rodrigues(np.array([0.0, 0, roll]))[0])


def low_pose(sample: Sample, height: float, rng: np.random.Generator) -> Pose | None:
    """A nearly level camera at that height, moved forward to where the floor was seen."""
    if sample.up is None or sample.camera_height is None:
        return None
    forward = np.array([0, 0, 1]) - sample.up * sample.up[2]
    forward /= np.linalg.norm(forward)
    level = np.column_stack([np.cross(forward, sample.up), -sample.up, forward])
    advance = rng.uniform(0.25, 0.6) * np.nanmedian(sample.depth[::8, ::8])
    position = forward * advance - sample.up * (sample.camera_height - height)
    return Pose(level @ rotation(rng.normal(-0.03, 0.1), rng.normal(0, 0.1), 0), position)


def close_pose(sample: Sample, distance: float, rng: np.random.Generator) -> Pose | None:
    """A camera at that distance from one of the nearer surfaces, looking at it."""
    pixels = (rng.uniform(0.2, 0.85, (6, 2)) * sample.depth.shape[::-1]).astype(int)
    depths = sample.depth[pixels[:, 1], pixels[:, 0]]
    if np.isnan(depths).all():
        return None
    nearest = np.nanargmin(depths)
    ray = np.append(sample.truth_camera.unproject(pixels[nearest].astype(float)), 1)
    advance = max(depths[nearest] - distance, 0)
    return Pose(rotation(-np.arctan(ray[1]) * 0.7, np.arctan(ray[0]) * 0.7, 0), ray * advance)


def moved_view(
    sample: Sample, camera: Camera, low: bool, metres: float, roll: float, stride: int, rng: np.random.Generator
) -> Sample | None:
    """A view from that height if `low`, or else from that distance. None if too little of it was ever seen."""
    for _ in range(ATTEMPTS):
        if pose := (low_pose if low else close_pose)(sample, metres, rng):
            view = render(sample, camera, pose.rotation @ rotation(0, 0, roll), pose.position, stride)
            if np.isfinite(view.depth).mean() > LEAST_KNOWN_SHARE:
                return view
    return None

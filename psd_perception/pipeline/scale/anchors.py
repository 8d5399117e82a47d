"""Measures the depth's error against what the robot knows: the floor, or true ranges."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.warping import z_buffer
from psd_perception.pipeline.estimate import Estimate

# The network is never this far out. A surface that says so is not the floor, but something on it.
LARGEST_FLOOR_CORRECTION = math.log(1.55)
# The other way no table can mislead, and from a low camera the network does read the floor much too far.
LARGEST_SHRINKING = math.log(2.3)
# Shares of the image that are floor, not counting a margin along its edge. Small patches are often
# table tops or seats, so the less floor there is, the less it may correct.
LEAST_FLOOR_SHARE, AMPLE_FLOOR_SHARE = 0.01, 0.08
FLOOR_MARGIN = np.ones((9, 9), np.uint8)
LEAST_UPNESS = 0.9
LEAST_DEPRESSION = 0.05  # nearer the horizon, a small error in pitch swamps the measurement
LEAST_RANGES = 8
LARGEST_RANGE_CORRECTION = math.log(3)
AGREEMENT = 0.25  # as a log ratio; a measurement farther than this from the rest is of something else

# Of a small error in one part of the image, about this share holds only there.
LOCAL_SHARE, SMALL_ERROR = 0.3, 0.1
LOCAL_CELL, LOCAL_REACH_CELLS, LOCAL_DAMPING = 8, 2.0, 0.25


@dataclass(frozen=True)
class Anchor:
    """Both corrections are added to the log of the depth."""

    log_scale: float
    local: np.ndarray  # smooth, and fading to zero away from the measurements
    source: str
    weight: float  # up to 1: its say in a sequence

    @classmethod
    def from_errors(cls, errors: np.ndarray, source: str, weight: float = 1.0) -> "Anchor":
        """`errors` is an image of log(true / predicted depth), with NaN where nothing was measured."""
        typical = float(np.nanmedian(errors))
        log_scale = typical - LOCAL_SHARE * SMALL_ERROR * math.tanh(typical / SMALL_ERROR)
        agrees = np.abs(errors - typical) < AGREEMENT
        weighted = np.dstack([np.where(agrees, errors - log_scale, 0), agrees]).astype(np.float32)
        cells = cv2.resize(weighted, None, fx=1 / LOCAL_CELL, fy=1 / LOCAL_CELL, interpolation=cv2.INTER_AREA)
        total, density = cv2.split(cv2.GaussianBlur(cells, (0, 0), LOCAL_REACH_CELLS))
        local = total / (density + LOCAL_DAMPING * density.max() + 1e-9)
        return cls(log_scale, cv2.resize(local, errors.shape[::-1]), source, weight)


def floor_anchor(estimate: Estimate, floor: Floor) -> Anchor | None:
    """How far the predicted floor is from where it must be. None unless the floor is clearly in view."""
    below_camera, visible = floor.camera_height - floor.heights(estimate.points), estimate.visible
    # A model without normals gives NaN, and then the labels decide alone.
    is_floor = estimate.labelled_floor & visible & ~(estimate.upness(floor.up) < LEAST_UPNESS)
    is_floor &= below_camera > LEAST_DEPRESSION * estimate.depth
    share = cv2.countNonZero(cv2.erode(is_floor.view(np.uint8), FLOOR_MARGIN)) / visible.sum()
    if share < LEAST_FLOOR_SHARE:
        return None
    weight = min(1.0, share / AMPLE_FLOOR_SHARE)
    drop = np.median(below_camera[is_floor])
    # A table top that is labelled as floor gives itself away by the things below it.
    below_it = (below_camera > 1.25 * drop) & visible & ~estimate.flying
    plausible = -LARGEST_SHRINKING < math.log(floor.camera_height / drop) / weight < LARGEST_FLOOR_CORRECTION
    if not plausible or below_it.sum() > 0.25 * is_floor.sum():
        return None
    return Anchor.from_errors(np.log(floor.camera_height / np.where(is_floor, below_camera, np.nan)), "floor", weight)


def range_anchor(estimate: Estimate, true_points: np.ndarray) -> Anchor | None:
    """From measured points in the optical frame, of which the camera may see only some."""
    points = true_points[np.isfinite(true_points).all(1)].astype(np.float32)
    if not len(points):
        return None
    errors = np.log(z_buffer(points[None], estimate.camera, np.eye(4)) / estimate.depth)
    errors[~estimate.visible | estimate.flying | (np.abs(errors) > LARGEST_RANGE_CORRECTION)] = np.nan
    ordered = np.sort(errors[np.isfinite(errors)])
    if len(ordered) < LEAST_RANGES:
        return None
    # Points that are hidden from the camera all read too far, and would drag a median. The half
    # that lies closest together is the visible one.
    half = len(ordered) // 2
    start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
    errors[np.abs(errors - ordered[start + half // 2]) > AGREEMENT] = np.nan
    return Anchor.from_errors(errors, "ranges") if np.isfinite(errors).sum() > half else None

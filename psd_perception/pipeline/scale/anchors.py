"""Measures the depth's error against what the robot knows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry.warping import z_buffer
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scale.filter import Measurement

LEAST_RANGES = 8
RANGE_ERROR = 0.03  # of the whole picture's scale, from ranges in one part of it
AGREEMENT = 0.25  # as a log ratio; a measurement farther than this from the rest is of something else

ERROR_LEFT = 0.8  # of the expected error, once the scale is known: that of the shape

# Of a small error in one part of the image, about this share holds only there.
LOCAL_SHARE, SMALL_ERROR = 0.3, 0.1
LOCAL_CELL, LOCAL_REACH_CELLS, LOCAL_DAMPING = 8, 2.0, 0.25


def beyond_the_view(log_error: float) -> float:
    """The part of an error, measured in one part of the image, that holds for the rest of it too."""
    return log_error - LOCAL_SHARE * SMALL_ERROR * math.tanh(log_error / SMALL_ERROR)


@dataclass(frozen=True)
class Anchor(Measurement):
    """A measurement that also corrects the log of the depth near where it was made."""

    local: np.ndarray  # smooth, and fading to zero away from the measurements
    error_left: np.ndarray | float = 1.0  # the share of the network's expected error that remains

    @classmethod
    def from_errors(cls, errors: np.ndarray, source: str, error: float) -> "Anchor":
        """`errors` is an image of log(true / predicted depth), with NaN where nothing was measured."""
        typical = float(np.nanmedian(errors))
        log_scale = beyond_the_view(typical)
        agrees = np.abs(errors - typical) < AGREEMENT
        weighted = np.dstack([np.where(agrees, errors - log_scale, 0), agrees]).astype(np.float32)
        cells = cv2.resize(weighted, None, fx=1 / LOCAL_CELL, fy=1 / LOCAL_CELL, interpolation=cv2.INTER_AREA)
        total, density = cv2.split(cv2.GaussianBlur(cells, (0, 0), LOCAL_REACH_CELLS))
        local = total / (density + LOCAL_DAMPING * density.max() + 1e-9)
        return cls(source, log_scale, error, cv2.resize(local, errors.shape[::-1]), ERROR_LEFT)


def range_anchor(estimate: Estimate, true_points: np.ndarray) -> Anchor | None:
    """From measured points in the optical frame, of which the camera may see only some."""
    points = true_points[np.isfinite(true_points).all(1)].astype(np.float32)
    if not len(points):
        return None
    errors = np.log(z_buffer(points[None], estimate.camera, np.eye(4)) / estimate.depth)
    errors[~estimate.visible | estimate.flying] = np.nan
    ordered = np.sort(errors[np.isfinite(errors)])
    if len(ordered) < LEAST_RANGES:
        return None
    # Points that are hidden from the camera all read too far, and would drag a median. The half
    # that lies closest together is the visible one.
    half = len(ordered) // 2
    start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
    errors[np.abs(errors - ordered[start + half // 2]) > AGREEMENT] = np.nan
    return Anchor.from_errors(errors, "ranges", RANGE_ERROR) if np.isfinite(errors).sum() > half else None

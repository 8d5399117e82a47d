"""Corrects the depth's shape from the parallax between this view and an earlier one.

The earlier picture is warped by the network's depth, which takes out most of the zoom and slant between the two. What
optical flow is left along each pixel's epipolar line is the depth's error there.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scale.filter import Measurement

COLUMNS = 24  # the correction is smooth, and is worked out on a grid this wide
# A measurement speaks for what is near it in the picture, as a share of its width, and in log depth.
REACH, DEPTH_REACH = 0.12, 0.2
WIDE_REACH = 3.0  # where there is none, those from so many times farther stand in
FLOW_ERROR, GREY_NOISE = 0.4, 2.0  # in pixels, and in grey levels
MISMATCH = 10.0  # in grey levels
BEST_ERROR = 0.12  # a pixel with this error has half the say that any can have
LARGEST_ERROR = 0.42  # one that differs by much more is on a thing that moves, or in a reflection
DAMPING, WIDE_DAMPING = 0.3, 3.0  # so many cells have as much say as the network
WINDOW = (5, 5)
SHAPE_ERROR = 0.2  # when the scale is this unsure, half of the shape's correction is made
DISTANCE_ERROR, POSITION_ERROR_M = 0.035, 0.01  # of the odometry: as a share, and from late stamps
# How much of a disagreement is the scale's error: on the turn, and between the flow and the landmarks.
TURN_DOUBT, FLOW_DOUBT = 1.2, 0.4
SHAPE_TURN_DOUBT = 0.4  # less, because a wrong shape is itself a cause of disagreement on the turn
AMPLE = 0.1  # the mean weight of the pixels that doubles the scale's variance

_pixels = lru_cache(maxsize=4)(Camera.pixels)


@dataclass(frozen=True)
class Pair:
    """Two grey pictures of the estimate's size."""

    current: np.ndarray
    earlier: np.ndarray
    earlier_from_current: np.ndarray  # 4 x 4, at about the estimate's scale
    distance: float  # between the two, by the odometry
    baseline: float  # the same, as a share of the scene's depth
    turn_error: float  # how far the pictures and the odometry differ on the turn, in radians

    @property
    def log_scale(self) -> float:
        return math.log(self.distance / np.linalg.norm(self.earlier_from_current[:3, 3]))


class Parallax:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(0)
        self._flow.setVariationalRefinementIterations(0)

    def measure(self, estimate: Estimate, pairs: list[Pair], moving: np.ndarray) -> tuple[Measurement, np.ndarray]:
        """The scale, and what to add to the log depth besides. `moving` pixels have no say."""
        height, width = estimate.depth.shape
        size, log_depth = (COLUMNS, max(1, round(COLUMNS * height / width))), np.log(estimate.depth)
        sums = np.zeros((size[0] * size[1], 3), np.float32)
        for pair in pairs:
            errors, weights = self._errors(estimate, pair)
            weights[moving] = 0
            stacked = cv2.merge([weights * (errors + np.float32(pair.log_scale)), weights * log_depth, weights])
            sums += cv2.resize(stacked, size, interpolation=cv2.INTER_AREA).reshape(-1, 3)
        weighted, measured_at, weights = sums.T
        depths = cv2.resize(log_depth, size, interpolation=cv2.INTER_AREA).reshape(-1, 1)
        apart = _cell_distances(size) + np.square((depths - measured_at / (weights + 1e-9)) / np.float32(DEPTH_REACH))
        field = weighted.sum() / (weights.sum() + np.float32(1e-9))
        for reach, damping in ((WIDE_REACH, WIDE_DAMPING), (1, DAMPING)):
            kernel = np.exp(apart * np.float32(-0.5 / reach**2))
            field = (kernel @ weighted + damping * field) / (kernel @ weights + damping)
        log_scale, best = float(np.median(field)), max(pairs, key=lambda pair: pair.baseline)
        doubt = math.hypot(DISTANCE_ERROR, POSITION_ERROR_M / best.distance, FLOW_DOUBT * (log_scale - best.log_scale))
        scarcity = math.sqrt(1 + AMPLE / (weights.mean() + 1e-9))
        error, shape_error = (
            scarcity * math.hypot(doubt, share * best.turn_error / best.baseline)
            for share in (TURN_DOUBT, SHAPE_TURN_DOUBT)
        )
        local = (field - log_scale) / (1 + (shape_error / SHAPE_ERROR) ** 2)
        return Measurement("odometry", log_scale, error), cv2.resize(local.reshape(size[::-1]), (width, height))

    def _errors(self, estimate: Estimate, pair: Pair) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's log of the true depth over the estimate's, and its weight from 0 to 1."""
        camera, shift = estimate.camera, estimate.camera.matrix @ pair.earlier_from_current[:3, 3]
        x, y, z = cv2.split(cv2.transform(estimate.points, camera.matrix @ pair.earlier_from_current[:3]))
        inverse = 1 / np.maximum(z, 1e-3)
        places = cv2.merge([x * inverse, y * inverse])
        seen = cv2.remap(estimate.visible.view(np.uint8), places, None, cv2.INTER_NEAREST).view(bool) & estimate.visible
        warped = np.where(seen, cv2.remap(pair.earlier, places, None, cv2.INTER_LINEAR), pair.current)
        landed = _pixels(camera) + self._flow.calc(pair.current, warped, None)
        found = cv2.remap(warped, landed, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        difference = cv2.subtract(found, pair.current, dtype=cv2.CV_32F)
        mismatch = cv2.blur(np.abs(difference - cv2.blur(difference, (15, 15))), WINDOW)
        matches = cv2.remap(places, landed, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        moved_x, moved_y = cv2.split(matches - places)
        # How the place in the earlier picture moves as the inverse depth grows by its own size.
        along_x, along_y = ((np.float32(shift[k]) - places[..., k] * np.float32(shift[2])) * inverse for k in (0, 1))
        square = along_x * along_x + along_y * along_y + np.float32(1e-6)
        # Only contrast across the epipolar line tells anything.
        grey_x, grey_y = (cv2.Sobel(pair.current, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        contrast = grey_x * along_x + grey_y * along_y
        information = cv2.blur(contrast * contrast, WINDOW) + np.float32(1e-6)
        growth = cv2.blur(contrast * (grey_x * moved_x + grey_y * moved_y), WINDOW) / information
        errors = -np.log(np.maximum(1 + growth, 0.1))
        variances = FLOW_ERROR**2 / square + GREY_NOISE**2 / information
        usable = cv2.erode((seen & ~estimate.flying).view(np.uint8), np.ones((3, 3), np.uint8))
        doubt = 1 + np.square(np.square(errors / LARGEST_ERROR)) + np.square(np.square(mismatch / MISMATCH))
        return errors, usable / doubt / (1 + variances / BEST_ERROR**2)


@lru_cache(maxsize=8)
def _cell_distances(size: tuple[int, int]) -> np.ndarray:
    """Between each two cells, squared, in REACHes."""
    cells = np.indices(size[::-1], np.float32).reshape(2, -1) / np.float32(REACH * COLUMNS)
    return np.square(cells[:, :, None] - cells[:, None]).sum(0)

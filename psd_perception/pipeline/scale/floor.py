"""Measures the depth's error against level surfaces whose height is known: the floor, or failing that a worktop.

A surface that the network puts `drop` below the camera, and that is truly `height` above the floor, says that the depth
must be multiplied by (camera height - height) / drop. Nothing limits that factor. A surface is only refused when it
is likelier to be something else.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.median import median
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scale.anchors import AGREEMENT, ERROR_LEFT, Anchor, beyond_the_view
from psd_perception.pipeline.scale.filter import error_for_gain
from psd_perception.pipeline.sightlines import Sightlines

# The usual heights of worktops in metres, and the share of each class's surfaces that have them.
WORKTOPS = {"table": {0.74: 0.6, 0.45: 0.25}, "desk": {0.74: 0.8}, "counter": {0.9: 0.7, 0.74: 0.1}}
ANY_FURNITURE = {0.45: 0.3, 0.6: 0.1, 0.74: 0.45, 0.9: 0.15}
UNUSUAL_HEIGHT = 0.04  # the odds that it has another height, and is just where the network puts it
AMPLE_WORKTOP_SHARE = 0.12  # of the image. A smaller one is often something else
MISLABELLED = 0.03  # the odds that a wide surface labelled floor is furniture, and how much likelier it is...
OVERLOOKING = 20  # ...if much lies below it
PITCH_ERROR = math.radians(0.7)  # of a mounting, or of a robot that rocks
SHAPE_ERROR = 0.05  # of the network's log depth along one surface
FLOOR_ERROR, WORKTOP_ERROR = 0.04, 0.06  # of the scale, from an ample one
FAR_ERROR = 0.15  # of the far floor, against the near
ERROR_LEFT_AT_FOOT, ERROR_LEFT_ON_FLOOR = 0.5, 0.15  # shares of the expected error
SHARED_ERROR = 1.5  # times the floor's median expected error: up to this much may be the scale's
LOWER_FLOOR = 0.2  # in log depth
BEYOND_SHARE = 0.7  # of a level's pixels
LEAST_SCALE_ERROR = 0.15  # however sure the network is
AMPLE_SHARE, SCANT_SHARE = 0.05, 0.005  # of the image: a surface that has its full say, and one as good as a guess
LEAST_UPNESS = 0.85
LEVEL_STEP = 0.02  # of the histogram of log drops
PLAN_CELL, PLAN_SIDE = 0.1, 91
PLAN_SMOOTHING = (
    (4.0, 0.3),
    (1.2, 0.5),
)  # in cells; and the pixels to a cell that have as much say as the level before
MARGIN = np.ones((3, 3), np.uint8)
LEVEL_KERNEL = cv2.getGaussianKernel(21, SHAPE_ERROR / LEVEL_STEP).ravel()


@dataclass(frozen=True)
class _Level:
    log_drop: float
    share: float  # of the image, with each pixel counted by how well it measures
    own_error: float  # what the network expects of itself there

    @property
    def scale_error(self) -> float:
        return max(self.own_error, LEAST_SCALE_ERROR)

    def prior(self, correction: float) -> float:
        """How likely the network is to need this correction, against none. Student's t: it is sometimes far out."""
        return (1 + (correction / self.scale_error) ** 2 / 3) ** -2

    def correction(self, true_drop: float) -> float:
        return math.log(true_drop) - self.log_drop

    def as_furniture(self, heights: dict[float, float], camera_height: float) -> dict[float, float]:
        """For each true drop that it could have, how likely that is."""
        drops = {camera_height - height: share for height, share in heights.items()}
        return {drop: share * self.prior(self.correction(drop)) for drop, share in drops.items() if drop > 0.03}

    def gain(self) -> float:
        """The share of its correction that is made, when it is weighed against the network's own guess."""
        return 1 / (1 + (SCANT_SHARE / self.share) ** 2)


class LevelSurfaces:
    def __init__(self, estimate: Estimate, floor: Floor, spec: NetworkSpec) -> None:
        self._estimate, self._floor, self._spec = estimate, floor, spec
        self._sightlines, self._visible_count = (
            Sightlines.of(estimate.camera, floor),
            np.count_nonzero(estimate.visible),
        )
        descent = self._descents = np.maximum(self._sightlines.descents, 1e-6)
        self._log_drops = np.log(descent * estimate.depth)
        # Towards the horizon, a small error in pitch swamps the measurement.
        self._weights = estimate.visible / (1 + np.square(PITCH_ERROR / SHAPE_ERROR / descent))
        # A model without normals gives NaN, and then the labels decide alone.
        self._level = ~(estimate.upness(floor.up) < LEAST_UPNESS) & (self._weights > 0.01)

    def floor_anchor(self) -> Anchor | None:
        """From the highest floor in view, since a robot at the top of a stair also sees the one below."""
        pixels, height = (
            self._inner(self._estimate.labelled_floor | self._estimate.labelled("floor mat", self._spec)),
            self._floor.camera_height,
        )
        levels = self._levels(pixels)
        for level in levels:
            if level is not levels[-1] and self._rises_without_a_step(level, pixels):
                continue
            correction, weight = level.correction(height), min(1.0, level.share / AMPLE_SHARE)
            lower = self._weights[(self._log_drops > level.log_drop + AGREEMENT) & ~self._estimate.flying].sum()
            overlooks = min(1.0, 4 * lower / self._visible_count / level.share)
            furniture = sum(level.as_furniture(ANY_FURNITURE, height).values())
            if level.prior(correction) > furniture * MISLABELLED / weight * OVERLOOKING**overlooks:
                log_scale, gain = beyond_the_view(correction), level.gain()
                local, support = self._by_place_on_floor(pixels, level, correction - log_scale)
                error_left = ERROR_LEFT + (ERROR_LEFT_AT_FOOT - ERROR_LEFT) * support
                error_left[pixels] = np.minimum(error_left[pixels], ERROR_LEFT_ON_FLOOR)
                # Doubt beyond the floor's usual is not about the scale, and stays.
                shared = np.minimum(SHARED_ERROR * level.own_error / self._estimate.depth_error, 1)
                error_left = np.sqrt(1 - gain * np.square(shared) * (1 - np.square(error_left)))
                return Anchor(
                    "floor", log_scale, math.hypot(FLOOR_ERROR, error_for_gain(gain)), gain * local, error_left
                )
        return None

    def worktop_anchor(self) -> Anchor | None:
        """From the largest table, desk or counter: the mean of what each of its usual heights says, by their odds."""
        seen = [
            (level, name)
            for name in WORKTOPS
            for level in self._levels(self._inner(self._estimate.labelled(name, self._spec)))
        ]
        if not seen:
            return None
        level, name = max(seen, key=lambda each: each[0].share)
        odds = level.as_furniture(WORKTOPS[name], self._floor.camera_height)
        if not (total := sum(odds.values())):
            return None
        gain = min(1.0, level.share / AMPLE_WORKTOP_SHARE) ** 2 * total / (total + UNUSUAL_HEIGHT)
        log_scale = sum(each * level.correction(drop) for drop, each in odds.items()) / total
        # It is only a guess, so it may bring things nearer, and never put them farther away.
        if gain * log_scale > -LEVEL_STEP:
            return None
        return Anchor(
            "worktop", log_scale, math.hypot(WORKTOP_ERROR, error_for_gain(gain)), np.zeros_like(self._log_drops)
        )

    def _rises_without_a_step(self, level: _Level, pixels: np.ndarray) -> bool:
        """Whether the level lies beyond a lower floor that runs on into it. Then the network has tilted one floor.

        A step down hides its riser from the camera, but a step up shows it, and that would part the two.
        """
        pieces = cv2.connectedComponents(pixels.view(np.uint8))[1][pixels]
        bearings, descents = self._sightlines.bearings[pixels], self._descents[pixels]
        strips = np.unique(pieces * 1000 + bearings, return_inverse=True)[1]  # of one piece, on one bearing
        below = self._log_drops[pixels] - level.log_drop
        own, lower = np.abs(below) < 2 * SHAPE_ERROR, below > 2 * SHAPE_ERROR
        nearest_lower = np.zeros(strips.max() + 1, descents.dtype)
        np.maximum.at(nearest_lower, strips[lower], descents[lower])
        return bool((descents < nearest_lower[strips])[own].sum() > BEYOND_SHARE * own.sum())

    def _inner(self, labelled: np.ndarray) -> np.ndarray:
        return cv2.erode((labelled & self._level).view(np.uint8), MARGIN).view(bool)

    def _levels(self, pixels: np.ndarray) -> list[_Level]:
        """The distinct heights that these pixels lie at, from the highest down."""
        drops, weights = self._log_drops[pixels], self._weights[pixels] / self._visible_count
        if weights.sum() < SCANT_SHARE / 3:
            return []
        bins = ((drops - drops.min()) / LEVEL_STEP).astype(int) + 1
        rim = len(LEVEL_KERNEL) // 2
        density = np.convolve(np.bincount(bins, weights, bins.max() + 2), LEVEL_KERNEL)[rim:-rim]
        middle = density[1:-1]
        peaks = np.flatnonzero((middle > density[:-2]) & (middle >= density[2:]) & (middle > 0.1 * density.max()))
        own_error, levels = median(self._estimate.depth_error[pixels]), []
        for peak in peaks:
            near = weights * (np.abs(bins - 1 - peak) * LEVEL_STEP < 2 * SHAPE_ERROR)
            levels.append(_Level(float(near @ drops / near.sum()), float(near.sum()), own_error))
        return levels

    def _by_place_on_floor(self, pixels: np.ndarray, level: _Level, usual: float) -> tuple[np.ndarray, np.ndarray]:
        """The floor's remaining error, for each pixel by the spot that it is above. So a thing's foot gives its range.

        Also how well that spot was measured, from 0 to 1. The floor plan's cells grow with their distance from the
        camera, as the pixels' footprints do.
        """
        sightlines, depth = self._sightlines, self._estimate.depth * math.exp(-level.log_drop)
        distance = sightlines.ranges * depth + np.float32(1e-6)
        stretch = depth * np.log1p(distance) / (distance * PLAN_CELL)
        places = [axis * stretch + PLAN_SIDE // 2 for axis in (sightlines.ahead, sightlines.left)]
        errors, descents = level.log_drop - self._log_drops[pixels], self._descents[pixels]
        # The far floor can read much too near. What reads too far may be a lower floor, which must stay lower.
        reach = np.where(errors > 0, AGREEMENT + PITCH_ERROR / descents, LOWER_FLOOR)
        weights = np.exp(-np.square(np.square(errors / reach)))
        corrections = errors / (1 + np.square(PITCH_ERROR / FAR_ERROR / descents)) + usual
        columns, rows = (np.rint(axis[pixels]).clip(0, PLAN_SIDE - 1) for axis in places)
        cells, field = (rows * PLAN_SIDE + columns).astype(int), np.float32(0)
        sums = [
            np.bincount(cells, each, PLAN_SIDE**2).astype(np.float32).reshape(PLAN_SIDE, PLAN_SIDE)
            for each in (weights * corrections, weights)
        ]
        # Where no floor is seen, the correction of a wider neighbourhood holds.
        for reach_cells, damping in PLAN_SMOOTHING:
            total, density = (cv2.GaussianBlur(each, (0, 0), reach_cells) for each in sums)
            field = (total + damping * field) / (density + damping)
        return cv2.split(cv2.remap(cv2.merge([field, density / (density + damping)]), *places, cv2.INTER_LINEAR))

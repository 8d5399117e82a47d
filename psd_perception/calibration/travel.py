"""Gives a reconstruction its scale. Of the odometry, only the distance travelled is trusted."""

import numpy as np

from psd_perception.calibration.reconstruction import Stretch

LEAST_BASELINE_M = 0.2
PAIR_GAPS = (4, 8, 12)  # in keyframes
LEAST_PAIRS = 6
NEAR, FAR = 10, 60  # in keyframes
LARGEST_SPREAD = 0.1  # of the measurements near a keyframe; more means slipping wheels or a broken reconstruction
JUMP = 0.2
DISTANCE_ERROR = 0.035  # of odometry that agrees with the images on the turn, as a share


def local_scales(
    count: int, places: np.ndarray, ratios: np.ndarray, least: int, reach: int = FAR, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each of a stretch's keyframes, the median of the ratios measured within reach, or NaN.

    A stretch's unit drifts, and it can jump in a turn on the spot. So the nearest ratios decide which others count.
    """
    scales = np.full(count, np.nan)
    for keyframe in range(count):
        away = np.abs(places - keyframe)
        near = ratios[away <= NEAR]
        if len(near) >= least and np.median(np.abs(near / np.median(near) - 1)) < LARGEST_SPREAD:
            counted = (away <= reach) & (np.abs(ratios / np.median(near) - 1) < JUMP)
            scales[keyframe] = _median(ratios[counted], None if weights is None else weights[counted])
    return scales


def _median(values: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None:
        return float(np.median(values))
    order = values.argsort()
    return float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])


def _pairs(stretch: Stretch, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second of each two of its views that the odometry puts well apart."""
    told = positions[stretch.keyframes]
    firsts = np.concatenate([np.arange(len(told) - gap) for gap in PAIR_GAPS])
    seconds = np.concatenate([np.arange(gap, len(told)) for gap in PAIR_GAPS])
    apart = np.linalg.norm(told[seconds] - told[firsts], axis=1) >= LEAST_BASELINE_M
    return firsts[apart], seconds[apart]


def metres_per_unit(
    stretch: Stretch, positions: np.ndarray, reach: int = FAR, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each of its keyframes, or NaN. `positions` has the odometry's for all of the recording's, or NaN."""
    firsts, seconds = _pairs(stretch, positions)
    paths = positions[stretch.keyframes], stretch.world_from_camera[:, :3, 3]
    metres, units = (np.linalg.norm(path[seconds] - path[firsts], axis=1) for path in paths)
    return local_scales(len(stretch.keyframes), (firsts + seconds) / 2, metres / units, LEAST_PAIRS, reach, weights)


def trust(stretch: Stretch, odometry: np.ndarray) -> np.ndarray:
    """Weights for `metres_per_unit`, from each keyframe's odom_from_camera.

    A turn and a sideways step move the picture alike. So where the odometry and the images disagree on the turn,
    one of them has the step wrong too, by about that angle times the scene's depth.
    """
    firsts, seconds = _pairs(stretch, odometry[:, :3, 3])
    told, seen = (
        np.linalg.inv(poses[firsts]) @ poses[seconds]
        for poses in (odometry[stretch.keyframes], stretch.world_from_camera)
    )
    cosines = (np.einsum("nij,nij->n", told[:, :3, :3], seen[:, :3, :3]) - 1) / 2
    depth = np.median(stretch.seen_points()[:, 2])
    errors = np.arccos(cosines.clip(-1, 1)) * depth / np.linalg.norm(seen[:, :3, 3], axis=1)
    return 1 / (DISTANCE_ERROR**2 + errors**2)

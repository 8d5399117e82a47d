"""Gives a reconstruction its scale. Of the odometry, only the distance travelled is trusted."""

import numpy as np

from psd_perception.calibration.reconstruction import Stretch

LEAST_BASELINE_M = 0.2
PAIR_GAPS = (4, 8, 12)  # in keyframes
LEAST_PAIRS = 6
NEAR, FAR = 10, 60  # in keyframes
LARGEST_SPREAD = 0.1  # of the measurements near a keyframe; more means slipping wheels or a broken reconstruction
JUMP = 0.2


def local_scales(count: int, places: np.ndarray, ratios: np.ndarray, least: int, reach: int = FAR) -> np.ndarray:
    """For each of a stretch's keyframes, the median of the ratios measured within reach, or NaN.

    A stretch's unit drifts, and it can jump in a turn on the spot. So the nearest ratios decide which others count.
    """
    scales = np.full(count, np.nan)
    for keyframe in range(count):
        near, far = (ratios[np.abs(places - keyframe) <= each] for each in (NEAR, reach))
        if len(near) >= least and np.median(np.abs(near / np.median(near) - 1)) < LARGEST_SPREAD:
            scales[keyframe] = np.median(far[np.abs(far / np.median(near) - 1) < JUMP])
    return scales


def measure_scale(stretch: Stretch, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places along the stretch, and the metres to its unit there.

    `positions` has the odometry's for all of the recording's keyframes, or NaN.
    """
    told, seen = positions[stretch.keyframes], stretch.world_from_camera[:, :3, 3]
    firsts = np.concatenate([np.arange(len(told) - gap) for gap in PAIR_GAPS])
    seconds = np.concatenate([np.arange(gap, len(told)) for gap in PAIR_GAPS])
    metres, units = (np.linalg.norm(path[seconds] - path[firsts], axis=1) for path in (told, seen))
    apart = metres >= LEAST_BASELINE_M
    return (firsts + seconds)[apart] / 2, metres[apart] / units[apart]


def metres_per_unit(stretch: Stretch, positions: np.ndarray, reach: int = FAR) -> np.ndarray:
    """For each of its keyframes, or NaN."""
    return local_scales(len(stretch.keyframes), *measure_scale(stretch, positions), LEAST_PAIRS, reach)


def doubt(stretch: Stretch, positions: np.ndarray) -> float:
    """By what share the odometry and the images typically disagree on a distance."""
    places, ratios = measure_scale(stretch, positions)
    shares = np.abs(ratios / metres_per_unit(stretch, positions)[places.astype(int)] - 1)
    return float(np.nanmedian(shares)) if np.isfinite(shares).any() else 0.0

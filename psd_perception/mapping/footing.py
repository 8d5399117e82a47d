"""Moves each thing to where it meets the floor.

With the camera's height and tilt known, the row of pixels at which the floor ends gives a distance that owes nothing to
the network's sense of size. What stands there, at a like bearing and depth, is scaled to that distance.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from psd_perception.geometry.floor import Floor
from psd_perception.mapping.view import View, confidence_of
from psd_perception.pipeline.estimate import unit_depth_points

ABOVE = 3  # the depth is read so many pixels above the floor's end, where it is no longer blurred with the floor's
TILT_ERROR, ROW_ERROR = 0.01, 0.5  # in radians, for a robot that rocks, and in pixels
LEAST_ERROR, NETWORK_ERROR = 0.03, 0.15  # as shares of the depth
LARGEST_CORRECTION = 0.4  # beyond it, the floor is only hidden by something that does not stand there
COLUMNS, LOG_DEPTH = 8, 0.15  # how far a foot's correction reaches
LEAST_ERROR_LEFT = 0.3
NETWORK_WEIGHT = 2.5  # of the depth as it is. A line of feet that are no better than the network weighs about as much


def _floor_ranges(view: View, floor: Floor) -> np.ndarray:
    """The depth at which each pixel's ray meets the floor. Above the horizon it is huge."""
    return floor.camera_height / np.maximum(-unit_depth_points(view.camera) @ floor.up, 1e-6)


def floor_range_error(depth: np.ndarray, camera_height: float, focal: float) -> np.ndarray:
    """Of where a ray meets the floor, as a share of the depth."""
    return depth * (TILT_ERROR + ROW_ERROR / focal) / camera_height


def stand_on_floor(view: View, floor: Floor, is_floor: np.ndarray) -> View:
    above = ~is_floor & np.isfinite(view.depth)
    rows, columns = np.nonzero(above[: -ABOVE - 1] & above[ABOVE - 1 : -2] & is_floor[ABOVE:-1] & is_floor[ABOVE + 1 :])
    ranges, log_depth = _floor_ranges(view, floor), np.log(np.nan_to_num(view.depth, nan=1))
    feet = 2 / (1 / ranges[rows + ABOVE, columns] + 1 / ranges[rows + ABOVE - 1, columns])
    misfits = np.log(feet) - log_depth[rows, columns]
    rows, columns, feet, misfits = (
        each[np.abs(misfits) < LARGEST_CORRECTION] for each in (rows, columns, feet, misfits)
    )
    variances = np.square(floor_range_error(feet, floor.camera_height, view.camera.fy)) + LEAST_ERROR**2
    weights = NETWORK_ERROR**2 / variances / (1 + np.square(2 * misfits / LARGEST_CORRECTION)) / COLUMNS

    # A bilateral grid over column and depth, so that a foot does not move what is far behind it.
    places = np.array([view.camera.pixels()[..., 0] / COLUMNS, (log_depth - log_depth.min()) / LOG_DEPTH])
    sums = np.zeros((2, *np.ceil(places.max((1, 2))).astype(int) + 1))
    for total, values in zip(sums, (weights, weights * misfits), strict=True):
        np.add.at(total, tuple(np.rint(places[:, rows, columns]).astype(int)), values)
    weight, weighted = ndimage.gaussian_filter(sums, (0, 1, 1), mode="constant") * 2 * np.pi
    correction, left = (
        ndimage.map_coordinates(each / (NETWORK_WEIGHT + weight), places, np.float32, order=1)
        for each in (weighted, NETWORK_WEIGHT)
    )
    error = np.where(above, view.error * np.maximum(np.sqrt(left), LEAST_ERROR_LEFT), view.error)
    return replace(view, depth=view.depth * np.exp(correction * above), confidence=confidence_of(error))

"""How much a view counts against those before it."""

import numpy as np

LEAST_ERROR_M = 0.02  # the pose's and the cell's own, however good the depth is
REMEMBERED_VIEWS = 20
CHANGE_DECAY = 0.5  # of what is held, for each view that plainly contradicts it


def weight_of(error: np.ndarray) -> np.ndarray:
    """Of a measurement with this expected error in metres."""
    return 1 / (error * error + np.float32(LEAST_ERROR_M**2))


def accumulate(held: np.ndarray, weight: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of a new measurement in a running mean, and the mean's weight afterwards.

    Views from one place share their errors, so no number of poor ones may outweigh a good one. And the weight stops
    growing, so that what changes is learnt as quickly on the last day as on the first.
    """
    most, added = REMEMBERED_VIEWS * weight, count * weight
    return np.where(held > 2 * most, 0, added / (held + added)), np.maximum(held, np.minimum(held + added, most))

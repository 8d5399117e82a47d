"""The median, for the path of every frame."""

import numpy as np


def median(values: np.ndarray) -> float:
    """Of values that have no NaN. For a few thousand, NumPy's own spends most of its time on preparations."""
    ordered = np.sort(values, axis=None)
    return (float(ordered[(ordered.size - 1) // 2]) + float(ordered[ordered.size // 2])) / 2

"""Accuracy against ground truth, as the depth and segmentation literature defines it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

Figures = dict[str, float]
SCORED_DEPTH_M = (0.1, 10.0)
ANGLE_THRESHOLDS_DEG = (11.25, 22.5, 30)


def is_scored(true: np.ndarray) -> np.ndarray:
    return (true > SCORED_DEPTH_M[0]) & (true < SCORED_DEPTH_M[1])


def scored_pairs(predicted: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that have true depth. An unknown prediction there is a miss, and is never skipped."""
    valid = is_scored(true)
    return np.nan_to_num(predicted[valid]).clip(1e-3, SCORED_DEPTH_M[1]), true[valid]


def depth_errors(predicted: np.ndarray, true: np.ndarray) -> Figures:
    """Empty if nothing of the true depth is valid."""
    predicted, true = scored_pairs(predicted, true)
    if not len(true):
        return {}
    ratio = predicted / true
    log_ratio, factor = np.log(ratio), np.maximum(ratio, 1 / ratio)
    errors = {
        "rmse": np.sqrt(np.mean((predicted - true) ** 2)),
        "abs_rel": np.mean(np.abs(ratio - 1)),
        "rmse_log": np.sqrt(np.mean(log_ratio**2)),
        "log10": np.mean(np.abs(log_ratio)) / np.log(10),
        **{f"delta{power}": np.mean(factor < 1.25**power) for power in (1, 2, 3)},
        "scale": np.median(ratio),
    }
    return {name: float(value) for name, value in errors.items()}


def normal_errors(predicted: np.ndarray, true: np.ndarray) -> Figures:
    """Angles in degrees, and the percentage within each threshold, where the true normal is known."""
    cosines = np.einsum("...k,...k", predicted, true)[np.isfinite(true[..., 0])]
    if not len(cosines):
        return {}
    angles = np.degrees(np.arccos(np.nan_to_num(cosines).clip(-1, 1)))
    errors = {"mean": angles.mean(), "median": np.median(angles), "rms": np.sqrt(np.mean(angles**2))}
    errors |= {f"within_{limit:g}": 100 * np.mean(angles < limit) for limit in ANGLE_THRESHOLDS_DEG}
    return {f"normal_{name}": float(value) for name, value in errors.items()}


class Confusion:
    """Counts labels against the truth, in which 0 is unlabelled."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes, self._counts = classes, np.zeros((256, 256), np.int64)

    def add(self, predicted: np.ndarray, true: np.ndarray) -> None:
        self._counts += np.bincount((true.astype(np.intp) << 8 | predicted).ravel(), minlength=256**2).reshape(256, 256)

    def figures(self) -> tuple[Figures, Figures]:
        """The summary, and the IoU of each class that occurs, as percentages."""
        ids = np.flatnonzero(self._counts[1 : len(self._classes) + 1].sum(1)) + 1
        if not len(ids):
            return {}, {}
        hits, actual, claimed = self._counts[ids, ids], self._counts[ids].sum(1), self._counts[1:, ids].sum(0)
        ious = 100 * hits / (actual + claimed - hits)
        summary = {
            "miou": ious.mean(),
            "pixel_acc": 100 * hits.sum() / actual.sum(),
            "mean_acc": 100 * np.mean(hits / actual),
        }
        by_class = {self._classes[i - 1]: float(iou) for i, iou in zip(ids, ious, strict=True)}
        return {name: float(value) for name, value in summary.items()}, by_class


class Means:
    """Running means of named figures, each over the frames that had it."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._weights: dict[str, float] = defaultdict(float)

    def add(self, figures: Mapping[str, float], weight: float = 1) -> None:
        for name, value in figures.items() if weight else ():
            self._sums[name] += float(value) * weight
            self._weights[name] += weight

    def add_each(self, name: str, values: np.ndarray) -> None:
        if len(values):
            self.add({name: values.mean()}, len(values))

    def figures(self) -> Figures:
        return {name: total / self._weights[name] for name, total in self._sums.items()}

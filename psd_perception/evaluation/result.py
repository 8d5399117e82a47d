"""What an evaluation found, before it is written out."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from psd_perception.evaluation.metrics import Figures, Means, scored_pairs
from psd_perception.outputs.overlay import draw_depth
from psd_perception.pipeline.perception import Perception

WORST_KEPT = 5
PICTURE_WIDTH = 320
DISTANCE_EDGES_M = np.array([0.1, 0.7, 1, 1.5, 2, 3, 4, 6, 10])


@dataclass
class EvaluationResult:
    figures: Figures = field(default_factory=dict)
    single_frame: Figures = field(default_factory=dict)  # the same figures, for the network alone
    timeline: dict[str, Any] = field(default_factory=dict)  # a value for each frame, NaN where there is none
    class_iou: Figures = field(default_factory=dict)
    class_precision: Figures = field(default_factory=dict)  # of 3D boxes
    paths: dict[str, dict[str, list]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # the causes of the first few
    map_cloud: np.ndarray | None = None  # level, with the floor at z = 0
    by_distance: Means = field(default_factory=Means)
    worst: list[tuple[float, str, bytes]] = field(default_factory=list)  # the error, the name, and a JPEG

    def add_errors(self, predicted: np.ndarray, true: np.ndarray) -> None:
        predicted, true = scored_pairs(predicted, true)
        bands, errors = np.searchsorted(DISTANCE_EDGES_M, true) - 1, np.abs(predicted / true - 1)
        for band in np.flatnonzero(np.bincount(bands)):
            self.by_distance.add_each(
                "{:g} to {:g} m".format(*DISTANCE_EDGES_M[band : band + 2]), errors[bands == band]
            )

    def offer_as_worst(self, error: float, found: Perception, true_depth: np.ndarray | None) -> None:
        if len(self.worst) == WORST_KEPT and error <= self.worst[0][0]:
            return
        size = (PICTURE_WIDTH, round(found.image.shape[0] * PICTURE_WIDTH / found.image.shape[1]))
        depths = {"predicted": found.depth} | ({} if true_depth is None else {"true": true_depth})
        panels = [
            draw_depth(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST), name) for name, depth in depths.items()
        ]
        picture = np.hstack([cv2.resize(found.image, size, interpolation=cv2.INTER_AREA), *panels])
        entry = (error, found.frame.name, cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes())
        (heapq.heappush if len(self.worst) < WORST_KEPT else heapq.heapreplace)(self.worst, entry)

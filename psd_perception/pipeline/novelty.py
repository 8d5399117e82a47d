"""How much the view has changed, which is the clock of everything that the pipeline learns over time."""

import math

import cv2
import numpy as np

THUMBNAIL = (16, 12)
LEAST_CONTRAST = 8.0  # in grey levels, so that the noise on a bare wall is no change
VIEWS_PER_METRE = 2.0  # down a hall, the picture as a whole hardly changes
STILL, UNRELATED = 0.05, 0.9  # differences, of which two unrelated pictures have 1 on average


class Novelty:
    def __init__(self) -> None:
        self._reference: np.ndarray | None = None
        self._position: np.ndarray | None = None

    def of(self, image: np.ndarray, odometry: np.ndarray | None) -> float:
        """In views: 0 while nothing moves, a few over a pan by the picture's width, and 9 at a cut."""
        before, self._position = self._position, None if odometry is None else odometry[:3, 3]
        metres = 0.0 if before is None or self._position is None else math.dist(before, self._position)
        return max(self._of_picture(image), VIEWS_PER_METRE * min(metres, 1))

    def _of_picture(self, image: np.ndarray) -> float:
        small = cv2.resize(image[::4, ::4, 1], THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        mean, deviation = (value.item() for value in cv2.meanStdDev(small))
        small = (small - mean) / max(deviation, LEAST_CONTRAST)
        reference = small if self._reference is None else self._reference
        difference = min(cv2.norm(small, reference) / math.sqrt(2 * small.size), UNRELATED)
        # A slow change adds up against the old picture until it counts.
        self._reference = reference if difference < STILL else small
        return 0.0 if difference < STILL else difference / (1 - difference)

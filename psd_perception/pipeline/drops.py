"""Remembers where the floor ends, by the odometry. The network can miss an edge that it saw a moment before."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from psd_perception.geometry import rigid
from psd_perception.pipeline.navigation import BEARINGS, bearings_and_ranges
from psd_perception.pipeline.perception import Perception

KEPT_SECONDS, SPACING_SECONDS = 10.0, 0.19
LEAST_SIGHTINGS = 2
WIDTH_BEARINGS = 7  # an edge's points spread apart as the robot nears them


class DropMemory:
    def __init__(self) -> None:
        self._sightings: deque[tuple[float, np.ndarray]] = deque()  # the time, and the edge in the odometry's frame
        self._now, self._looked = 0.0, -np.inf

    def recall(self, found: Perception, seconds: float) -> Perception:
        """The frame with the drops that have been seen more than once."""
        self._now += seconds
        while self._sightings and self._sightings[0][0] < self._now - KEPT_SECONDS:
            self._sightings.popleft()
        odometry, floor = found.frame.odometry, found.floor
        if odometry is None or not floor or found.warning or "depth" not in found.tasks:
            return found
        if self._now - self._looked >= SPACING_SECONDS:
            self._looked = self._now
            if len(edge := found.surroundings.drop_edges()):
                self._sightings.append((self._now, rigid.apply(odometry, edge)))
        if len(self._sightings) < LEAST_SIGHTINGS:
            return found
        nearest, camera_from_odom = np.full((len(self._sightings), BEARINGS), np.inf), np.linalg.inv(odometry)
        for row, (_, edge) in zip(nearest, self._sightings, strict=True):
            bearings, ranges = bearings_and_ranges(rigid.apply(camera_from_odom, edge), floor)
            row[bearings] = ranges
        nearest = minimum_filter1d(nearest, WIDTH_BEARINGS, mode="wrap")
        is_known = np.isfinite(nearest).sum(0) >= LEAST_SIGHTINGS
        return replace(found, known_drops=np.where(is_known, nearest.min(0), np.inf))

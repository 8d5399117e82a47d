"""Chooses the front of each thing with a back, from the detector's opinion, geometry's, and what stands round it."""

import math
from dataclasses import replace

import numpy as np

from psd_perception.geometry.boxes import Box, turn
from psd_perception.pipeline.scene.candidates import Candidate
from psd_perception.pipeline.scene.detection import LEAST_PIXELS, within
from psd_perception.pipeline.scene.fitting import facing_front
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

# On the scale of `fitting.WALL_VOTE`.
DETECTOR_VOTE, TABLE_VOTE = 0.1, 2.0
TABLE_REACH_M = 1.2
SEATED_AT = {"chair": ("table", "desk")}


def _towards(seat: Box, table: Box) -> np.ndarray:
    """The way to the table's inner half, so that a chair at a long one faces its edge. It fades with the distance."""
    nearest = table.centre + turn(table.yaw) @ (table.in_unit(seat.centre).clip(-0.25, 0.25) * table.size)
    distance = math.hypot(*(way := (nearest - seat.centre)[:2]))
    return way / (distance + 0.1) * math.exp(-((distance / TABLE_REACH_M) ** 2))


def _fronted(geometry: RoomGeometry, found: Candidate, others: list[Candidate]) -> Candidate:
    points = geometry.points[within(geometry, found.kind, found.box).mask & geometry.known]
    if len(points) < LEAST_PIXELS:
        return found
    pull = DETECTOR_VOTE * turn(found.box.yaw)[:2, 0]
    for other in others:
        if other.kind in SEATED_AT.get(found.kind, ()):
            pull += TABLE_VOTE * math.sqrt(other.score) * _towards(found.box, other.box)
    return replace(found, box=facing_front(geometry, found.kind, points, found.box, pull))


def fronted(geometry: RoomGeometry, objects: list[Candidate]) -> list[Candidate]:
    """Each box keeps its space, and may take another side for its front."""
    return [_fronted(geometry, each, objects) if geometry.spec.kinds[each.kind].backed else each for each in objects]

"""Boxes that may be objects, and the rules that choose among those of the detector, of geometry and of the user."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psd_perception.geometry.boxes import Box
from psd_perception.pipeline.scene.detection import Detection, from_labels, within
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

SAME_OBJECT_IOU, SAME_PLACE_IOU = 0.2, 0.5  # for boxes of one kind, and of any
SAME_PIXELS_IOU = 0.3
AGREEING_IOU = 0.15
EVEN_ODDS_PIXELS = 300  # a group of labels of this size has a score of a half
RIVAL_SHARE = 0.5  # of the best score in a group, from which another box there is a second object


@dataclass(frozen=True)
class Candidate:
    kind: str
    box: Box
    score: float
    detection: Detection | None = None  # without one, its pixels are those within its box

    @cached_property
    def _centre_and_reach(self) -> tuple[list[float], float]:
        """As plain numbers, since every pair of candidates is compared."""
        return self.box.centre.tolist(), float(self.box.size.max())

    def overlap(self, other: "Candidate") -> float:
        (centre, reach), (other_centre, other_reach) = self._centre_and_reach, other._centre_and_reach
        return 0.0 if math.dist(centre, other_centre) > max(reach, other_reach) else self.box.iou(other.box)

    def repeats(self, other: "Candidate") -> bool:
        return self.overlap(other) >= (SAME_OBJECT_IOU if self.kind == other.kind else SAME_PLACE_IOU)


def distinct(candidates: list[Candidate], least_score: float) -> list[Candidate]:
    """The best first, without those that are doubtful or repeat a better one."""
    kept: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: -each.score):
        if each.score >= least_score and not any(each.repeats(other) for other in kept):
            kept.append(each)
    return kept


def _fitted(geometry: RoomGeometry, detection: Detection) -> Box:
    return whole_box(geometry, detection, seen_box(geometry, detection))


def grouped(geometry: RoomGeometry) -> list[Candidate]:
    """What geometry alone finds."""
    found = []
    for each in from_labels(geometry):
        pixels = int(np.count_nonzero(each.mask))
        found.append(Candidate(each.kind, _fitted(geometry, each), pixels / (pixels + EVEN_ODDS_PIXELS), each))
    return found


def _between(box: Box, other: Box) -> Box:
    other = other.facing_nearest(box.yaw)
    return Box((box.centre + other.centre) / 2, np.sqrt(box.size * other.size), box.yaw)


def joined(detected: list[Candidate], groups: list[Candidate]) -> list[Candidate]:
    """The two err in different ways, so each gives half of a score, and half of a box on which they agree.

    A group in which the detector sees several objects does not move their boxes.
    """
    detected, unused, found = distinct(detected, 0), list(groups), []
    for each in detected:
        overlaps = [each.overlap(group) if group.kind == each.kind else 0 for group in unused]
        if max(overlaps, default=0) < AGREEING_IOU:
            found.append(replace(each, score=each.score / 2))
            continue
        group = unused.pop(int(np.argmax(overlaps)))
        rivals = (x for x in detected if x is not each and x.kind == each.kind and x.score > RIVAL_SHARE * each.score)
        shared = any(group.overlap(rival) >= AGREEING_IOU for rival in rivals)
        box = each.box if shared else _between(each.box, group.box)
        found.append(Candidate(each.kind, box, (each.score + group.score) / 2))
    return found + [Candidate(group.kind, group.box, group.score / 2) for group in unused]


def chosen(geometry: RoomGeometry, detections: list[Detection], found: list[Candidate]) -> list[Candidate]:
    """For each of a user's detections, the box that was found on its pixels, or else geometry's."""
    free, taken = [(each.box, within(geometry, each.kind, each.box).mask) for each in found], []
    for detection in detections:
        shares = [(mask & detection.mask).sum() / (mask | detection.mask).sum() for _, mask in free]
        matches = max(shares, default=0) >= SAME_PIXELS_IOU
        box = free.pop(int(np.argmax(shares)))[0] if matches else _fitted(geometry, detection)
        taken.append(Candidate(detection.kind, box, detection.score or 0.0, detection))
    return taken

"""Gives each object the id that it had in earlier scenes."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from psd_perception.geometry import rigid
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.pipeline.sequence import LONGEST_GAP_SECONDS

# In a fixed frame furniture stays where it was. From a camera that may have moved, a place is soon out of date.
MEMORY_SECONDS, FIXED_MEMORY_SECONDS = 3.0, 300.0
REACH_M, REACH_SHARE = 0.3, 0.12  # a box's error grows with its distance
OUT_OF_REACH = 1e6  # a cost above any sum of real ones. SciPy refuses a table that infinite costs leave unsolvable.


@dataclass(frozen=True)
class _Track:
    label: int
    centre: np.ndarray
    seen_ns: int


def _cost(found: SceneObject, now: _Track, before: _Track) -> float:
    reach = REACH_M + REACH_SHARE * np.linalg.norm(found.box.centre) + found.box.size[:2].max() / 2
    apart = float(np.linalg.norm(now.centre - before.centre))
    return apart if now.label == before.label and apart < reach else OUT_OF_REACH


class ObjectTracker:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._ids = itertools.count(1)

    def identify(self, scene: Scene, stamp_ns: int, fixed_from_level: np.ndarray | None = None) -> Scene:
        memory_ns = 1e9 * (MEMORY_SECONDS if fixed_from_level is None else FIXED_MEMORY_SECONDS)
        # A stamp that is a little early is a driver's slip. A long way back, a bag has started again.
        self._tracks = {
            id_: each
            for id_, each in self._tracks.items()
            if -1e9 * LONGEST_GAP_SECONDS < stamp_ns - each.seen_ns < memory_ns
        }
        to_frame, known = np.eye(4) if fixed_from_level is None else fixed_from_level, list(self._tracks)
        now = [_Track(each.label, rigid.apply(to_frame, each.box.centre), stamp_ns) for each in scene.objects]
        costs = np.empty((len(now), len(known)))
        for row, column in np.ndindex(costs.shape):
            costs[row, column] = _cost(scene.objects[row], now[row], self._tracks[known[column]])
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        matched = {row: known[column] for row, column in pairs if costs[row, column] < OUT_OF_REACH}
        ids = [matched.get(row) or next(self._ids) for row in range(len(now))]
        self._tracks |= zip(ids, now, strict=True)
        return replace(scene, objects=tuple(replace(x, id=id_) for x, id_ in zip(scene.objects, ids, strict=True)))

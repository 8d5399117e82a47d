"""The poses of something that moves, and where it was between them."""

import array
import threading
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from psd_perception.geometry import rigid

LONGEST_GAP_NS = 500_000_000
REACH_NS = 20_000_000  # how far a pose holds where it cannot be interpolated
POSE = 7  # x, y, z, qx, qy, qz, qw


class PoseTrack:
    """One thread may add while others read."""

    def __init__(self) -> None:
        self._stamps, self._poses = array.array("q"), array.array("d")  # 64 bytes a sample
        self._lock = threading.Lock()

    @property
    def newest_ns(self) -> int:
        """0 while it is empty."""
        with self._lock:
            return self._stamps[-1] if self._stamps else 0

    def add(self, stamp_ns: int, pose: Sequence[float]) -> None:
        """In any order."""
        with self._lock:
            index = bisect_left(self._stamps, stamp_ns)
            self._stamps.insert(index, stamp_ns)
            self._poses[POSE * index : POSE * index] = array.array("d", pose)

    def forget_before(self, stamp_ns: int) -> None:
        with self._lock:
            count = bisect_left(self._stamps, stamp_ns)
            del self._stamps[:count], self._poses[: POSE * count]

    def at(self, stamp_ns: int) -> np.ndarray | None:
        """The 4 x 4 pose, or None if it is not known for that time."""
        with self._lock:
            if not self._stamps:
                return None
            later = bisect_left(self._stamps, stamp_ns)
            (before_ns, before), (after_ns, after) = (
                (self._stamps[index], np.array(self._poses[POSE * index : POSE * (index + 1)]))
                for index in (max(later - 1, 0), min(later, len(self._stamps) - 1))
            )
        if 0 < after_ns - before_ns < LONGEST_GAP_NS:
            after[3:] *= np.copysign(1, before[3:] @ after[3:])  # q and -q are the same rotation
            return rigid.from_pose(before + (after - before) * ((stamp_ns - before_ns) / (after_ns - before_ns)))
        if min(abs(stamp_ns - before_ns), abs(after_ns - stamp_ns)) >= REACH_NS:
            return None
        return rigid.from_pose(before if abs(stamp_ns - before_ns) <= abs(after_ns - stamp_ns) else after)

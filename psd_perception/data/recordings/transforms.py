"""A recording's TF tree, without ROS."""

import array
from collections.abc import Sequence

import numpy as np

from psd_perception.data.robot import NotKnownThenError
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid

ALWAYS = -1.0  # the time of a static transform
LONGEST_GAP_SECONDS = 0.5
REACH_SECONDS = 0.02  # how far a pose holds where it cannot be interpolated


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._samples: dict[str, array.array] = {}  # for each child: seconds and a pose, 64 bytes a sample
        self._tables: dict[str, np.ndarray] = {}

    @property
    def frames(self) -> set[str]:
        return {*self._parents, *self._parents.values()}

    def add(self, parent: str, child: str, pose: Sequence[float], stamp_ns: int | None = None) -> None:
        """`pose` is the child's in the parent, as x, y, z, qx, qy, qz, qw. It is static without a stamp."""
        child = child.lstrip("/")
        self._parents[child] = parent.lstrip("/")
        self._samples.setdefault(child, array.array("d")).extend(
            [ALWAYS if stamp_ns is None else stamp_ns / 1e9, *pose]
        )
        self._tables.pop(child, None)

    def chain(self, frame: str) -> list[str]:
        """The frame and its ancestors, up to the root."""
        chain = [frame.lstrip("/")]
        while chain[-1] in self._parents and self._parents[chain[-1]] not in chain:
            chain.append(self._parents[chain[-1]])
        return chain

    def moves(self, frame: str) -> bool:
        """Whether the frame moves against the root."""
        return any(self._samples[link][0] != ALWAYS for link in self.chain(frame)[:-1])

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """As `lookup`, but what is not known is an error that says why."""
        if self.chain(target)[-1] != self.chain(source)[-1]:
            known = ", ".join(sorted(self.frames)) or "none"
            raise PsdError(f"no transform connects '{source}' to '{target}' (the recording's frames: {known})")
        if (target_from_source := self.lookup(target, source, stamp_ns)) is None:
            raise NotKnownThenError(f"the transform from '{source}' to '{target}' has a gap at {stamp_ns / 1e9:.3f} s")
        return target_from_source

    def lookup(self, target: str, source: str, stamp_ns: int) -> np.ndarray | None:
        """target_from_source, or None if it is not known for that time."""
        chains = self.chain(target), self.chain(source)
        common = next((frame for frame in chains[0] if frame in chains[1]), None)
        if common is None:
            return None
        common_from = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for child in chain[: chain.index(common)]:
                if (link := self._link(child, stamp_ns / 1e9)) is None:
                    return None
                common_from[side] = link @ common_from[side]
        return np.linalg.inv(common_from[0]) @ common_from[1]

    def _link(self, child: str, seconds: float) -> np.ndarray | None:
        if child not in self._tables:
            table = np.array(self._samples[child]).reshape(-1, 8)
            self._tables[child] = np.asfortranarray(table[np.argsort(table[:, 0], kind="stable")])
        table = self._tables[child]
        if table[-1, 0] == ALWAYS:
            return rigid.from_pose(table[-1, 1:])
        later = int(np.searchsorted(table[:, 0], seconds))
        before, after = table[max(later - 1, 0)], table[min(later, len(table) - 1)].copy()
        if 0 < after[0] - before[0] < LONGEST_GAP_SECONDS:
            after[4:] *= np.copysign(1, before[4:] @ after[4:])  # q and -q are the same rotation
            return rigid.from_pose((before + (after - before) * (seconds - before[0]) / (after[0] - before[0]))[1:])
        nearest = min(before, after, key=lambda sample: abs(sample[0] - seconds))
        return rigid.from_pose(nearest[1:]) if abs(nearest[0] - seconds) < REACH_SECONDS else None

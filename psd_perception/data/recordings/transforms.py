"""A recording's TF tree, without ROS."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from psd_perception.data.pose_track import PoseTrack
from psd_perception.data.robot import NotConnectedError, NotKnownThenError
from psd_perception.geometry import rigid


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        # Each link goes by the name of its child.
        self._static: dict[str, Sequence[float]] = {}
        self._moving: defaultdict[str, PoseTrack] = defaultdict(PoseTrack)
        self._reversed: set[str] = set()

    @property
    def frames(self) -> set[str]:
        return {*self._parents, *self._parents.values()}

    def add(self, parent: str, child: str, pose: Sequence[float], stamp_ns: int | None = None) -> None:
        """`pose` is the child's in the parent, as x, y, z, qx, qy, qz, qw. It is static without a stamp."""
        child = child.lstrip("/")
        self._parents[child] = parent.lstrip("/")
        if stamp_ns is None:
            self._static[child] = pose
        else:
            self._moving[child].add(stamp_ns, pose)

    def add_reversed(self, fixed: str, moving: str, pose: Sequence[float], stamp_ns: int) -> None:
        """For a second fixed frame. A frame has one parent, so this one hangs from the frame that moves in it."""
        self.add(moving, fixed, pose, stamp_ns)
        self._reversed.add(fixed)

    def chain(self, frame: str) -> list[str]:
        """The frame and its ancestors, up to the root."""
        chain = [frame.lstrip("/")]
        while chain[-1] in self._parents and self._parents[chain[-1]] not in chain:
            chain.append(self._parents[chain[-1]])
        return chain

    def moves(self, frame: str) -> bool:
        """Whether the frame moves against the root."""
        return any(link in self._moving for link in self.chain(frame)[:-1])

    def newest_ns(self, target: str, source: str) -> int:
        """The last time for which the transform is known, or 0 if static transforms alone join the frames."""
        links = (link for side in self._links(target, source) for link in side)
        return min((self._moving[link].newest_ns for link in links if link in self._moving), default=0)

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """As `lookup`, but what is not known is an error that says why."""
        common_from = [np.eye(4), np.eye(4)]
        for side, links in enumerate(self._links(target, source)):
            for child in links:
                if (link := self._link(child, stamp_ns)) is None:
                    raise NotKnownThenError(
                        f"the transform from '{source}' to '{target}' has a gap at {stamp_ns / 1e9:.3f} s"
                    )
                common_from[side] = link @ common_from[side]
        return np.linalg.inv(common_from[0]) @ common_from[1]

    def lookup(self, target: str, source: str, stamp_ns: int) -> np.ndarray | None:
        """target_from_source, or None if it is not known for that time."""
        try:
            return self.transform(target, source, stamp_ns)
        except (NotConnectedError, NotKnownThenError):
            return None

    def _links(self, target: str, source: str) -> list[list[str]]:
        """From each of the two up to their common ancestor."""
        chains = self.chain(target), self.chain(source)
        if (common := next((frame for frame in chains[0] if frame in chains[1]), None)) is None:
            known = ", ".join(sorted(self.frames)) or "none"
            raise NotConnectedError(f"no transform connects '{source}' to '{target}' (the recording's frames: {known})")
        return [chain[: chain.index(common)] for chain in chains]

    def _link(self, child: str, stamp_ns: int) -> np.ndarray | None:
        if child not in self._moving:
            return rigid.from_pose(self._static[child])
        pose = self._moving[child].at(stamp_ns)
        return np.linalg.inv(pose) if pose is not None and child in self._reversed else pose

"""The views from which the map can be made again, and how their poses follow a loop closure."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.linalg import inv
from scipy.spatial.transform import Rotation

from psd_perception.mapping.view import View

# Each pair is a distance in metres and an angle in radians.
NEW_VIEW = np.array([0.08, math.radians(6)])
JUMP = np.array([0.08, math.radians(2)])  # a smaller correction is a localiser's jitter
REFRESH_NS = 10**9  # a camera that stands still must see things come and go
RECENT = 100  # of older views, one is kept for each place and direction
PLACE_M, DIRECTION_STEP = 0.4, 0.5
MOST_COUNT = 4
SHORTEST_LOOP_M, REVISIT_M, SAME_CLOSURE_M = 3.0, 1.5, 0.3
LATE_NS = 5 * 10**9  # how long after a correction a view from before it may still come
WORST_DRIFT = 0.25  # of the distance driven


@dataclass(frozen=True)
class Keyframe:
    view: View
    pose: np.ndarray  # map_from_camera
    fused_at: np.ndarray  # level_from_camera, as the present volume has it
    travelled: float  # in metres, since the first
    count: int = 1  # how many views it stands for
    scale: float = 1.0  # at which its depth agrees with the others'

    @property
    def scaled_view(self) -> View:
        return self.view.scaled(self.scale)

    @property
    def place(self) -> tuple[int, ...]:
        return (*np.rint(self.pose[:3, 3] / PLACE_M).tolist(), *np.rint(self.pose[:3, 2] / DIRECTION_STEP).tolist())


def _differ(first: np.ndarray, second: np.ndarray, limits: np.ndarray) -> bool:
    motion = inv(first) @ second
    return bool(np.linalg.norm(motion[:3, 3]) > limits[0] or np.trace(motion[:3, :3]) < 1 + 2 * math.cos(limits[1]))


class Keyframes:
    """Oldest first. Their number grows with the places that the camera has been, and not with time."""

    def __init__(self) -> None:
        self.all: list[Keyframe] = []
        self._anchor = np.eye(4)  # the pose at which the last view that counted as new was taken
        self._map_from_odom: np.ndarray | None = None
        self._last_bend = (0.0, 0.0)  # how far the camera had travelled at its start and at its end
        self._moved_until_ns = -1  # the end of the last path that moved any
        self._path: dict[int, np.ndarray] = {}

    @property
    def recent(self) -> list[Keyframe]:
        """Those that follow one another without a gap."""
        return self.all[-RECENT:]

    def wants(self, pose: np.ndarray, stamp_ns: int) -> bool:
        if 0 <= self._moved_until_ns - stamp_ns < LATE_NS:
            return False  # it was placed before the last correction
        is_due = not self.all or not 0 <= stamp_ns - self.all[-1].view.stamp_ns < REFRESH_NS
        return is_due or _differ(self._anchor, pose, NEW_VIEW)

    def add(self, view: View, pose: np.ndarray, fused_at: np.ndarray) -> None:
        travelled, count = 0.0, 1
        if self.all:
            travelled = self.all[-1].travelled + float(np.linalg.norm(pose[:3, 3] - self.all[-1].pose[:3, 3]))
        if self.all and not _differ(self._anchor, pose, NEW_VIEW):
            replaced = self.all.pop()
            travelled, count = replaced.travelled, min(replaced.count + 1, MOST_COUNT)
        else:
            self._anchor = pose
        self.all.append(Keyframe(view, pose, fused_at, travelled, count))

    def thin(self) -> None:
        newest: dict[tuple[int, ...], Keyframe] = {}
        for each in self.all[:-RECENT]:
            before = newest.pop(each.place, None)
            newest[each.place] = replace(each, count=min(each.count + before.count, MOST_COUNT)) if before else each
        self.all[:-RECENT] = newest.values()

    def place(self, poses: dict[int, np.ndarray]) -> None:
        """Gives each its final pose, by its stamp. Those that have none are dropped."""
        self._become(
            [replace(each, pose=poses[each.view.stamp_ns]) for each in self.all if each.view.stamp_ns in poses]
        )

    def follow_path(self, path: dict[int, np.ndarray]) -> bool:
        """Moves each as the pose nearest in time has moved since the path that was last followed.

        So it does not matter which of the robot's frames the path is of. A path that shares no stamp with the last
        is from a SLAM that has started again, and nothing has a place in its new map. Returns whether any changed.
        """
        stamps = np.array(sorted(path.keys() & self._path.keys()))
        if self._path and not len(stamps):
            self.all, self._path, self._moved_until_ns, self._last_bend = [], path, max(path), (0.0, 0.0)
            return True
        if not any(_differ(self._path[stamp], path[stamp], JUMP) for stamp in stamps):
            # Small changes are left to add up.
            self._path = {stamp: self._path.get(stamp, pose) for stamp, pose in path.items()}
            return False
        moved = []
        # What came after the old path's end may have been placed before the correction or after it.
        for each in (each for each in self.all if each.view.stamp_ns <= max(self._path)):
            nearest = stamps[np.abs(stamps - each.view.stamp_ns).argmin()]
            moved.append(replace(each, pose=path[nearest] @ inv(self._path[nearest]) @ each.pose))
        self._path, self._moved_until_ns = path, max(path)
        self._become(moved)
        return True

    def follow_odometry(self, map_from_camera: np.ndarray, odom_from_camera: np.ndarray) -> bool:
        """Takes a jump of map_from_odom for the drift since the loop began, unless a path tells better.

        Returns whether any moved.
        """
        before, self._map_from_odom = self._map_from_odom, map_from_camera @ inv(odom_from_camera)
        if before is None or self._path or not self.all:
            return False
        drifted = before @ odom_from_camera
        if not _differ(drifted, map_from_camera, JUMP):
            return False
        end = self.all[-1].travelled
        # TF interpolates, so one closure can come as two jumps.
        held = self._last_bend[0 if end - self._last_bend[1] < SAME_CLOSURE_M else 1]
        start = max(self._loop_start(map_from_camera), held)
        self._last_bend = start, end
        jump = np.linalg.norm(drifted[:3, 3] - map_from_camera[:3, 3])
        if end > start and jump < JUMP[0] + WORST_DRIFT * (end - start):
            first = next(index for index, each in enumerate(self.all) if each.travelled >= start)
            self._become(self.all[:first] + _bent(self.all[first:], drifted, map_from_camera))
        elif end < SHORTEST_LOOP_M:  # a localiser has found its first pose
            self._become([replace(each, pose=map_from_camera @ inv(drifted) @ each.pose) for each in self.all])
        else:  # the robot was carried, and what it saw before is still where it was
            return False
        return True

    def _become(self, moved: list[Keyframe]) -> None:
        self.all = moved
        self._anchor = moved[-1].pose if moved else self._anchor

    def _loop_start(self, pose: np.ndarray) -> float:
        """How far the camera had travelled when it was here before, or 0."""
        earlier = [each for each in self.all if each.travelled < self.all[-1].travelled - SHORTEST_LOOP_M]
        # A metre counts as much as a radian of direction.
        apart = [np.linalg.norm(each.pose[:3, 2:] - pose[:3, 2:]) for each in earlier]
        return earlier[np.argmin(apart)].travelled if min(apart, default=math.inf) < REVISIT_M else 0.0


def _bent(chain: list[Keyframe], drifted: np.ndarray, corrected: np.ndarray) -> list[Keyframe]:
    """The chain with its start held, and the pose `drifted`, which follows its end, brought to `corrected`."""
    poses = np.array([*(each.pose for each in chain), drifted])
    steps = np.diff(poses[:, :3, 3], axis=0)
    shares = np.cumsum([0, *np.linalg.norm(steps, axis=1) + 1e-9])
    shares = (shares / shares[-1])[:, None]
    # An error of heading turns every later step, so it is taken out first.
    turns = Rotation.from_rotvec(shares * Rotation.from_matrix(corrected[:3, :3] @ drifted[:3, :3].T).as_rotvec())
    poses[:, :3, :3] = turns.as_matrix() @ poses[:, :3, :3]
    poses[1:, :3, 3] = poses[0, :3, 3] + np.cumsum(turns[1:].apply(steps), axis=0)
    poses[:, :3, 3] += shares * (corrected[:3, 3] - poses[-1, :3, 3])
    return [replace(each, pose=pose) for each, pose in zip(chain, poses, strict=False)]

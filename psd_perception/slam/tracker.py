"""Camera poses in one level map frame, or the reason why there is none.

ORB-SLAM3 answers a loss of track by starting another map at the identity, and changes frames again when it merges two
maps. It reports neither, so both are found from its keyframes.
"""

import math
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
from numpy.linalg import inv

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.slam.orb_process import OrbProcess, Poses, Sighting

# Each is a distance in metres and an angle in radians.
LARGEST_REFINEMENT = np.array([0.1, 0.05])  # a keyframe that moves by more was moved by a loop closure or a merge
FASTEST_MOTION = np.array([3.0, 2 * math.pi])  # in a second
JITTER = np.array([0.1, 0.1])


class State(Enum):
    """The first two come with a pose."""

    TRACKING = "tracking"
    RESTARTED = "the map was lost while it was still small, and a new one starts from the last pose"
    STARTING = "waiting for a view with enough texture"
    CORRECTING = "the map is being corrected"
    LOST = "tracking is lost"
    ADRIFT = "tracking is lost in the map, until the camera sees a place that it knows"


@dataclass(frozen=True)
class Track:
    state: State
    pose: np.ndarray | None = None  # map_from_camera
    step: np.ndarray | None = None  # the camera's pose in its last tracked one, free of the map's corrections
    step_seconds: float = 0.0
    points: int = 0  # how many of the map's were seen


def planar(transform: np.ndarray) -> np.ndarray:
    """Its x, y and yaw alone."""
    yaw = math.atan2(transform[1, 0] - transform[0, 1], transform[0, 0] + transform[1, 1])
    flat = np.eye(4)
    flat[:2, :2], flat[:2, 3] = [[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]], transform[:2, 3]
    return flat


def _exceeds(motion: np.ndarray, limits: np.ndarray) -> bool:
    angle = np.arccos(np.clip((np.trace(motion[:3, :3]) - 1) / 2, -1, 1))
    return bool(np.linalg.norm(motion[:3, 3]) > limits[0] or angle > limits[1])


def ground_from_camera(floor: Floor | None) -> np.ndarray:
    """The ground frame is on the floor below the camera. With no floor it is in the camera, taken to be level."""
    transform = camera_from_level(floor.up if floor else up_from_angles(pitch=0, roll=0)).T.copy()
    transform[2, 3] = floor.camera_height if floor else 0
    return transform


class Tracker:
    """Follows one camera through a sequence. Close it, or use it in a `with`.

    Args:
        vocabulary: ORB-SLAM3's, if not the one that pyorbslam3 has downloaded.
        monocular: Use no depth. The poses then have a scale of their own.
        live: Do not wait for the map to catch up after each frame.
    """

    def __init__(self, vocabulary: str | Path | None = None, monocular: bool = False, live: bool = False) -> None:
        self._orb, self._monocular = OrbProcess(vocabulary, monocular, live), monocular
        self.camera: Camera | None = None
        self._first_ns, self._time = 0, -1  # times are microseconds from the first frame
        self._keyframes: Poses = {}  # the active map's, in its own frame
        self._placed: Poses = {}  # those of every map whose place is known, in the map frame
        self._can_return = False  # to a placed map that was shelved
        self._last: tuple[int, int, np.ndarray] | None = None  # a pose's time, a keyframe's, and the pose in that
        self._map_from_odom, self._map_from_base = np.eye(4), np.eye(4)
        self._tracked: dict[int, tuple[int, np.ndarray]] = {}  # each tracked frame's stamp and base_from_camera

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._orb.close()

    def track(
        self,
        image: np.ndarray,
        depth: np.ndarray | None,
        camera: Camera,
        stamp_ns: int,
        floor: Floor | None = None,
        odometry: np.ndarray | None = None,
        base_from_camera: np.ndarray | None = None,
    ) -> Track:
        """Takes a Perception's rgbd_image, rgbd_depth and rgbd_camera. A frame that is out of order is lost.

        The map frame starts as the odometry's, or else as the base's, or else on the floor below the camera, with z
        up. The odometry, which is odom_from_camera, also carries the pose across a loss of track.
        """
        if not self.camera:
            self._orb.start(camera)
            self.camera, self._first_ns = camera, stamp_ns
        if camera != self.camera:
            raise PsdError("the camera's intrinsics changed, and ORB-SLAM3 takes only one camera")
        time = (stamp_ns - self._first_ns) // 1000
        if time <= self._time or (depth is None and not self._monocular):
            return self._lost()
        self._time = time
        seen = self._orb.track(image, None if self._monocular else depth, time)
        was_corrected = self._take_keyframes(seen)
        if seen.pose is None or not seen.keyframes:
            return self._lost()
        if was_corrected:  # perhaps after the pose was found, which is then in the old frame
            return Track(State.CORRECTING, points=seen.points)
        step, seconds = None, 0.0
        if self._last and (keyframe := seen.keyframes.get(self._last[1])) is not None:
            step, seconds = inv(keyframe @ self._last[2]) @ seen.pose, (time - self._last[0]) / 1e6
            if _exceeds(step, JITTER + FASTEST_MOTION * seconds):
                return self._lost()
        newest = max(seen.keyframes)
        self._last = time, newest, inv(seen.keyframes[newest]) @ seen.pose
        base_from_camera = ground_from_camera(floor) if base_from_camera is None else base_from_camera
        self._tracked[time] = stamp_ns, base_from_camera
        state, pose = self._place(seen.pose, base_from_camera, odometry)
        return Track(state, pose, step, seconds, seen.points)

    def keyframes(self) -> dict[int, np.ndarray]:
        """map_from_camera by stamp, as now corrected, for the keyframes whose place is known, oldest first."""
        times = sorted(self._placed.keys() & self._tracked.keys())
        return {self._tracked[time][0]: self._placed[time] for time in times}

    def trajectory(self) -> dict[int, np.ndarray]:
        """map_from_camera by stamp, as now corrected, for the tracked frames of the largest connected map."""
        has_map = self._keyframes or self._can_return
        poses = (
            {time: pose for time, pose in self._orb.trajectory().items() if time in self._tracked} if has_map else {}
        )
        if not poses:
            return {}
        anchor = next((time for time in poses if time in self._placed), min(poses))
        map_from_own = self._placed.get(anchor, self._tracked[anchor][1]) @ inv(poses[anchor])
        return {self._tracked[time][0]: map_from_own @ pose for time, pose in poses.items()}

    def _lost(self) -> Track:
        return Track(State.LOST if self._placed else State.STARTING)

    def _take_keyframes(self, seen: Sighting) -> bool:
        """Whether they have jumped since the last frame."""
        before, self._keyframes = self._keyframes, seen.keyframes
        self._can_return |= seen.shelved_map and not before.keys().isdisjoint(self._placed)
        if not (kept := before.keys() & seen.keyframes.keys()):
            return False
        for culled in before.keys() - kept:
            self._placed.pop(culled, None)
        return _exceeds(inv(before[max(kept)]) @ seen.keyframes[max(kept)], LARGEST_REFINEMENT)

    def _place(
        self, own_pose: np.ndarray, base_from_camera: np.ndarray, odometry: np.ndarray | None
    ) -> tuple[State, np.ndarray | None]:
        """Takes a pose from the active map's frame to the map frame. The oldest placed keyframe holds them together."""
        state = State.TRACKING
        if (anchor := min(self._keyframes.keys() & self._placed.keys(), default=None)) is not None:
            map_from_own = self._placed[anchor] @ inv(self._keyframes[anchor])
        elif odometry is not None:
            map_from_own = self._map_from_odom @ odometry @ inv(own_pose)
        elif self._can_return:
            return State.ADRIFT, None
        else:
            state = State.RESTARTED if self._placed else State.TRACKING
            map_from_own = self._map_from_base @ base_from_camera @ inv(own_pose)
            self._placed = {}
        self._placed |= zip(self._keyframes, map_from_own @ np.array(list(self._keyframes.values())), strict=True)
        pose = map_from_own @ own_pose
        self._map_from_base = planar(pose @ inv(base_from_camera))
        if odometry is not None:
            self._map_from_odom = level_correction(pose, odometry)
        return state, pose


def level_correction(map_from_camera: np.ndarray, odom_from_camera: np.ndarray) -> np.ndarray:
    """map_from_odom that gives the camera its place and heading in the map, and leaves its height and tilt alone."""
    correction = planar(map_from_camera @ inv(odom_from_camera))
    correction[:2, 3] += (map_from_camera - correction @ odom_from_camera)[:2, 3]
    return correction

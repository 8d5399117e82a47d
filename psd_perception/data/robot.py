"""What a robot knows besides the image: the floor, measured ranges and odometry. For the node and recordings alike."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from psd_perception.data.messages.odometry import OdometryTopic
from psd_perception.data.messages.ranges import SIMULTANEOUS_SECONDS, oldest_usable_seconds, range_points
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import camera_from_level, up_from_angles

LEVEL_SINE = 0.2  # an axis within 12 degrees of the horizon is level
UPRIGHT_SINE = 0.8
FIXED_FRAME_NAME = re.compile("odom|map|world")  # REP 105's, with any robot's prefix
LONGEST_PREDICTION_NS = 100_000_000  # a robot that speeds up by 1 m/s each second is misplaced by 1 cm


class NotKnownThenError(PsdError):
    """Nothing is known for that time, though it may be for others."""


class NotConnectedError(PsdError):
    """No transform joins the two frames."""


class Transforms(Protocol):
    """A TF tree, live or recorded."""

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """target_from_source. Raises NotKnownThenError in a gap, and NotConnectedError."""

    def newest_ns(self, target: str, source: str) -> int:
        """The last time for which the transform is known, or 0 if it is static. Raises NotConnectedError."""

    def chain(self, frame: str) -> list[str]:
        """The frame and its ancestors, up to the root."""

    def moves(self, frame: str) -> bool:
        """Whether the frame moves against the root."""


def floor_at(transforms: Transforms, frame_id: str, stamp_ns: int, base_frame: str, base_height: float) -> Floor:
    base_from_camera = transforms.transform(base_frame, frame_id, stamp_ns)
    up = base_from_camera[2, :3]
    if _is_body_frame(frame_id, up):
        raise PsdError(
            f"'{frame_id}' seems to have x forward and z up, so it is not an optical frame (z forward, y down); "
            "name one as the frame id. A camera that is really mounted on its side needs `optical` in its frame's name"
        )
    return Floor(up, base_from_camera[2, 3] + base_height)


def _is_body_frame(frame_id: str, up: np.ndarray) -> bool:
    """A body frame's y axis stays level however it is pitched. An optical frame's is level only on its side.

    So a pitched body frame has the same pose as a camera on its side that looks up, and only the name can tell.
    """
    if abs(up[1]) > LEVEL_SINE:
        return False
    if "optical" in frame_id:
        return bool(up[2] > UPRIGHT_SINE)  # a robot's description may give the name and forget the turn
    return bool(up[2] > LEVEL_SINE) or frame_id.endswith("link")


def ranges_at(transforms: Transforms, frame_id: str, stamp_ns: int, message: Any, measured_ns: int) -> np.ndarray:
    """A LaserScan's or PointCloud2's points, in the optical frame as it stood at the image's time."""
    seconds_apart, sensor = abs(measured_ns - stamp_ns) / 1e9, message.header.frame_id
    if seconds_apart > oldest_usable_seconds(message):
        raise NotKnownThenError(f"the nearest ranges are {seconds_apart:.2f} s from the image")
    if seconds_apart and (fixed := _fixed_frame(transforms, frame_id)):
        with suppress(NotKnownThenError):
            camera_from_fixed = transforms.transform(frame_id, fixed, stamp_ns)
            fixed_from_sensor = transforms.transform(fixed, sensor, measured_ns)
            return rigid.apply(camera_from_fixed @ fixed_from_sensor, range_points(message))
    camera_from_sensor = transforms.transform(frame_id, sensor, stamp_ns)
    if seconds_apart > SIMULTANEOUS_SECONDS:
        raise NotKnownThenError(
            f"the nearest ranges are {seconds_apart:.2f} s from the image, "
            "and TF has no odometry to tell how the robot moved in between"
        )
    return rigid.apply(camera_from_sensor, range_points(message))


def _fixed_frame(transforms: Transforms, frame_id: str) -> str | None:
    """A frame that stays put while the robot moves. The nearest is best: `map` jumps, and comes later than `odom`."""
    ancestors = transforms.chain(frame_id)[1:]
    if named := next(filter(FIXED_FRAME_NAME.search, ancestors), None):
        return named
    # A camera on a joint also moves against the robot's base, which says nothing of the robot's own motion.
    return ancestors[-1] if ancestors and "base" not in ancestors[-1] and transforms.moves(frame_id) else None


@dataclass(frozen=True)
class Odometry:
    """Where the camera is, by a fixed frame of TF or else by a topic. It never waits for what has not yet come."""

    transforms: Transforms
    odom_frame: str = ""
    topic: OdometryTopic | None = None

    def at(self, frame_id: str, stamp_ns: int, camera_pitch: float = 0.0) -> np.ndarray:
        """odom_from_camera. Raises NotKnownThenError in a gap, and another PsdError if the frames are wrong.

        `camera_pitch` is used only if the mounting has to be assumed.
        """
        if not stamp_ns:
            raise NotKnownThenError("the image has no stamp")
        if not self.topic:
            if not self.transforms.newest_ns(self.odom_frame, frame_id):
                raise PsdError(f"'{frame_id}' is fixed to '{self.odom_frame}', so that is not the odometry's frame")
            return self._from_tf(self.odom_frame, frame_id, stamp_ns)
        if not (newest_ns := self.topic.poses.newest_ns):
            raise NotKnownThenError("no pose has come")
        odom_from_body = _known_or_predicted(self.topic.poses.at, newest_ns, stamp_ns)
        if not self.assumes_mounting(frame_id):
            return odom_from_body @ self._from_tf(self.topic.body_frame, frame_id, stamp_ns)
        if "optical" in self.topic.body_frame:
            return odom_from_body
        return odom_from_body @ camera_from_level(up_from_angles(camera_pitch, roll=0)).T

    def assumes_mounting(self, frame_id: str) -> str | None:
        """Says so if TF does not join the camera to the body that the topic follows."""
        if not (self.topic and self.topic.poses.newest_ns):
            return None
        try:
            self.transforms.newest_ns(self.topic.body_frame, frame_id)
        except NotConnectedError:
            return (
                f"no TF joins '{frame_id}' to the odometry's '{self.topic.body_frame}', "
                "so the camera is taken to be at its origin and to face forward"
            )
        return None

    def _from_tf(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        newest_ns = self.transforms.newest_ns(target, source) or stamp_ns
        return _known_or_predicted(partial(self.transforms.transform, target, source), newest_ns, stamp_ns)


def _known_or_predicted(pose_at: Callable[[int], np.ndarray | None], newest_ns: int, stamp_ns: int) -> np.ndarray:
    """An image may be a little ahead of the newest pose. The robot is then taken to move on as it did."""
    ahead_ns = stamp_ns - newest_ns
    if ahead_ns > LONGEST_PREDICTION_NS:
        raise NotKnownThenError(f"the newest pose is {ahead_ns / 1e9:.2f} s older than the image")
    if ahead_ns <= 0:
        if (pose := pose_at(stamp_ns)) is not None:
            return pose
    elif (last := pose_at(newest_ns)) is not None and (before := pose_at(newest_ns - ahead_ns)) is not None:
        return last @ np.linalg.inv(before) @ last
    raise NotKnownThenError(f"no pose is from the image's time; the newest is {-ahead_ns / 1e9:.2f} s later")

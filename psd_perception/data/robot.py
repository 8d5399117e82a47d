"""What a robot knows besides the image: the floor from TF, and measured ranges. For the node and recordings alike."""

import re
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from psd_perception.data.messages.ranges import SIMULTANEOUS_SECONDS, oldest_usable_seconds, range_points
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.floor import Floor

LEVEL_SINE = 0.2  # an axis within 12 degrees of the horizon is level
UPRIGHT_SINE = 0.8
FIXED_FRAME_NAME = re.compile("odom|map|world")  # REP 105's, with any robot's prefix


class NotKnownThenError(PsdError):
    """Nothing is known for that time, though it may be for others."""


class Transforms(Protocol):
    """A TF tree, live or recorded."""

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """target_from_source. Raises NotKnownThenError in a gap, and PsdError if the frames are not connected."""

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

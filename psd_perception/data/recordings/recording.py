"""A source's images as the pipeline takes them: with their camera, the floor, measured ranges and odometry."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psd_perception.data.calibration import Intrinsics
from psd_perception.data.frame import Frame
from psd_perception.data.messages.odometry import OdometryTopic
from psd_perception.data.recordings.pairing import Nearest
from psd_perception.data.recordings.source import Capture, Source, Unreadable
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.data.recordings.tum import WORLD_FRAME
from psd_perception.data.robot import NotKnownThenError, Odometry, floor_at, ranges_at
from psd_perception.errors import PsdError, naming
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import camera_from_level

FLOOR_FRAME = "floor"
UNTIMED_PERIOD_NS = 10**8  # images without times count as ten a second
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StampedFrame:
    """A frame with what its message's header would say."""

    frame: Frame
    stamp_ns: int  # also when the frame stands alone, and has none
    frame_id: str


@dataclass
class _CameraPoses:
    """The odometry during one pass over a recording."""

    odometry: Odometry | None
    camera_pitch: float
    has_had_pose: bool = False
    last_gap: str = ""

    def at(self, frame_id: str, stamp_ns: int) -> np.ndarray | None:
        if not self.odometry:
            return None
        try:
            pose = self.odometry.at(frame_id, stamp_ns, self.camera_pitch)
        except PsdError as error:
            if not (self.has_had_pose or isinstance(error, NotKnownThenError)):
                raise PsdError(f"no odometry: {error}") from error
            self.last_gap = str(error)
            return None
        if not self.has_had_pose and (assumption := self.odometry.assumes_mounting(frame_id)):
            log.warning("%s", assumption)
        self.has_had_pose = True
        return pose

    def warn_if_none(self) -> None:
        if self.last_gap and not self.has_had_pose:
            log.warning("no image had odometry: %s", self.last_gap)


@dataclass
class Recording:
    source: Source
    intrinsics: Intrinsics
    sequence: bool
    base_frame: str = ""
    base_height: float = 0.0
    floor_plane: tuple[float, ...] | None = None  # a, b, c, d: ax + by + cz = d in the world, with (a, b, c) down
    range_topic: str = ""
    frame_id: str = ""  # in place of the images' own
    odom_frame: str = ""  # a fixed frame of the recording's TF
    odom_topic: str = ""  # or a topic of nav_msgs/Odometry
    camera_pitch: float = 0.0  # goes with odom_topic, if TF does not have the camera's mounting

    @cached_property
    def transforms(self) -> TransformTree:
        tree = self.source.transforms()
        if self.floor_plane:
            length = float(np.linalg.norm(self.floor_plane[:3]))
            if not length > 0:
                raise PsdError("the floor plane's normal is zero")
            up = -np.array(self.floor_plane[:3]) / length
            world_from_floor = camera_from_level(up)
            world_from_floor[:3, 3] = -up * self.floor_plane[3] / length
            tree.add(WORLD_FRAME, FLOOR_FRAME, rigid.to_pose(world_from_floor))
        return tree

    @cached_property
    def odometry(self) -> Odometry | None:
        if not self.odom_topic:
            return Odometry(self.transforms, self.odom_frame) if self.odom_frame else None
        topic = OdometryTopic()
        for stamp_ns, message in self.source.messages(self.odom_topic):
            with naming(self.odom_topic):
                topic.add(stamp_ns, message)
        return Odometry(self.transforms, topic=topic)

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray | None:
        """target_from_source, or None in a gap. Frames that are never connected are an error."""
        try:
            return self.transforms.transform(target, source, stamp_ns)
        except NotKnownThenError:
            return None

    def __iter__(self) -> Iterator[StampedFrame | Unreadable]:
        range_messages = self.source.messages(self.range_topic) if self.range_topic else ()
        ranges = Nearest((measured_ns, (message, measured_ns)) for measured_ns, message in range_messages)
        has_had_floor, poses = False, _CameraPoses(self.odometry, self.camera_pitch)
        notes = {""}
        for number, capture in enumerate(self.source, 1):
            if isinstance(capture, Unreadable):
                yield capture
                continue
            # A list of times may begin at zero, which to the pipeline means no time at all.
            stamp_ns = number * UNTIMED_PERIOD_NS if capture.stamp_ns is None else capture.stamp_ns or 1
            frame_id = self.frame_id or capture.frame_id
            if capture.lens_note not in notes and not self.intrinsics.is_stated:
                log.info("%s", capture.lens_note)
                notes.add(capture.lens_note)
            floor = self._floor(frame_id, stamp_ns, has_had_floor)
            has_had_floor |= floor is not None
            points = self._ranges(ranges, frame_id, stamp_ns)
            pose = poses.at(frame_id, stamp_ns)
            try:
                camera = self._camera(capture)
            except PsdError as error:
                yield Unreadable(str(error))
                continue
            frame = Frame(capture.image, camera, stamp_ns if self.sequence else 0, capture.name, floor, points, pose)
            yield StampedFrame(frame, stamp_ns, frame_id)
        poses.warn_if_none()

    def frames(self, most: int, spread: bool) -> Iterator[Frame]:
        """The first few, or as many `spread` over the whole recording. One that is unreadable is an error."""
        spacing = max(1, (self.source.count or 0) // most) if spread else 1
        for stamped in itertools.islice(self, 0, most * spacing, spacing):
            if isinstance(stamped, Unreadable):
                raise PsdError(stamped.cause)
            yield stamped.frame

    def _camera(self, capture: Capture) -> Camera | None:
        with naming(capture.name):
            height, width = capture.image.shape[:2]
            return self.intrinsics.camera(width, height, capture.calibration, self.source.topic)

    def _floor(self, frame_id: str, stamp_ns: int, has_had_floor: bool) -> Floor | None:
        if not (base_frame := FLOOR_FRAME if self.floor_plane else self.base_frame):
            return None
        try:
            return floor_at(self.transforms, frame_id, stamp_ns, base_frame, self.base_height)
        except PsdError as error:
            # From the start, an impossible pose means that the frames are wrong. Later it is one odd moment.
            if has_had_floor or isinstance(error, NotKnownThenError):
                return None
            raise

    def _ranges(self, ranges: Nearest[tuple[Any, int]], frame_id: str, stamp_ns: int) -> np.ndarray | None:
        if not (nearest := ranges.to(stamp_ns)):
            return None
        message, measured_ns = nearest[1]
        try:
            return ranges_at(self.transforms, frame_id, stamp_ns, message, measured_ns)
        except NotKnownThenError:
            return None

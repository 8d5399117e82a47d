"""ROS 1 and ROS 2 bags, read without ROS."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from psd_perception.data.calibration import Calibration
from psd_perception.data.messages.encodings import (
    VIDEO_ADVICE,
    decode_depth_message,
    decode_message,
    is_depth_encoding,
    stamp_ns,
)
from psd_perception.data.messages.topics import camera_info_beside
from psd_perception.data.recordings.source import Capture, MeasuredDepth, Source, Unreadable
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.data.recordings.unfinished_bag import UnfinishedBag, is_unfinished
from psd_perception.data.stamps import StampFiller
from psd_perception.errors import PsdError
from psd_perception.geometry.rigid import pose_of

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
VIDEO_TYPES = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "H.264 or H.265",
    "foxglove_msgs/msg/CompressedVideo": "H.264 or H.265",
    "theora_image_transport/msg/Packet": "Theora",
}
STANDARD_TYPES = Stores.ROS2_HUMBLE  # for bags that carry no message definitions, as those from before Iron
log = logging.getLogger(__name__)


def _read(reader: AnyReader | UnfinishedBag, *topics: str) -> Iterator[tuple[str, int, Any]]:
    # An empty list of connections would mean all of them.
    if connections := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, recorded_ns, content in reader.messages(connections):
            yield connection.topic, recorded_ns, reader.deserialize(content, connection.msgtype)


class BagSource(Source):
    def __init__(self, path: Path, topic: str = "", info_topic: str = "") -> None:
        """Topics that are left empty are found, as long as there is no doubt about them."""
        self._path = path
        self._colour_topics: list[str] = []
        self._depth_topics: list[str] = []
        with self.reading() as reader:
            self.types = {connection.topic: connection.msgtype for connection in reader.connections}
            counts = Counter[str]()
            for connection in reader.connections:
                counts[connection.topic] += connection.msgcount
            for name in sorted(name for name in self.types if self.types[name] in IMAGE_TYPES):
                for _, _, first in itertools.islice(_read(reader, name), 1):
                    is_depth = is_depth_encoding(getattr(first, "encoding", None) or getattr(first, "format", ""))
                    (self._depth_topics if is_depth else self._colour_topics).append(name)
        self.topic = self._choose("camera", self._colour_topics, topic)
        self.count = counts[self.topic]
        if info_topic and self.types.get(info_topic) != INFO_TYPE:
            raise PsdError(f"{path} has no CameraInfo on {info_topic}")
        self.info_topic = info_topic or camera_info_beside(self.topic)

    def _choose(self, kind: str, candidates: list[str], asked: str) -> str:
        matching = [name for name in candidates if not asked or name.strip("/") == asked.strip("/")]
        if len(matching) == 1:
            return matching[0]
        for name, held in self.types.items():
            if held in VIDEO_TYPES and (name.strip("/") == asked.strip("/") or not candidates):
                raise PsdError(f"{self._path}: {name} is {VIDEO_TYPES[held]} video; {VIDEO_ADVICE}")
        if not candidates:
            raise PsdError(f"{self._path} holds no {kind} images")
        problem = f"has no {kind} images on {asked}, but on" if asked else f"has several {kind} topics, so name one"
        raise PsdError(f"{self._path} {problem}: {', '.join(candidates)}")

    @cached_property
    def _unfinished(self) -> UnfinishedBag | None:
        if not is_unfinished(self._path):
            return None
        bag = UnfinishedBag(self._path, get_typestore(STANDARD_TYPES))
        count = sum(connection.msgcount for connection in bag.connections)
        log.warning("%s was not closed by its recorder; reading the %d messages that can be read", self._path, count)
        return bag

    @contextmanager
    def reading(self) -> Iterator[AnyReader | UnfinishedBag]:
        try:
            if self._unfinished:
                yield self._unfinished
            else:
                with AnyReader([self._path], default_typestore=get_typestore(STANDARD_TYPES)) as reader:
                    yield reader
        except Exception as error:  # a damaged bag raises whatever its storage or compression library does
            raise PsdError(f"cannot read the bag {self._path}: {error}") from error

    def _images(self, topic: str, info_topic: str) -> Iterator[tuple[int, Any, Calibration | None]]:
        info_topic = info_topic if self.types.get(info_topic) == INFO_TYPE else ""
        stamps = StampFiller()
        with self.reading() as reader:
            # The first CameraInfo also serves the images that were recorded before it.
            calibration = next((Calibration.from_message(info) for _, _, info in _read(reader, info_topic)), None)
            for name, recorded_ns, message in _read(reader, topic, info_topic):
                if name == info_topic:
                    calibration = Calibration.from_message(message)
                else:
                    yield stamps.fill(stamp_ns(message), recorded_ns), message, calibration

    def __iter__(self) -> Iterator[Capture | Unreadable]:
        for number, (stamp, message, calibration) in enumerate(self._images(self.topic, self.info_topic)):
            # Stamps can be zero or repeat, so frames are named by their number.
            name = f"{self._path.stem}_{number:06d}"
            try:
                yield Capture(name, decode_message(message), stamp, calibration, message.header.frame_id)
            except PsdError as error:
                yield Unreadable(f"{name}: {error}")

    def measured_depths(self, topic: str = "") -> Iterator[tuple[int, MeasuredDepth]]:
        if not topic and not self._depth_topics:
            return iter(())
        topic = self._choose("depth", self._depth_topics, topic)
        return (
            (stamp, MeasuredDepth(partial(decode_depth_message, message), message.header.frame_id, calibration, topic))
            for stamp, message, calibration in self._images(topic, camera_info_beside(topic))
        )

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        if topic not in self.types:
            raise PsdError(f"{self._path} has no topic {topic}, but: {', '.join(sorted(self.types))}")
        stamps = StampFiller()
        with self.reading() as reader:
            for _, recorded_ns, message in _read(reader, topic):
                yield stamps.fill(stamp_ns(message) if hasattr(message, "header") else 0, recorded_ns), message

    def transforms(self) -> TransformTree:
        tree = TransformTree()
        with self.reading() as reader:
            for topic, _, message in _read(reader, "/tf", "/tf_static"):
                for link in message.transforms:
                    stamp = stamp_ns(link) if topic == "/tf" else None
                    tree.add(link.header.frame_id, link.child_frame_id, pose_of(link.transform), stamp)
        return tree

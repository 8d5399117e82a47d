"""ROS 1 and ROS 2 bags, read without ROS."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from psd_perception.data.calibration import Calibration
from psd_perception.data.encodings import decode_message, is_depth_encoding, stamp_ns
from psd_perception.data.sources.source import Capture, Source, Unreadable
from psd_perception.data.topics import camera_info_beside
from psd_perception.errors import PsdError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"


def _messages(reader: AnyReader, *topics: str) -> Iterator[tuple[str, int, Any]]:
    # An empty list of connections would mean all of them.
    if connections := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, recorded_ns, content in reader.messages(connections):
            yield connection.topic, recorded_ns, reader.deserialize(content, connection.msgtype)


def _holds_camera_images(reader: AnyReader, topic: str) -> bool:
    return any(
        not is_depth_encoding(getattr(first, "encoding", None) or getattr(first, "format", ""))
        for _, _, first in itertools.islice(_messages(reader, topic), 1)
    )


class BagSource(Source):
    def __init__(self, path: Path, topic: str = "", info_topic: str = "") -> None:
        """Topics that are left empty are found, as long as there is no doubt about them."""
        self._path = path
        with self._reading() as reader:
            types = {name: details.msgtype for name, details in reader.topics.items()}
            images = sorted(name for name in types if types[name] in IMAGE_TYPES and _holds_camera_images(reader, name))
            matching = [name for name in images if not topic or name.strip("/") == topic.strip("/")]
            if len(matching) != 1:
                problem = f"has no images on {topic}" if topic else f"has {len(images)} camera topics, so name one"
                raise PsdError(f"it {problem}: {', '.join(images)}" if images else "it holds no camera images")
            self.topic = matching[0]
            self.count = reader.topics[self.topic].msgcount
            if info_topic and types.get(info_topic) != INFO_TYPE:
                raise PsdError(f"it has no CameraInfo on {info_topic}")
            beside = camera_info_beside(self.topic)
            self._info_topic = info_topic or (beside if types.get(beside) == INFO_TYPE else "")
            # The first CameraInfo also serves the images that were recorded before it.
            first = next(_messages(reader, self._info_topic), None)
            self._first_calibration = Calibration.from_message(first[2]) if first else None

    @contextmanager
    def _reading(self) -> Iterator[AnyReader]:
        try:
            # Bags from before Iron carry no message definitions.
            with AnyReader([self._path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except Exception as error:  # a damaged bag raises whatever its storage or compression library does
            raise PsdError(f"cannot read the bag {self._path}: {error}") from error

    def __iter__(self) -> Iterator[Capture | Unreadable]:
        calibration, numbers = self._first_calibration, itertools.count()
        with self._reading() as reader:
            for topic, recorded_ns, message in _messages(reader, self.topic, self._info_topic):
                if topic == self._info_topic:
                    calibration = Calibration.from_message(message)
                    continue
                # Stamps can be zero or repeat, so frames are named by their number.
                name = f"{self._path.stem}_{next(numbers):06d}"
                try:
                    yield Capture(name, decode_message(message), stamp_ns(message) or recorded_ns, calibration)
                except PsdError as error:
                    yield Unreadable(f"{name}: {error}")

"""Writes a recording as the bag that a robot with its camera would have made."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from psd_perception.data.images import to_millimetres
from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.data.recordings.recording import FLOOR_FRAME, Recording
from psd_perception.data.recordings.source import Unreadable
from psd_perception.data.recordings.tum import ODOM_FRAME, WORLD_FRAME
from psd_perception.errors import PsdError

Entry = tuple[int, str, Any]  # stamp, topic, message


def _camera_entries(recording: Recording, bag: BagWriter) -> Iterator[Entry]:
    tree = recording.transforms
    for stamped in tqdm(recording, total=recording.source.count, unit="frame"):
        if isinstance(stamped, Unreadable):
            raise PsdError(stamped.cause)
        if not stamped.frame.camera:
            raise PsdError("a bag needs the camera's intrinsics; give --calibration or --hfov-deg")
        messages = bag.messages(stamped.stamp_ns, stamped.frame_id)
        if (pose := tree.lookup(WORLD_FRAME, stamped.frame_id, stamped.stamp_ns)) is not None:
            yield stamped.stamp_ns, "/tf", messages.in_frame(WORLD_FRAME).transform(stamped.frame_id, pose)
        if (pose := stamped.frame.odometry) is not None:
            yield stamped.stamp_ns, "/odom", messages.in_frame(ODOM_FRAME).odometry(stamped.frame_id, pose)
        yield stamped.stamp_ns, "/camera/camera_info", messages.camera_info(stamped.frame.camera)
        yield stamped.stamp_ns, "/camera/image_raw", messages.image(stamped.frame.image, "rgb8")


def _depth_entries(recording: Recording, bag: BagWriter) -> Iterator[Entry]:
    for stamp_ns, measured in recording.source.measured_depths():
        millimetres = to_millimetres(measured.read())
        yield stamp_ns, "/camera/depth/image", bag.messages(stamp_ns, measured.frame_id).image(millimetres, "16UC1")


def write_as_bag(recording: Recording, path: Path) -> int:
    """Returns the number of frames."""
    if not recording.odometry and ODOM_FRAME in recording.transforms.frames:
        recording = replace(recording, odom_frame=ODOM_FRAME)
    frames, floor = 0, recording.transforms.lookup(WORLD_FRAME, FLOOR_FRAME, 0)
    with BagWriter(path, keep_unfinished=False) as bag:
        entries = heapq.merge(_camera_entries(recording, bag), _depth_entries(recording, bag), key=lambda e: e[0])
        for number, (stamp_ns, topic, message) in enumerate(entries):
            if number == 0 and floor is not None:
                static = bag.messages(stamp_ns, WORLD_FRAME).transform(FLOOR_FRAME, floor)
                bag.write("/tf_static", stamp_ns, static, latched=True)
            bag.write(topic, stamp_ns, message)
            frames += topic == "/camera/image_raw"
    return frames

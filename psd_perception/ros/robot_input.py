"""What the robot knows besides the image: where the floor is, and measured ranges."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_ros import Buffer, TransformException, TransformListener

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.data.messages.ranges import oldest_usable_seconds, range_points
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.floor import Floor
from psd_perception.ros.qos import best_effort
from psd_perception.ros.settings import PerceptionSettings

TF_PATIENCE = Duration(seconds=0.03)  # a moving joint's transform may come just after the image


class RobotInput:
    def __init__(self, node: Node, settings: PerceptionSettings) -> None:
        self._settings, self._tf = settings, Buffer()
        self._ranges: dict[str, deque[Any]] = {}
        for topic, kind in ((settings.range_scan_topic, LaserScan), (settings.range_cloud_topic, PointCloud2)):
            if topic:
                self._ranges[topic] = deque(maxlen=8 if kind is LaserScan else 1)
                node.create_subscription(kind, topic, partial(self._on_ranges, topic), best_effort())
        # Listening to /tf costs time on a robot with many joints.
        if settings.base_frame or settings.scene_frame or self._ranges:
            self._listener = TransformListener(self._tf, node)

    def _on_ranges(self, topic: str, message: Any) -> None:
        self._ranges[topic].append(message)

    def floor(self, frame_id: str, image_ns: int) -> Floor | None:
        if not self._settings.base_frame:
            return None
        return Floor.from_transform(
            self.lookup(self._settings.base_frame, frame_id, image_ns), self._settings.base_height
        )

    def ranges(self, frame_id: str, image_ns: int) -> np.ndarray | None:
        """Measured points in the optical frame, from about the time of the image."""
        found = []
        for recent in self._ranges.values():
            message = min(recent.copy(), key=lambda message: abs(stamp_ns(message) - image_ns), default=None)
            if message and abs(stamp_ns(message) - image_ns) / 1e9 <= oldest_usable_seconds(message):
                found.append(
                    rigid.apply(self.lookup(frame_id, message.header.frame_id, image_ns), range_points(message))
                )
        if self._ranges and not found:
            raise PsdError(f"nothing from the time of the image on {' or '.join(self._ranges)}")
        return np.concatenate(found) if found else None

    def lookup(self, target: str, source: str, at_ns: int) -> np.ndarray:
        try:
            link = self._tf.lookup_transform(target, source, Time(nanoseconds=at_ns), TF_PATIENCE)
        except TransformException as error:
            raise PsdError(f"no TF from '{source}' to '{target}': {error}") from error
        return rigid.from_pose(rigid.pose_of(link.transform))

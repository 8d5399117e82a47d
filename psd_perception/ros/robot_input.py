"""The node's side of the robot: its TF, and its range sensors."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import LaserScan, PointCloud2

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.data.robot import floor_at, ranges_at
from psd_perception.errors import PsdError, naming
from psd_perception.geometry.floor import Floor
from psd_perception.ros.qos import best_effort
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.ros.transforms import LiveTransforms


class RobotInput:
    def __init__(self, node: Node, settings: PerceptionSettings) -> None:
        self._settings = settings
        self._ranges: dict[str, deque[Any]] = {}
        for topic, kind in ((settings.range_scan_topic, LaserScan), (settings.range_cloud_topic, PointCloud2)):
            if topic:
                self._ranges[topic] = deque(maxlen=8 if kind is LaserScan else 1)
                node.create_subscription(kind, topic, partial(self._on_ranges, topic), best_effort())
        # Listening to /tf costs time on a robot with many joints.
        needs_tf = settings.base_frame or settings.scene_frame or self._ranges
        self.transforms = LiveTransforms(node) if needs_tf else None

    def _on_ranges(self, topic: str, message: Any) -> None:
        self._ranges[topic].append(message)

    def floor(self, frame_id: str, image_ns: int) -> Floor | None:
        if not (self.transforms and self._settings.base_frame):
            return None
        return floor_at(self.transforms, frame_id, image_ns, self._settings.base_frame, self._settings.base_height)

    def ranges(self, frame_id: str, image_ns: int) -> np.ndarray | None:
        """Measured points in the optical frame. One sensor that gives some is enough."""
        found, failures = [], []
        for topic in self._ranges:
            try:
                with naming(topic):
                    found.append(self._points(topic, frame_id, image_ns))
            except PsdError as error:
                failures.append(str(error))
        if failures and not found:
            raise PsdError(", and ".join(failures))
        return np.concatenate(found) if found else None

    def _points(self, topic: str, frame_id: str, image_ns: int) -> np.ndarray:
        if not (self.transforms and (recent := self._ranges[topic].copy())):
            raise PsdError("nothing has come")
        nearest = min(recent, key=lambda message: abs(stamp_ns(message) - image_ns))
        return ranges_at(self.transforms, frame_id, image_ns, nearest, stamp_ns(nearest))

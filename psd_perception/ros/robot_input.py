"""The node's side of the robot: its TF, its range sensors and its odometry."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.data.messages.odometry import OdometryTopic
from psd_perception.data.messages.reading import read_message
from psd_perception.data.robot import Odometry, floor_at, ranges_at
from psd_perception.errors import PsdError, naming
from psd_perception.geometry.floor import Floor
from psd_perception.outputs.topics import CLOUD, SCAN
from psd_perception.ros.health import Health
from psd_perception.ros.receiver import receive_serialised
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.ros.transforms import HISTORY_NS, LiveTransforms

ODOMETRY, ODOMETRY_QUEUE = "nav_msgs/msg/Odometry", 20
RESTART_NS = 10**9  # a pose this much older than the last is from a bag that loops, or a simulator that was reset


def _on_odometry(topic: OdometryTopic, message: Any) -> None:
    measured_ns, newest_ns = stamp_ns(message), topic.poses.newest_ns
    has_restarted = 0 < measured_ns < newest_ns - RESTART_NS
    topic.poses.forget_before(newest_ns + 1 if has_restarted else measured_ns - HISTORY_NS)
    topic.add(measured_ns, message)


class RobotInput:
    def __init__(self, node: Node, settings: PerceptionSettings, health: Health) -> None:
        def receive(kind: str, topic: str, on_message: Callable[[Any], None], depth: int = 1) -> None:
            def read(serialised: bytes) -> None:
                with health.warning_of(f"{topic} is ignored"):
                    on_message(read_message(kind, serialised))

            receive_serialised(node, kind, topic, read, depth)

        self._settings = settings
        self._ranges: dict[str, deque[Any]] = {}
        for topic, kind in ((settings.range_scan_topic, SCAN), (settings.range_cloud_topic, CLOUD)):
            if topic:
                self._ranges[topic] = deque(maxlen=8 if kind == SCAN else 1)
                receive(kind, topic, self._ranges[topic].append)
        # Listening to /tf costs time on a robot with many joints.
        has_odometry = settings.odom_frame or settings.odom_topic
        needs_tf = settings.base_frame or settings.scene_frame or self._ranges or has_odometry
        self.transforms = LiveTransforms(node) if needs_tf else None
        poses = OdometryTopic() if settings.odom_topic else None
        self._odometry = (
            Odometry(self.transforms, settings.odom_frame, poses) if self.transforms and has_odometry else None
        )
        if poses:
            receive(ODOMETRY, settings.odom_topic, partial(_on_odometry, poses), ODOMETRY_QUEUE)

    def floor(self, frame_id: str, image_ns: int) -> Floor | None:
        if not (self.transforms and self._settings.base_frame):
            return None
        return floor_at(self.transforms, frame_id, image_ns, self._settings.base_frame, self._settings.base_height)

    def odometry(self, frame_id: str, image_ns: int, camera_pitch: float) -> np.ndarray | None:
        """odom_from_camera, or None if none was asked for."""
        if not self._odometry:
            return None
        with naming(self._settings.odom_topic or "odom_frame"):
            return self._odometry.at(frame_id, image_ns, camera_pitch)

    def assumed_mounting(self, frame_id: str) -> str | None:
        return self._odometry.assumes_mounting(frame_id) if self._odometry else None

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

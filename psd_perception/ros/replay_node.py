"""Plays a bag on simulated time, and counts the frames that the perception node delivers."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from psd_perception.data.recordings.bag import BagSource
from psd_perception.errors import PsdError
from psd_perception.ros.messages import message_type, ros_messages
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import PERCEPTION_NODE, run_node, wait_for_perception
from psd_perception.ros.settings import ReplaySettings

# What the perception node can use. A bag's commands to the robot must never be played.
PLAYED_TYPES = (
    "sensor_msgs/msg/LaserScan",
    "sensor_msgs/msg/PointCloud2",
    "tf2_msgs/msg/TFMessage",
    "nav_msgs/msg/Odometry",
)
PATIENCE_SECONDS = 5.0
HEAD_START_SECONDS = 0.2  # topics keep no order among themselves


def _wait_briefly_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


class ReplayNode:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, Parameters(node, ReplaySettings).current
        self._bag = BagSource(
            Path(self._settings.bag).expanduser(), self._settings.image_topic, self._settings.camera_info_topic
        )
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._publishers: dict[str, Publisher] = {}
        own_outputs = node.get_namespace().rstrip("/") + "/"
        for topic, kind in self._bag.types.items():
            is_camera = topic in (self._bag.topic, self._bag.info_topic)
            if is_camera or (kind in PLAYED_TYPES and not topic.startswith(own_outputs)):
                durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "/tf_static" else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=100 if topic.startswith("/tf") else 5, durability=durability)
                self._publishers[topic] = node.create_publisher(message_type(kind), "/" + topic.lstrip("/"), qos)
        self._delivered = 0
        self._results = node.create_subscription(Image, "depth/image", self._on_result, 10, raw=True)

    def _on_result(self, _: bytes) -> None:
        self._delivered += 1

    def run(self) -> None:
        wait_for_perception(self._node, self._publishers[self._bag.topic])
        _wait_briefly_for(self._is_connected)
        with self._bag.reading() as reader:
            played = [connection for connection in reader.connections if connection.topic in self._publishers]
            # The first CameraInfo also serves the images that were recorded before it.
            if infos := [connection for connection in played if connection.topic == self._bag.info_topic]:
                for connection, _, content in itertools.islice(reader.messages(infos), 1):
                    self._play(reader, connection, content)
            started, first_ns = time.monotonic() + HEAD_START_SECONDS, None
            for connection, recorded_ns, content in reader.messages(played):
                first_ns = recorded_ns if first_ns is None else first_ns
                time.sleep(max(started + (recorded_ns - first_ns) / 1e9 / self._settings.speed - time.monotonic(), 0))
                self._clock.publish(Clock(clock=ros_messages(recorded_ns, "").stamp()))
                self._play(reader, connection, content)
        _wait_briefly_for(lambda: self._delivered == self._bag.count)
        summary = f"delivered {self._delivered} of {self._bag.count} frames"
        if not self._delivered:
            raise PsdError(summary)
        self._node.get_logger().info(summary)

    def _is_connected(self) -> bool:
        """Whether all that the perception node takes will reach it, and its results will come back."""

        def is_taken(publisher: Publisher) -> bool:
            subscribers = self._node.get_subscriptions_info_by_topic(publisher.topic_name)
            return any(subscriber.node_name == PERCEPTION_NODE for subscriber in subscribers)

        taken = filter(is_taken, self._publishers.values())
        return all(publisher.get_subscription_count() for publisher in taken) and bool(
            self._node.count_publishers(self._results.topic_name)
        )

    def _play(self, reader: Any, connection: Any, content: bytes) -> None:
        serialised = content if reader.is2 else reader.typestore.ros1_to_cdr(content, connection.msgtype)
        self._publishers[connection.topic].publish(bytes(serialised))


def main() -> int:
    return run_node("replay", lambda node: ReplayNode(node).run)

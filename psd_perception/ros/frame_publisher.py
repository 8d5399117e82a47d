"""Publishes each frame's results. A message is built only while its topic has a subscriber."""

import time
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo

from psd_perception.data.messages.building import Messages
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.network.spec import NetworkSpec
from psd_perception.outputs.topics import LABEL_INFO_TOPIC, TF_TOPIC, TOPICS, Topic, build_messages, own_frame
from psd_perception.pipeline.perception import Perception
from psd_perception.ros.health import NOT_FRESH, STALE_SECONDS, Health
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.qos import LATCHED, output_publisher

OPTICAL_FROM_UPRIGHT = camera_from_level(up_from_angles(pitch=0, roll=0))
MOST_UNKNOWN_SHARE = 0.9
CHECK_EVERY_SECONDS = 0.1  # for faults that last, which a fast node need not look for in every frame


@dataclass(frozen=True)
class Result:
    messages: Messages
    perception: Perception
    received_at: float


class FramePublisher:
    def __init__(self, node: Node, spec: NetworkSpec, health: Health) -> None:
        self._clock, self._health = node.get_clock(), health
        self._topics = [topic for topic in TOPICS if topic.needs in (None, *spec.tasks)]
        self._publishers = {topic.name: output_publisher(node, topic.kind, topic.name) for topic in self._topics}
        self._publishers[TF_TOPIC] = node.create_publisher(TFMessage, TF_TOPIC, 10)
        self._static_transforms = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._namespace, self._optical_frame = node.get_namespace(), ""
        self._checked_at = 0.0
        if "labels" in spec.tasks:
            names = ros_messages(node.get_clock().now().nanoseconds, "").label_info(spec.classes)
            node.create_publisher(LabelInfo, LABEL_INFO_TOPIC, LATCHED).publish(names)

    def _has_subscriber(self, topic: Topic) -> bool:
        return self._publishers[topic.name].get_subscription_count() > 0

    def wanted(self) -> list[Topic]:
        return list(filter(self._has_subscriber, self._topics))

    def is_wanted(self) -> bool:
        return any(map(self._has_subscriber, self._topics))

    def publish(self, result: Result) -> None:
        messages, perception = result.messages, result.perception
        if messages.frame_id and messages.frame_id != self._optical_frame:
            self._optical_frame = messages.frame_id
            # For RViz, which wants z up. As a child of the optical frame it cannot clash with the robot's tree.
            upright = own_frame(self._namespace, "upright")
            self._static_transforms.publish(messages.transform(upright, OPTICAL_FROM_UPRIGHT))
        wanted = self.wanted()
        names = {topic.name for topic in wanted}
        for name, message in build_messages(messages, perception, self._namespace, lambda topic: topic.name in names):
            self._publishers[name].publish(message)
        if perception.warning:
            self._health.warn("all outputs are unknown", perception.warning)
        if (now := time.monotonic()) >= self._checked_at + CHECK_EVERY_SECONDS:
            self._checked_at = now
            self._warn_if_unplaceable(messages)
            self._warn_if_unknown(perception, [] if perception.warning else wanted)
        self._health.record_result(result.received_at)

    def _warn_if_unplaceable(self, messages: Messages) -> None:
        """Consumers look each result up in TF, by its frame and stamp."""
        if not messages.frame_id:
            self._health.warn("results have no TF frame", "the images' frame_id is empty; give the parameter frame_id")
        age = (self._clock.now().nanoseconds - messages.stamp_ns) / 1e9
        if abs(age) > STALE_SECONDS:
            self._health.warn(
                NOT_FRESH,
                f"their stamps are {abs(age):.1f} s {'behind' if age > 0 else 'ahead of'} this node's clock; "
                "check the camera's clock, and for a bag or a simulator use_sim_time",
            )

    def _warn_if_unknown(self, perception: Perception, wanted: list[Topic]) -> None:
        for topic in wanted:
            if topic.unknown and topic.can_be_filled(perception):
                unknown = topic.unknown(perception)
                share = np.count_nonzero(unknown) / unknown.size
                if share > MOST_UNKNOWN_SHARE:
                    advice = (
                        "the camera's pose, and the light" if topic.needs_floor else "max_depth_error and the light"
                    )
                    self._health.warn(f"{topic.name} is of little use", f"{share:.0%} of it is unknown; check {advice}")

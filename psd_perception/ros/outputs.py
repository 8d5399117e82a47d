"""The node's publishers. A message is built only while its topic has a subscriber."""

from rclpy.node import Node
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo

from psd_perception.data.messages.building import Messages
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.network.spec import NetworkSpec
from psd_perception.outputs.topics import LABEL_INFO_TOPIC, TF_TOPIC, TOPICS, Topic, build_messages, own_frame
from psd_perception.pipeline.perception import Perception
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.qos import LATCHED, output_publisher

OPTICAL_FROM_UPRIGHT = camera_from_level(up_from_angles(pitch=0, roll=0))


class Outputs:
    def __init__(self, node: Node, spec: NetworkSpec) -> None:
        self._topics = [topic for topic in TOPICS if topic.needs in (None, *spec.tasks)]
        self._publishers = {topic.name: output_publisher(node, topic.kind, topic.name) for topic in self._topics}
        self._publishers[TF_TOPIC] = node.create_publisher(TFMessage, TF_TOPIC, 10)
        self._static_transforms = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._namespace, self._optical_frame = node.get_namespace(), ""
        if "labels" in spec.tasks:
            names = ros_messages(node.get_clock().now().nanoseconds, "").label_info(spec.classes)
            node.create_publisher(LabelInfo, LABEL_INFO_TOPIC, LATCHED).publish(names)

    def _has_subscriber(self, topic: Topic) -> bool:
        return self._publishers[topic.name].get_subscription_count() > 0

    def wanted(self) -> list[Topic]:
        return list(filter(self._has_subscriber, self._topics))

    def publish(self, messages: Messages, perception: Perception) -> None:
        if messages.frame_id and messages.frame_id != self._optical_frame:
            self._optical_frame = messages.frame_id
            # For RViz, which wants z up. As a child of the optical frame it cannot clash with the robot's tree.
            upright = own_frame(self._namespace, "upright")
            self._static_transforms.publish(messages.transform(upright, OPTICAL_FROM_UPRIGHT))
        for name, message in build_messages(messages, perception, self._namespace, self._has_subscriber):
            self._publishers[name].publish(message)

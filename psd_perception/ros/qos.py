"""The quality of service of the node's topics."""

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from psd_perception.ros.messages import message_type

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OVERRIDABLE = QoSOverridingOptions.with_default_policies()


def best_effort(depth: int = 1) -> QoSProfile:
    # A new one each time, because rclpy writes a topic's overrides into it.
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def output_publisher(node: Node, kind: str, topic: str) -> Publisher:
    history = QoSProfile(depth=5)  # time to send a large message again, if a part of it was lost
    return node.create_publisher(message_type(kind), topic, history, qos_overriding_options=OVERRIDABLE)

"""The node's output topics. A message is built only while its topic has a subscriber."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Quaternion, Transform, TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo

from psd_perception.network.spec import NetworkSpec, Task
from psd_perception.pipeline.overlay import draw_overlay
from psd_perception.pipeline.perception import Perception, to_millimetres
from psd_perception.ros.camera_input import LATCHED
from psd_perception.ros.frames import upright_frame
from psd_perception.ros.messages import camera_info_message, cloud_message, image_message, label_info_message
from psd_perception.ros.settings import PerceptionSettings

RELIABLE = QoSProfile(depth=2)


@dataclass(frozen=True)
class Topic:
    name: str
    message_type: type
    needs: Task | None
    build: Callable[[Header, Perception, PerceptionSettings], Any]


def _depth(header: Header, found: Perception, settings: PerceptionSettings) -> Image:
    depth = found.depth if settings.depth_encoding == "32FC1" else to_millimetres(found.depth)
    return image_message(header, depth, settings.depth_encoding)


# In the order of publishing: what a robot acts on goes first.
TOPICS = (
    Topic(
        "depth/camera_info", CameraInfo, "depth", lambda h, found, _: camera_info_message(h, found.view.output_camera)
    ),
    Topic("depth/image", Image, "depth", _depth),
    Topic("labels/image", Image, "labels", lambda h, found, _: image_message(h, found.labels, "mono8")),
    Topic("points", PointCloud2, "depth", lambda h, found, s: cloud_message(h, found.cloud(s.cloud_stride))),
    Topic("confidence/image", Image, "depth", lambda h, found, _: image_message(h, found.confidence, "mono8")),
    Topic("normals/image", Image, "normals", lambda h, found, _: image_message(h, found.normals, "32FC3")),
    Topic("overlay/image", Image, None, lambda h, found, _: image_message(h, draw_overlay(found), "rgb8")),
)


class Outputs:
    def __init__(self, node: Node, spec: NetworkSpec) -> None:
        overridable = QoSOverridingOptions.with_default_policies()
        self._publishers = {
            topic: node.create_publisher(topic.message_type, topic.name, RELIABLE, qos_overriding_options=overridable)
            for topic in TOPICS
            if topic.needs in (None, *spec.tasks)
        }
        if "labels" in spec.tasks:
            names = node.create_publisher(LabelInfo, "labels/label_info", LATCHED)
            names.publish(label_info_message(Header(stamp=node.get_clock().now().to_msg()), spec.classes))
        self._transforms = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._upright_frame, self._optical_frame = upright_frame(node.get_namespace()), ""

    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, header: Header, perception: Perception, settings: PerceptionSettings) -> None:
        if header.frame_id and header.frame_id != self._optical_frame:
            self._optical_frame = header.frame_id
            # A child of the optical frame, so it cannot clash with the robot's own tree.
            turn = Transform(rotation=Quaternion(x=0.5, y=-0.5, z=0.5, w=0.5))
            upright = TransformStamped(header=header, child_frame_id=self._upright_frame, transform=turn)
            self._transforms.publish(TFMessage(transforms=[upright]))
        for topic, publisher in self._publishers.items():
            if topic.needs in (None, *perception.tasks) and publisher.get_subscription_count():
                publisher.publish(topic.build(header, perception, settings))

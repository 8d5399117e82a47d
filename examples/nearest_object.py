#!/usr/bin/env python3
"""Prints what lies straight ahead, and the nearest thing in view.

With the node running: ros2 run psd_perception nearest_object.py
"""

from contextlib import suppress

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py import point_cloud2
from vision_msgs.msg import LabelInfo


class NearestObject(Node):
    def __init__(self) -> None:
        super().__init__("nearest_object")
        self.bridge = CvBridge()
        self.names: dict[int, str] = {}
        # The class names are sent once, so this subscription must be transient-local.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(LabelInfo, "psd/labels/label_info", self.on_names, latched)
        self.create_subscription(Image, "psd/depth/image", self.on_depth, 1)
        self.create_subscription(PointCloud2, "psd/points", self.on_points, 1)

    def on_names(self, info: LabelInfo) -> None:
        self.names = {entry.class_id: entry.class_name for entry in info.class_map}

    def on_depth(self, message: Image) -> None:
        metres = self.bridge.imgmsg_to_cv2(message)  # NaN where unknown
        ahead = metres[message.height // 2, message.width // 2]
        self.get_logger().info(f"straight ahead: {ahead:.2f} m", throttle_duration_sec=1.0)

    def on_points(self, message: PointCloud2) -> None:
        points = point_cloud2.read_points(message, ["x", "y", "z", "label"], skip_nans=True).ravel()
        if len(points):
            distances = np.sqrt(points["x"] ** 2 + points["y"] ** 2 + points["z"] ** 2)
            name = self.names.get(int(points["label"][distances.argmin()]), "something")
            self.get_logger().info(f"nearest: {name} at {distances.min():.2f} m", throttle_duration_sec=1.0)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NearestObject())

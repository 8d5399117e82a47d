#!/usr/bin/env python3
"""Drives a round robot about, from the scan and odometry alone.

With sim.launch.py running: ros2 run psd_perception wander.py

It sends one command for each scan, so the base must stop by itself when the commands do.
"""

import math
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import LaserScan
from tf2_ros import Buffer, TransformException, TransformListener

from psd_perception.pipeline.navigation import Scan
from psd_perception.simulation.wanderer import Wanderer


class Wander(Node):
    def __init__(self) -> None:
        super().__init__("wander")
        # The simulator's usual camera sees the floor from 0.61 m on.
        self.wanderer = Wanderer(self.declare_parameter("blind_range", 0.61).value)
        self.transforms = Buffer()
        self.listener = TransformListener(self.transforms, self)
        self.scan: LaserScan | None = None
        self.commands = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(LaserScan, "psd/scan", self.on_scan, 1)
        self.create_timer(0.02, self.steer)

    def on_scan(self, message: LaserScan) -> None:
        self.scan = message

    def planar_pose(self, frame: str, stamp: Time) -> np.ndarray:
        pose = self.transforms.lookup_transform("odom", frame, stamp).transform
        return np.array([pose.translation.x, pose.translation.y, 2 * math.atan2(pose.rotation.z, pose.rotation.w)])

    def steer(self) -> None:
        if not (message := self.scan):
            return
        stamp = Time.from_msg(message.header.stamp)
        try:
            scanner, robot = (self.planar_pose(frame, stamp) for frame in (message.header.frame_id, "base_link"))
        except TransformException:
            return  # the transforms may come a little after the scan
        self.scan, command = None, Twist()
        scan = Scan(message.angle_min, np.array(message.ranges), message.range_min, message.range_max)
        command.linear.x, command.angular.z = self.wanderer.steer(scan, scanner, robot)
        self.commands.publish(command)


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # rclpy's own handler races with a fast timer
    with suppress(KeyboardInterrupt):
        rclpy.spin(Wander())

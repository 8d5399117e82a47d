"""A robot in a rendered flat, on simulated time. The time waits for the perception, so any machine keeps in step."""

import threading
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import UInt32
from tf2_msgs.msg import TFMessage

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.data.recordings.source import DEFAULT_FRAME
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import run_node, wait_for_perception
from psd_perception.ros.qos import LATCHED
from psd_perception.simulation.assets import Assets, RenderSplit, default_asset_folder
from psd_perception.simulation.dimensions import BASE_FRAME, ODOM_FRAME
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.robot import TICK_SECONDS, as_transform
from psd_perception.simulation.simulator import RobotSettings, Simulator

PLACE_FRAME = "flat"
COMMAND_LIFETIME_NS = 10**9
# In real seconds. A frame can be lost, or come before its CameraInfo, and then no scan answers it.
SCAN_PATIENCE_SECONDS, COMMAND_PATIENCE_SECONDS = 10.0, 1.0


class SimSettings(RobotSettings):
    flat: int = Field(0, ge=0, description="Each number gives another flat.")
    split: RenderSplit = Field("test", description="test or train. No shipped model has seen the test furniture.")
    stairs: bool = Field(False, description="Start facing a step or stairs that go down.")
    assets: str = Field("", description="The furniture's folder. Empty: the one that psd render --get-assets fills.")


class SimNode:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, Parameters(node, SimSettings).current
        settings = self._settings
        assets = Assets(Path(settings.assets or default_asset_folder()).expanduser(), settings.split)
        flat = Flat.draw(assets, Palette(assets, 0), settings.flat, settings.stairs)
        self._simulator = Simulator(flat, settings.rig, np.random.default_rng(settings.flat))
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._images = node.create_publisher(Image, "/camera/image_raw", 2)
        self._infos = node.create_publisher(CameraInfo, "/camera/camera_info", 2)
        self._odometry = node.create_publisher(Odometry, "/odom", 50)
        self._true_poses = node.create_publisher(Odometry, "/sim/true_pose", 50)
        self._transforms = node.create_publisher(TFMessage, "/tf", 100)
        self._counters = {name: node.create_publisher(UInt32, f"/sim/{name}", LATCHED) for name in self._counts()}
        self._published: dict[str, int] = {}
        mounting = ros_messages(0, BASE_FRAME).transform(DEFAULT_FRAME, settings.rig.base_from_camera)
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mounting)
        self._heard = threading.Condition()
        self._command, self._commands, self._commanded_ns, self._scanned_ns = np.zeros(2), 0, 0, 0
        node.create_subscription(Twist, "/cmd_vel", self._on_command, 1)
        node.create_subscription(LaserScan, "scan", self._on_scan, 1)

    def _on_command(self, message: Twist) -> None:
        command = np.array([message.linear.x, message.angular.z])
        with self._heard:
            self._command = command if np.isfinite(command).all() else np.zeros(2)
            self._commands, self._commanded_ns = self._commands + 1, self._simulator.stamp_ns
            self._heard.notify()

    def _on_scan(self, message: LaserScan) -> None:
        with self._heard:
            self._scanned_ns = stamp_ns(message)
            self._heard.notify()

    def run(self) -> None:
        self._publish_state()
        wait_for_perception(self._node, self._images)
        simulator, due = self._simulator, time.monotonic()
        while True:
            self._publish_frame()
            # Never ahead of real time, and never hurrying by more than a frame to catch up with it.
            due = max(due, time.monotonic() - 1 / self._settings.rate)
            for _ in range(self._settings.ticks_per_frame):
                due += TICK_SECONDS
                time.sleep(max(due - time.monotonic(), 0))
                simulator.tick(self._command * self._is_commanded())
                self._publish_state()

    def _is_commanded(self) -> bool:
        return self._simulator.stamp_ns - self._commanded_ns < COMMAND_LIFETIME_NS and self._commands > 0

    def _publish_frame(self) -> None:
        """Returns when the scan has come, and the answer of whoever is steering."""
        messages = ros_messages(self._simulator.stamp_ns, DEFAULT_FRAME)
        self._infos.publish(messages.camera_info(self._simulator.rig.camera))
        image, commands = messages.image(self._simulator.photograph(), "rgb8"), self._commands
        self._images.publish(image)
        with self._heard:
            # The first frames can come before the perception has its TF.
            patience = SCAN_PATIENCE_SECONDS if self._scanned_ns else COMMAND_PATIENCE_SECONDS
            self._heard.wait_for(lambda: self._scanned_ns >= messages.stamp_ns, patience)
            if self._is_commanded():
                self._heard.wait_for(lambda: self._commands > commands, COMMAND_PATIENCE_SECONDS)

    def _counts(self) -> dict[str, int]:
        return {"collisions": self._simulator.collisions, "falls": int(self._simulator.has_fallen)}

    def _publish_state(self) -> None:
        base, messages = self._simulator.base, ros_messages(self._simulator.stamp_ns, ODOM_FRAME)
        self._clock.publish(Clock(clock=messages.stamp()))
        self._transforms.publish(messages.transform(BASE_FRAME, as_transform(base.odometry)))
        odometry = messages.odometry(BASE_FRAME, as_transform(base.odometry))
        odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = base.velocity.tolist()
        self._odometry.publish(odometry)
        self._true_poses.publish(messages.in_frame(PLACE_FRAME).odometry(BASE_FRAME, base.place_from_base))
        for name, count in self._counts().items():
            if count != self._published.get(name):
                self._published[name] = count
                self._counters[name].publish(UInt32(data=count))
                if count:
                    mishap = "fell" if name == "falls" else f"hit something ({self._simulator.last_hit})"
                    self._node.get_logger().warning(f"the robot {mishap} after {base.travelled:.1f} m")


def main() -> int:
    return run_node("sim", lambda node: SimNode(node).run)

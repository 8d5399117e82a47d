"""Plays a device, video, image folder or bag as a camera."""

import time
from collections.abc import Iterator

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from psd_perception.data.messages.topics import camera_info_beside
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.source import DEFAULT_FRAME, Capture, Unreadable
from psd_perception.errors import PsdError
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import run_node, wait_for_perception
from psd_perception.ros.settings import SourceSettings

LONGEST_GAP_SECONDS = 2.0  # a longer one in a recording's times is not played
WARN_EVERY_SECONDS = 10.0


class SourceNode:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, Parameters(node, SourceSettings).current
        if not self._settings.source:
            raise PsdError("the parameter `source` is empty; give a device, video, image, folder or bag")
        self._intrinsics = self._settings.intrinsics()
        self._source = open_source(self._settings.source, self._settings.bag_topic, size=self._settings.image_size())
        self._images = node.create_publisher(Image, self._settings.image_topic, 2)
        # Beside the images wherever they are remapped to, which is where subscribers look.
        info_topic = self._settings.camera_info_topic or camera_info_beside(self._images.topic_name)
        self._infos = node.create_publisher(CameraInfo, info_topic, 2)

    def run(self) -> None:
        wait_for_perception(self._node, self._images)
        due, previous_ns = time.monotonic(), 0
        for capture in self._captures():
            if not self._source.live:
                gap = ((capture.stamp_ns or 0) - previous_ns) / 1e9
                due += gap if 0 < gap < LONGEST_GAP_SECONDS else 1 / self._settings.rate
                due, previous_ns = max(due, time.monotonic()), capture.stamp_ns or 0
                time.sleep(max(due - time.monotonic(), 0))
            self._publish(capture)

    def _captures(self) -> Iterator[Capture]:
        while True:
            played, cause = False, f"{self._settings.source} has no frames"
            for capture in self._source:
                if isinstance(capture, Unreadable):
                    cause = capture.cause
                    self._node.get_logger().warning(cause, throttle_duration_sec=WARN_EVERY_SECONDS)
                else:
                    played = True
                    yield capture
            if not played:
                raise PsdError(cause)
            if not self._settings.loop:
                return

    def _publish(self, capture: Capture) -> None:
        messages = ros_messages(
            self._node.get_clock().now().nanoseconds, self._settings.frame_id or capture.frame_id or DEFAULT_FRAME
        )
        height, width = capture.image.shape[:2]
        try:
            if camera := self._intrinsics.camera(width, height, capture.calibration, self._source.topic):
                self._infos.publish(messages.camera_info(camera))
        except PsdError as error:
            # All zeros means "not calibrated", and withdraws the CameraInfo of the frames before.
            self._infos.publish(CameraInfo())
            self._node.get_logger().warning(str(error), throttle_duration_sec=WARN_EVERY_SECONDS)
        self._images.publish(messages.image(capture.image, "rgb8"))


def main() -> int:
    return run_node("source", lambda node: SourceNode(node).run)

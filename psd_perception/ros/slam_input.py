"""The SLAM node's input: the rgbd/ topics, and what the perception node was told of the camera's mounting."""

import threading
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.messages.encodings import decode_depth_message, decode_message, stamp_ns
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.process import PERCEPTION_NODE

TOPICS = {"rgbd/image": Image, "rgbd/depth": Image, "rgbd/camera_info": CameraInfo}
QUEUE = 5
MOUNTING = ("base_frame", "base_height", "camera_height", "camera_pitch")
PATIENCE_SECONDS = 10.0


@dataclass(frozen=True)
class RgbdFrame:
    image: np.ndarray
    depth: np.ndarray
    camera: Camera
    stamp_ns: int
    frame_id: str


class SlamInput:
    def __init__(self, node: Node) -> None:
        self._node, self._newest = node, Mailbox[list[Any]]()
        self._recent: dict[str, deque[Any]] = {topic: deque(maxlen=QUEUE) for topic in TOPICS}
        for topic, kind in TOPICS.items():
            node.create_subscription(kind, topic, partial(self._on_message, topic), QUEUE)
        self._parameters = node.create_client(GetParameters, f"{PERCEPTION_NODE}/get_parameters")

    def _on_message(self, topic: str, message: Any) -> None:
        # message_filters keeps the latest stamps, and so stalls when time starts again.
        self._recent[topic].appendleft(message)
        same = [[each for each in recent if stamp_ns(each) == stamp_ns(message)] for recent in self._recent.values()]
        if all(same):
            self._newest.put([messages[0] for messages in same])

    def take(self) -> RgbdFrame:
        """Waits for a frame, and skips all but the newest."""
        messages = self._newest.take()
        assert messages  # the mailbox is never closed
        image, depth, info = messages
        camera = Intrinsics().camera(image.width, image.height, Calibration.from_message(info), "rgbd/image")
        if not (camera and stamp_ns(image) and image.header.frame_id):
            raise PsdError("the images need intrinsics, stamps and a frame_id")
        images = decode_message(image), decode_depth_message(depth)
        return RgbdFrame(*images, camera, stamp_ns(image), image.header.frame_id)

    def mounting(self) -> PipelineSettings:
        answered = threading.Event()
        if self._parameters.wait_for_service(PATIENCE_SECONDS):
            reply = self._parameters.call_async(GetParameters.Request(names=list(MOUNTING)))
            reply.add_done_callback(lambda _: answered.set())
            if answered.wait(PATIENCE_SECONDS):
                frame, *numbers = reply.result().values
                values = [frame.string_value, *(number.double_value for number in numbers)]
                return PipelineSettings.parse(dict(zip(MOUNTING, values, strict=True)), PERCEPTION_NODE)
        self._node.get_logger().warning("no perception node told the camera's height and tilt, so TF alone is used")
        return PipelineSettings()

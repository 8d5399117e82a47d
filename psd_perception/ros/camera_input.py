"""The node's side of the camera: its subscriptions, and why nothing arrives when nothing does."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSCompatibility, qos_check_compatible
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo

from psd_perception.data.calibration import Calibration
from psd_perception.data.frame import Frame
from psd_perception.data.messages.encodings import decode_message, stamp_ns
from psd_perception.data.messages.reading import read_message
from psd_perception.data.messages.topics import COMPRESSED_SUFFIX, camera_info_beside
from psd_perception.errors import PsdError, naming
from psd_perception.geometry.camera import Camera
from psd_perception.outputs.topics import IMAGE, INFO
from psd_perception.ros.health import Health
from psd_perception.ros.process import steady_clock
from psd_perception.ros.qos import LATCHED
from psd_perception.ros.receiver import receive_serialised
from psd_perception.ros.settings import PerceptionSettings

SILENCE_SECONDS = 3.0
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
STAMP_END = 12  # in a serialised message that begins with a header


@dataclass(frozen=True)
class SerialisedMessage:
    """Most images are dropped, so only one that is taken up gets deserialised."""

    content: bytes
    received_at: float


def resolve_topics(node: Node, settings: PerceptionSettings) -> tuple[str, str]:
    """The images' topic and their CameraInfo's. A name that is derived follows the remap of the one it comes from."""

    def resolve(usual: str, derived: str) -> str:
        is_remapped = node.resolve_topic_name(usual) != node.resolve_topic_name(usual, only_expand=True)
        return str(node.resolve_topic_name(usual if is_remapped else derived))

    base = node.resolve_topic_name(settings.image_topic.removesuffix(COMPRESSED_SUFFIX))
    is_compressed = settings.subscribed_topic.endswith(COMPRESSED_SUFFIX)
    images = resolve(settings.subscribed_topic, base.removesuffix(COMPRESSED_SUFFIX) + COMPRESSED_SUFFIX)
    images = images if is_compressed else base
    return images, resolve(settings.info_topic, settings.camera_info_topic or camera_info_beside(images))


class CameraInput:
    def __init__(
        self, node: Node, settings: PerceptionSettings, health: Health, hand_on: Callable[[SerialisedMessage], None]
    ) -> None:
        self._node, self._health, self._hand_on = node, health, hand_on
        self._intrinsics = settings.intrinsics()
        self.topic, self._info_topic = resolve_topics(node, settings)
        is_compressed = any(name.endswith(COMPRESSED_SUFFIX) for name in (settings.subscribed_topic, self.topic))
        self._type = COMPRESSED_IMAGE if is_compressed else IMAGE
        self._info: bytes | None = None
        self._cameras: dict[tuple[bytes, int, int], Camera] = {}  # the last one, by its CameraInfo and its size
        self._images: Subscription | None = None
        self._heard_at, self.received = 0.0, 0
        # At once, because a CameraInfo that is sent only once may come while the engines are built.
        receive_serialised(node, INFO, self._info_topic, self._on_info)
        self._latch_search = node.create_timer(0.5, self._look_for_latched_info, clock=steady_clock())

    def start(self) -> None:
        """Subscribes to the images, which tells a player that it can begin."""
        self._heard_at = time.monotonic()
        self._images = receive_serialised(self._node, self._type, self.topic, self._on_image)
        self._node.get_logger().info(f"ready for images on {self.topic}")

    def stop(self) -> None:
        images, self._images = self._images, None
        if images:
            self._node.destroy_subscription(images)

    def _on_image(self, serialised: bytes) -> None:
        self._heard_at = time.monotonic()
        self.received += 1
        self._hand_on(SerialisedMessage(serialised, self._heard_at))

    def _on_info(self, serialised: bytes) -> None:
        self._info = serialised

    def _look_for_latched_info(self) -> None:
        # Only a latched subscription gets a CameraInfo that was sent once, before this node started.
        # It would clash with an ordinary publisher, so it is made only when there is a latched one.
        if self._info:
            self._latch_search.cancel()
            return
        publishers = self._node.get_publishers_info_by_topic(self._info_topic)
        if any(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers):
            self._node.create_subscription(CameraInfo, self._info_topic, self._on_info, LATCHED, raw=True)
            self._latch_search.cancel()

    def decode(self, serialised: SerialisedMessage) -> tuple[Frame, str]:
        """The frame, and the id of its TF frame."""
        message = read_message(self._type, serialised.content)
        with naming(self.topic):
            image = decode_message(message)
        return Frame(image, self._camera(image.shape[1], image.shape[0]), stamp_ns(message)), message.header.frame_id

    def _camera(self, width: int, height: int) -> Camera | None:
        info = self._info or b""
        if camera := self._cameras.get(key := (info[STAMP_END:], width, height)):
            return camera
        try:
            reported = Calibration.from_message(read_message(INFO, info)) if info else None
            if camera := self._intrinsics.camera(width, height, reported, self.topic):
                self._cameras = {key: camera}
                return camera
            cause = f"no CameraInfo on {self._info_topic}"
        except PsdError as error:
            cause = str(error)
        self._health.warn(
            "depth, normals and points are withheld", f"{cause}. Give camera_info_topic, calibration or hfov_deg"
        )
        return None

    def silence(self) -> str | None:
        """Why no images are coming, or None while they are."""
        if not (images := self._images) or time.monotonic() - self._heard_at < SILENCE_SECONDS:
            return None
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            kinds = {IMAGE, COMPRESSED_IMAGE}
            own = self._node.get_publisher_names_and_types_by_node(self._node.get_name(), self._node.get_namespace())
            others = {name for name, types in self._node.get_topic_names_and_types() if kinds & set(types)}
            others -= {self.topic, *(name for name, _ in own)}
            hint = f"; set image_topic to one of {', '.join(sorted(others))}" if others else ""
            return f"nothing publishes {self.topic}{hint}"
        if all(publisher.topic_type != self._type for publisher in publishers):
            return f"{self.topic} carries {publishers[0].topic_type}, not {self._type}"
        matches = [qos_check_compatible(publisher.qos_profile, images.qos_profile) for publisher in publishers]
        if all(verdict == QoSCompatibility.ERROR for verdict, _ in matches):
            reason = matches[0][1].removeprefix("ERROR: ").rstrip("; ")
            return f"QoS mismatch on {self.topic}; check qos_overrides: {reason}"
        return f"{self.topic} has a publisher, but no image has come for {SILENCE_SECONDS:g} s"

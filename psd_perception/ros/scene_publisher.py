"""Reconstructs and publishes scenes. That has a thread and a rate of its own, so that no frame waits for it."""

import time
from collections import deque

from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.data.robot import Transforms
from psd_perception.errors import PsdError
from psd_perception.outputs.scene_topics import SCENE_TOPICS, SceneMessages, SceneTopic
from psd_perception.pipeline.scene.detection import Rectangle
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.tracking import ObjectTracker
from psd_perception.ros.frame_publisher import Result
from psd_perception.ros.health import Health
from psd_perception.ros.qos import best_effort, output_publisher
from psd_perception.ros.settings import PerceptionSettings

DETECTOR_PATIENCE_SECONDS = 0.5  # for a detector that is slower than this node
OLDEST_DETECTIONS_NS = 300_000_000


class ScenePublisher:
    def __init__(self, node: Node, settings: PerceptionSettings, transforms: Transforms | None, health: Health) -> None:
        self._fixed_frame, self._detections_topic = settings.scene_frame, settings.scene_detections_topic
        self._transforms, self._health = transforms, health
        self._publishers = {topic: output_publisher(node, topic.kind, topic.name) for topic in SCENE_TOPICS}
        self._tracker = ObjectTracker()
        self._detections: deque[Detection2DArray] = deque(maxlen=30)
        if topic := self._detections_topic:
            node.create_subscription(Detection2DArray, topic, self._on_detections, best_effort())

    def _on_detections(self, message: Detection2DArray) -> None:
        self._detections.append(message)

    def wanted(self) -> list[SceneTopic]:
        return [topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def publish(self, reconstructor: Reconstructor, result: Result) -> None:
        messages, wanted = result.messages, self.wanted()
        rectangles = self._rectangles(messages.stamp_ns)
        if rectangles and not any(reconstructor.spec.kind_named(each.name) for each in rectangles):
            names, kinds = sorted({each.name for each in rectangles}), reconstructor.spec.kinds
            self._health.warn("the scene leaves objects out", f"{', '.join(names)}; its kinds are {', '.join(kinds)}")
        scene = reconstructor.run(result.perception, rectangles, any(topic.needs_meshes for topic in wanted))
        frame_from_level = scene.camera_from_level
        if self._fixed_frame and self._transforms:
            fixed_from_camera = self._transforms.transform(self._fixed_frame, messages.frame_id, messages.stamp_ns)
            frame_from_level = fixed_from_camera @ frame_from_level
            messages = messages.in_frame(self._fixed_frame)
        scene = self._tracker.identify(scene, messages.stamp_ns, frame_from_level if self._fixed_frame else None)
        scene_messages = SceneMessages(messages, scene, frame_from_level)
        for topic in wanted:
            self._publishers[topic].publish(topic.build(scene_messages))

    def _rectangles(self, image_ns: int) -> list[Rectangle] | None:
        if not (topic := self._detections_topic):
            return None
        deadline = time.monotonic() + DETECTOR_PATIENCE_SECONDS
        while not (self._detections and stamp_ns(self._detections[-1]) >= image_ns) and time.monotonic() < deadline:
            time.sleep(0.01)
        nearest = min(self._detections.copy(), key=lambda each: abs(stamp_ns(each) - image_ns), default=None)
        # A detector that is silent must not look like an empty room.
        if nearest is None or abs(stamp_ns(nearest) - image_ns) > OLDEST_DETECTIONS_NS:
            raise PsdError(f"nothing from the time of the image on {topic}")
        rectangles = []
        for each in (each for each in nearest.detections if each.results):
            best, box = max((result.hypothesis for result in each.results), key=lambda x: x.score), each.bbox
            centre = box.center.position
            rectangles.append(Rectangle(best.class_id, (centre.x, centre.y), (box.size_x, box.size_y), best.score))
        return rectangles

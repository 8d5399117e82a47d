"""The node's scene. It has a thread and a rate of its own, so that it never holds a frame up."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from psd_perception.data.messages.building import Messages
from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.errors import PsdError
from psd_perception.geometry.floor import Floor
from psd_perception.outputs.scene_topics import SCENE_TOPICS, SceneMessages, SceneTopic
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene.detection import Rectangle
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.tracking import Tracker
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.qos import best_effort, output_publisher
from psd_perception.ros.robot_input import RobotInput
from psd_perception.ros.settings import PerceptionSettings

DETECTOR_PATIENCE_SECONDS = 0.5  # for a detector that is slower than this node
OLDEST_DETECTIONS_NS = 300_000_000
TILT_GAIN = 0.4


@dataclass(frozen=True)
class Job:
    messages: Messages
    perception: Perception


class SceneOutput:
    def __init__(
        self, node: Node, parameters: Parameters[PerceptionSettings], robot: RobotInput, warn: Callable[[str], None]
    ) -> None:
        self._parameters, self._robot, self._warn = parameters, robot, warn
        self._publishers = {topic: output_publisher(node, topic.kind, topic.name) for topic in SCENE_TOPICS}
        self.jobs: Mailbox[Job] = Mailbox()
        self._tracker, self._due = Tracker(), 0.0
        self._up: np.ndarray | None = None
        self._detections: deque[Detection2DArray] = deque(maxlen=30)
        if topic := parameters.current.scene_detections_topic:
            node.create_subscription(Detection2DArray, topic, self._on_detections, best_effort())

    def _on_detections(self, message: Detection2DArray) -> None:
        self._detections.append(message)

    def wanted(self) -> list[SceneTopic]:
        return [topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def estimated_floor(self) -> Floor | None:
        """For a camera whose height is given, and whose tilt is not."""
        settings = self._parameters.current
        return Floor(self._up, settings.camera_height) if settings.lacks_tilt and self._up is not None else None

    def offer(self, messages: Messages, found: Perception) -> None:
        settings = self._parameters.current
        if self.is_due() and (self.wanted() or settings.lacks_tilt):
            self._due = time.monotonic() + 1 / settings.scene_rate
            self.jobs.put(Job(messages, found))

    def serve(self, reconstructor: Reconstructor, job: Job) -> None:
        messages, fixed_frame, wanted = job.messages, self._parameters.current.scene_frame, self.wanted()
        rectangles = self._rectangles(messages.stamp_ns) if wanted else []
        if rectangles and not any(reconstructor.spec.kind_named(each.name) for each in rectangles):
            names = ", ".join(sorted({each.name for each in rectangles}))
            self._warn(f"the scene leaves out {names}: its kinds are {', '.join(reconstructor.spec.kinds)}")
        scene = reconstructor.run(job.perception, rectangles, any(x.needs_meshes for x in wanted))
        up = scene.up if self._up is None else self._up + TILT_GAIN * (scene.up - self._up)
        self._up, frame_from_level = up / np.linalg.norm(up), scene.camera_from_level
        if not wanted:
            return
        if fixed_frame:
            frame_from_level = self._robot.lookup(fixed_frame, messages.frame_id, messages.stamp_ns) @ frame_from_level
            messages = messages.in_frame(fixed_frame)
        scene = self._tracker.identify(scene, messages.stamp_ns, frame_from_level if fixed_frame else None)
        for topic in wanted:
            self._publishers[topic].publish(topic.build(SceneMessages(messages, scene, frame_from_level)))

    def _rectangles(self, image_ns: int) -> list[Rectangle] | None:
        if not (topic := self._parameters.current.scene_detections_topic):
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

"""One camera's node. Work goes one way, through mailboxes in which the newest frame wins:

    receiving -> inference -> publishing -> scene

Each has a thread. Inference owns what is remembered of the camera's pictures. Publishing owns what is remembered of the
results: tilt, scale and steadying. The scene's thread owns its objects' ids. Each frame carries its own settings.
"""

import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
from rclpy.lifecycle import LifecycleNode

from psd_perception.data.stamps import StampFiller
from psd_perception.errors import PsdError
from psd_perception.geometry.floor import Floor
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.blind_range import blind_range
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.ros.camera_input import CameraInput, SerialisedMessage
from psd_perception.ros.frame_publisher import FramePublisher, Result
from psd_perception.ros.frozen_camera import FrozenCameraDetector
from psd_perception.ros.health import NOT_FRESH, STALE_SECONDS, Health
from psd_perception.ros.lifecycle import Lifecycle
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.receiver import serve_clock_in_thread
from psd_perception.ros.robot_input import RobotInput
from psd_perception.ros.scene_publisher import ScenePublisher
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.runtime.backend import Backend


class PerceptionNode:
    def __init__(self, node: LifecycleNode, parameters: Parameters[PerceptionSettings], spec: NetworkSpec) -> None:
        settings = parameters.current
        self._parameters = parameters
        self._to_infer: Mailbox[SerialisedMessage] = Mailbox()
        self._to_publish: Mailbox[Result] = Mailbox()
        self._to_reconstruct: Mailbox[Result] = Mailbox()
        self._threads: list[threading.Thread] = []
        serve_clock_in_thread(node)
        self._health = Health(node, self)
        self._camera = CameraInput(node, settings, self._health, self._to_infer.put)
        self._frozen_camera = FrozenCameraDetector(node)
        self._stamps = StampFiller()
        self._robot = RobotInput(node, settings, self._health)
        self._frames = FramePublisher(node, spec, self._health)
        self._scenes = ScenePublisher(node, settings, self._robot.transforms, self._health) if settings.scene else None
        self._lifecycle = Lifecycle(node, self._camera.start, self._camera.stop)
        self._backend = "starting"
        # The publishing thread alone writes these two.
        self._latest: Result | None = None
        self._scene_due_at = 0.0

    def start(self, backend: Backend, reconstructor: Reconstructor | None) -> None:
        self._backend = backend.describe()
        pipeline = Pipeline(backend)
        loops = {
            "inference": partial(self._inference_loop, pipeline),
            "publishing": partial(self._publishing_loop, pipeline),
        }
        if self._scenes and reconstructor:
            loops["scene"] = partial(self._scene_loop, self._scenes, reconstructor)
        for name, loop in loops.items():
            thread = threading.Thread(target=loop, name=name, daemon=True)
            thread.start()
            self._threads.append(thread)
        self._lifecycle.set_loaded(self._parameters.current.autostart)

    def close(self) -> None:
        for waited_for in (self._lifecycle, self._to_infer, self._to_publish, self._to_reconstruct):
            waited_for.close()
        for thread in self._threads:
            thread.join()

    def _inference_loop(self, pipeline: Pipeline) -> None:
        while image := self._to_infer.take():
            if self._frames.is_wanted() or (self._scene_is_wanted() and time.monotonic() >= self._scene_due_at):
                started = time.monotonic()
                with self._health.supervising("inference"):
                    self._to_publish.put(self._infer(pipeline, image))
                self._keep_to_rate(started)

    def _infer(self, pipeline: Pipeline, image: SerialisedMessage) -> Result:
        settings = self._parameters.current
        frame, own_frame_id = self._camera.decode(image)
        frame_id = settings.frame_id or own_frame_id
        floor = self._floor(frame_id, frame.stamp_ns, settings)
        ranges = self._ranges(frame_id, frame.stamp_ns)
        frozen = self._frozen_camera.check(frame.image, frame.stamp_ns, settings.frozen_timeout)
        sequence_ns = self._stamps.fill(frame.stamp_ns, round(image.received_at * 1e9))
        inferred = pipeline.infer(replace(frame, stamp_ns=sequence_ns, floor=floor, ranges=ranges), settings)
        inferred = replace(inferred, warning=inferred.warning or frozen)
        return Result(ros_messages(frame.stamp_ns, frame_id), inferred, image.received_at)

    def _floor(self, frame_id: str, stamp_ns: int, settings: PerceptionSettings) -> Floor | None:
        with self._health.warning_of("obstacles and scan are withheld, and the floor does not correct the scale"):
            if floor := self._robot.floor(frame_id, stamp_ns):
                return floor
            if not settings.camera_height and any(topic.needs_floor for topic in self._frames.wanted()):
                raise PsdError("the camera's pose is unknown. Give base_frame, or camera_height and camera_pitch")
        return None

    def _ranges(self, frame_id: str, stamp_ns: int) -> np.ndarray | None:
        with self._health.warning_of("the scale is not corrected from ranges"):
            return self._robot.ranges(frame_id, stamp_ns)
        return None

    def _keep_to_rate(self, started: float) -> None:
        # In short sleeps, so that a new max_rate takes effect at once.
        while (rate := self._parameters.current.max_rate) and (left := started + 1 / rate - time.monotonic()) > 0:
            if self._to_infer.closed:
                return
            if 1 / rate > STALE_SECONDS:
                self._health.warn(NOT_FRESH, f"max_rate allows only one in {1 / rate:.1f} s")
            time.sleep(min(left, 0.1))

    def _publishing_loop(self, pipeline: Pipeline) -> None:
        """Refining is done here, so that the network can already work on the next frame."""
        while result := self._to_publish.take():
            if self._lifecycle.active:
                with self._health.supervising("publishing"):
                    self._publish(pipeline, result)

    def _publish(self, pipeline: Pipeline, inferred: Result) -> None:
        scene_is_due = self._take_scene_turn()
        refined = replace(inferred, perception=pipeline.refine(self._with_odometry(inferred)))
        if conflicts := refined.perception.scale.conflicts:
            self._health.warn("the robot's measurements disagree", " | ".join(conflicts))
        self._frames.publish(refined)
        self._latest = refined
        if scene_is_due and self._scene_is_wanted():
            self._to_reconstruct.put(refined)

    def _with_odometry(self, inferred: Result) -> Perception:
        """It is looked up this late because odometry that lags the image has come while the network ran."""
        found, header = inferred.perception, inferred.messages
        with self._health.warning_of("the scale is not corrected from odometry"):
            if (
                pose := self._robot.odometry(header.frame_id, header.stamp_ns, found.settings.camera_pitch)
            ) is not None:
                return replace(found, frame=replace(found.frame, odometry=pose))
        return found

    def _take_scene_turn(self) -> bool:
        if (now := time.monotonic()) < self._scene_due_at:
            return False
        self._scene_due_at = now + 1 / self._parameters.current.scene_rate
        return True

    def _scene_is_wanted(self) -> bool:
        return bool(self._scenes and self._scenes.wanted())

    def _scene_loop(self, scenes: ScenePublisher, reconstructor: Reconstructor) -> None:
        while result := self._to_reconstruct.take():
            if self._lifecycle.active:
                with self._health.supervising("the scene"), self._health.warning_of("the scene is withheld"):
                    scenes.publish(reconstructor, result)

    # What Health asks, in the callbacks' thread.

    def input_fault(self) -> str | None:
        return self._camera.silence()

    def pause(self) -> str | None:
        if not self._lifecycle.loaded:
            return "starting; the first start builds the engines"
        if not self._lifecycle.active:
            return "inactive: waiting for the lifecycle transition `activate`"
        return None if self._frames.is_wanted() or self._scene_is_wanted() else "idle: no output has a subscriber"

    def owes_every_frame(self) -> bool:
        return self._frames.is_wanted()

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {
            "model": self._parameters.current.model,
            "backend": self._backend,
            "received": self._camera.received,
            "dropped": self._to_infer.replaced + self._to_publish.replaced,
        }
        if result := self._latest:
            latest = result.perception
            facts |= {"scale": f"{latest.scale.factor:.3f}", "scale_source": latest.scale.source}
            if latest.floor and latest.camera:
                blind = blind_range(latest.estimate, latest.floor, latest.settings.obstacle_min_height)
                facts["blind_range_m"] = f"{blind:.2f}"
            if assumption := self._robot.assumed_mounting(result.messages.frame_id):
                facts["odometry"] = assumption
        return facts

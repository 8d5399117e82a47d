"""One camera's node. Receiving, inference and publishing each have a thread, and the newest frame wins."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from rclpy.lifecycle import LifecycleNode

from psd_perception.data.messages.building import Messages
from psd_perception.errors import PsdError
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.blind_range import blind_range
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.ros.camera_input import Arrival, CameraInput
from psd_perception.ros.health import Health
from psd_perception.ros.lifecycle import Lifecycle
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.outputs import Outputs
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.robot_input import RobotInput
from psd_perception.ros.scene_output import SceneOutput
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.runtime.backend import Backend


@dataclass(frozen=True)
class Result:
    messages: Messages
    perception: Perception
    received_at: float


class PerceptionNode:
    def __init__(self, node: LifecycleNode, parameters: Parameters[PerceptionSettings], spec: NetworkSpec) -> None:
        self._parameters = parameters
        self._arrivals: Mailbox[Arrival] = Mailbox()
        self._results: Mailbox[Result] = Mailbox()
        self._threads: list[threading.Thread] = []
        self._backend = "starting"
        self._input = CameraInput(node, parameters.current, self._arrivals.put)
        self._latest: Perception | None = None
        self._robot = RobotInput(node, parameters.current)
        self._outputs = Outputs(node, spec)
        self._lifecycle = Lifecycle(node, self._input.start, self._input.stop)
        self._health = Health(node, self._input.silence, self._pause, self._facts)
        self._scene = None
        if parameters.current.scene:
            self._scene = SceneOutput(node, parameters, self._robot, self._health.record_warning)

    def start(self, backend: Backend, reconstructor: Reconstructor | None) -> None:
        self._backend = backend.describe()
        pipeline = Pipeline(backend)
        duties = [partial(self._infer_arrivals, pipeline), partial(self._publish_results, pipeline)]
        if self._scene and reconstructor:
            duties.append(partial(self._publish_scenes, self._scene, reconstructor))
        for work in duties:
            thread = threading.Thread(target=work, daemon=True)
            thread.start()
            self._threads.append(thread)
        self._lifecycle.set_loaded(self._parameters.current.autostart)

    def close(self) -> None:
        for waited_for in (self._lifecycle, self._arrivals, self._results):
            waited_for.close()
        if self._scene:
            self._scene.jobs.close()
        for thread in self._threads:
            thread.join()

    def _infer_arrivals(self, pipeline: Pipeline) -> None:
        while arrival := self._arrivals.take():
            if self._outputs.wanted() or (self._scene and self._scene.is_due() and self._scene.wanted()):
                started = time.monotonic()
                with self._surviving():
                    self._infer(pipeline, arrival)
                self._keep_to_rate(started)

    def _infer(self, pipeline: Pipeline, arrival: Arrival) -> None:
        settings, received = self._parameters.current, self._input.decode(arrival)
        frame, frame_id = received.frame, settings.frame_id or received.frame_id
        # Without these the depth is still good, so they only warn. The more serious warning comes last, and stays.
        with self._warning("the scale is not corrected from ranges"):
            frame = replace(frame, ranges=self._robot.ranges(frame_id, frame.stamp_ns))
        with self._warning("obstacles and scan are withheld, and the floor does not correct the scale"):
            estimated = self._scene.estimated_floor() if self._scene else None
            frame = replace(frame, floor=self._robot.floor(frame_id, frame.stamp_ns) or estimated)
            if not (frame.floor or settings.camera_height) and any(t.needs_floor for t in self._outputs.wanted()):
                raise PsdError("the camera's pose is unknown. Give base_frame, or camera_height and camera_pitch")
        pipeline.settings = settings
        perception = pipeline.infer(frame)
        if perception.warning:
            self._health.record_warning(f"all outputs are unknown: {perception.warning}")
        elif received.no_camera_because:
            self._health.record_warning(
                f"depth, normals and points are withheld: {received.no_camera_because}. "
                "Give camera_info_topic, calibration or hfov_deg"
            )
        self._results.put(Result(ros_messages(frame.stamp_ns, frame_id), perception, arrival.received_at))

    @contextmanager
    def _warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except PsdError as error:
            self._health.record_warning(f"{consequence}: {error}")

    def _keep_to_rate(self, started: float) -> None:
        # In short sleeps, so that a new max_rate takes effect at once.
        while (rate := self._parameters.current.max_rate) and (left := started + 1 / rate - time.monotonic()) > 0:
            if self._arrivals.closed:
                return
            time.sleep(min(left, 0.1))

    def _publish_results(self, pipeline: Pipeline) -> None:
        """Steadying is done here, so that the network can already work on the next frame."""
        while result := self._results.take():
            if self._lifecycle.active:
                with self._surviving():
                    self._latest = perception = pipeline.refine(result.perception)
                    self._outputs.publish(result.messages, perception)
                    self._health.record_frame(result.received_at)
                    if self._scene:
                        self._scene.offer(result.messages, perception)

    def _publish_scenes(self, output: SceneOutput, reconstructor: Reconstructor) -> None:
        while job := output.jobs.take():
            if self._lifecycle.active:
                with self._surviving(), self._warning("the scene is withheld"):
                    output.serve(reconstructor, job)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """One bad frame is reported, and must not take the robot's perception down with it."""
        try:
            yield
        except Exception as error:
            self._health.record_failure(f"dropped a frame: {error if isinstance(error, PsdError) else repr(error)}")

    def _pause(self) -> str | None:
        if not self._lifecycle.loaded:
            return "starting; the first start builds the engines"
        return None if self._lifecycle.active else "inactive: waiting for the lifecycle transition `activate`"

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {
            "model": self._parameters.current.model,
            "backend": self._backend,
            "received": self._input.received,
            "dropped": self._arrivals.replaced + self._results.replaced,
        }
        if latest := self._latest:
            facts |= {"scale": f"{latest.scale.factor:.3f}", "scale_source": latest.scale.source}
            if latest.floor and latest.camera:
                blind = blind_range(latest.estimate, latest.floor, latest.settings.obstacle_min_height)
                facts["blind_range_m"] = f"{blind:.2f}"
        return facts

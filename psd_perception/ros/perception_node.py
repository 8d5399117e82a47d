"""The main node. Receiving, inference and publishing each have a thread, and the newest frame wins."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rclpy.node import Node
from std_msgs.msg import Header

from psd_perception.errors import PsdError
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.ros.camera_input import Arrival, CameraInput
from psd_perception.ros.health import Health
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.outputs import Outputs
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import run_node
from psd_perception.ros.settings import CHANGEABLE_WHILE_RUNNING, PerceptionSettings
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.selection import open_backend


@dataclass(frozen=True)
class Result:
    header: Header
    perception: Perception
    received_at: float


class PerceptionNode:
    def __init__(self, node: Node) -> None:
        self._log = node.get_logger()
        self._parameters = Parameters(node, PerceptionSettings, CHANGEABLE_WHILE_RUNNING)
        self._checkpoint = Checkpoint.open(self._parameters.current.model)
        self._arrivals: Mailbox[Arrival] = Mailbox()
        self._results: Mailbox[Result] = Mailbox()
        self._backend = "starting"
        self._input = CameraInput(node, self._parameters.current, self._arrivals.put)
        self._outputs = Outputs(node, self._checkpoint.spec)
        self._health = Health(node, self._input.silence, self._facts)

    def run(self) -> None:
        pipeline = Pipeline(open_backend(self._checkpoint, self._parameters.current.backend))
        self._backend, self._health.starting = f"{pipeline.backend.name}: {pipeline.backend.probe()}", False
        self._arrivals.discard()  # it may be as old as the engine build
        self._log.info(f"ready for images on {self._input.topic}")
        publishing = threading.Thread(target=self._publish_results, name="publishing")
        publishing.start()
        try:
            while arrival := self._arrivals.take():
                if self._outputs.wanted():
                    started = time.monotonic()
                    with self._surviving():
                        self._infer(pipeline, arrival)
                    self._keep_to_rate(started)
        finally:
            self._results.close()
            publishing.join()

    def _infer(self, pipeline: Pipeline, arrival: Arrival) -> None:
        settings, received = self._parameters.current, self._input.decode(arrival)
        pipeline.max_width = settings.max_width
        perception = pipeline.run(received.frame)
        if perception.warning:
            self._health.record_warning(f"all outputs are unknown: {perception.warning}")
        elif received.no_camera_because:
            self._health.record_warning(
                f"depth, normals and points are withheld: {received.no_camera_because}. "
                "Give camera_info_topic, calibration or hfov_deg"
            )
        header = Header(stamp=received.header.stamp, frame_id=settings.frame_id or received.header.frame_id)
        self._results.put(Result(header, perception, arrival.received_at))

    def _keep_to_rate(self, started: float) -> None:
        # In short sleeps, so that a new max_rate takes effect at once.
        while (rate := self._parameters.current.max_rate) and (left := started + 1 / rate - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def _publish_results(self) -> None:
        while result := self._results.take():
            with self._surviving():
                self._outputs.publish(result.header, result.perception, self._parameters.current)
                self._health.record_frame(result.received_at)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """One bad frame is reported, and must not take the robot's perception down with it."""
        try:
            yield
        except Exception as error:
            self._health.record_failure(f"dropped a frame: {error if isinstance(error, PsdError) else repr(error)}")

    def _facts(self) -> dict[str, object]:
        return {
            "model": self._parameters.current.model,
            "backend": self._backend,
            "received": self._input.received,
            "dropped": self._arrivals.replaced + self._results.replaced,
        }


def main() -> int:
    return run_node("perception", lambda node: PerceptionNode(node).run)

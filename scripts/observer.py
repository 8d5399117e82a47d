"""Launches camera.launch.py, and receives its depth, labels and points as a user's program would."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from psd_perception.data.messages.encodings import stamp_ns

# The CameraInfo is too small to get lost, so it shows a frame whose other messages all were.
TIMED_TOPICS = {"depth/camera_info": CameraInfo, "depth/image": Image, "labels/image": Image, "points": PointCloud2}
PATIENCE_SECONDS = 15


class Observer(Node):
    def __init__(self, namespace: str, launch: subprocess.Popen) -> None:
        super().__init__("observer", namespace=namespace)
        self.launch, self._spinner = launch, SingleThreadedExecutor()
        self._spinner.add_node(self)
        self.latest: dict[str, Any] = {}
        self.latencies: list[float] = []
        self._completed_at: list[float] = []
        self._waiting: dict[int, int] = defaultdict(lambda: len(TIMED_TOPICS))
        for topic, message_type in TIMED_TOPICS.items():
            self.listen(topic, message_type)
        self.memory_mb: list[str] = []
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 1)

    def spin_until(self, done: Callable[[], object], patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not done() and time.monotonic() < deadline:
            if self.launch.poll() is not None:
                sys.exit("the launch ended early; its messages are above")
            self._spinner.spin_once(timeout_sec=0.05)
        return bool(done())

    def measure(self, seconds: float) -> tuple[float, list[float]]:
        """The rate of whole frames over the next seconds, and the latency of each in ms."""
        first = len(self.latencies)
        self.spin_until(lambda: False, seconds)
        self.spin_until(lambda: len(self.latencies) > first + 1, PATIENCE_SECONDS)
        if len(times := self._completed_at[first:]) < 2:
            sys.exit("the results stopped coming; the node's messages are above")
        return (len(times) - 1) / (times[-1] - times[0]), self.latencies[first:]

    def incomplete(self) -> int:
        """Frames between the first whole one and the last that lack a message."""
        whole = [stamp for stamp, missing in self._waiting.items() if not missing]
        first, last = min(whole), max(whole)
        return sum(first < stamp < last for stamp in self._waiting) - max(len(whole) - 2, 0)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        values = (value for status in report.status for value in status.values)
        self.memory_mb += [value.value for value in values if value.key == "memory_mb" and self.latencies]

    def listen(self, topic: str, message_type: type) -> None:
        self.create_subscription(message_type, topic, partial(self._on_message, topic), 10)

    def _on_message(self, topic: str, message: Any) -> None:
        self.latest[topic], stamp = message, stamp_ns(message)
        self._waiting[stamp] -= topic in TIMED_TOPICS
        if topic in TIMED_TOPICS and not self._waiting[stamp]:
            self._completed_at.append(time.monotonic())
            self.latencies.append((self.get_clock().now().nanoseconds - stamp) / 1e6)


def by_name(arguments: list[str]) -> dict[str, str]:
    return dict(argument.partition(":=")[::2] for argument in arguments)


@contextmanager
def observing(arguments: list[str]) -> Iterator[Observer]:
    """From when results flow, until the block ends or Ctrl-C comes."""
    launch = subprocess.Popen(
        ["ros2", "launch", "psd_perception", "camera.launch.py", *arguments], start_new_session=True
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        observer = Observer(by_name(arguments).get("namespace", "psd"), launch)
        observer.spin_until(lambda: observer.latest, patience=float("inf"))  # the first start builds the engines
        if not observer.spin_until(lambda: len(observer.latencies) > 2, PATIENCE_SECONDS):
            sys.exit("no depth came. For your own source, add calibration:=FILE or hfov_deg:=DEGREES")
        yield observer
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if launch.poll() is None:
            os.killpg(launch.pid, signal.SIGINT)
            launch.wait()
        rclpy.try_shutdown()

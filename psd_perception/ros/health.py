"""The node's entry on /diagnostics, and the same findings in its log."""

import resource
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from psd_perception.ros.process import steady_clock

Reason = Callable[[], str | None]

WINDOW_SECONDS = 5.0
PROBLEM_SHOWN_SECONDS = 2.0
LOG_EVERY_SECONDS = 10.0


class Health:
    """`obstacle` and `pause` say why nothing comes out, if so: by a fault, or as it should be.

    `facts` are reported beside the rate and latency.
    """

    def __init__(self, node: Node, obstacle: Reason, pause: Reason, facts: Callable[[], dict[str, object]]) -> None:
        self._node, self._obstacle, self._pause, self._facts = node, obstacle, pause, facts
        self._lock = threading.Lock()
        self._frames: deque[tuple[float, float]] = deque(maxlen=1000)  # when published, and the latency
        self._problems: dict[bytes, tuple[float, str]] = {}  # the latest of each level, and when it was
        self._logged_at: dict[bytes, float] = {}
        self.published = self.failed = 0
        # Not diagnostic_updater: its timer stops with simulated time, just when the cause is wanted.
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        node.create_timer(1.0, self._report, clock=steady_clock())

    def record_frame(self, received_at: float) -> None:
        now = time.monotonic()
        with self._lock:
            self.published += 1
            self._frames.append((now, now - received_at))

    def record_warning(self, text: str) -> None:
        self._record(DiagnosticStatus.WARN, text)

    def record_failure(self, text: str) -> None:
        self.failed += 1
        self._record(DiagnosticStatus.ERROR, text)

    def _record(self, level: bytes, text: str) -> None:
        now = time.monotonic()
        with self._lock:
            # Throttled by level, as a text can hold numbers that change with each frame.
            due = now - self._logged_at.get(level, -LOG_EVERY_SECONDS) >= LOG_EVERY_SECONDS
            self._problems[level] = (now, text)
            if due:
                self._logged_at[level] = now
        if due:
            self._node.get_logger().warning(text)

    def _report(self) -> None:
        if obstacle := self._obstacle():
            self._record(DiagnosticStatus.ERROR, obstacle)
        now = time.monotonic()
        with self._lock:
            recent = [frame for frame in self._frames if now - frame[0] < WINDOW_SECONDS]
            problems = [
                (level, text) for level, (at, text) in self._problems.items() if now - at < PROBLEM_SHOWN_SECONDS
            ]
        if problems:
            level, message = max(problems)
        elif pause := self._pause():
            level, message = DiagnosticStatus.WARN, pause
        else:
            level, message = DiagnosticStatus.OK, "running" if recent else "idle: no output has a subscriber"
        rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else 0.0
        latency = f"{1000 * statistics.median(frame[1] for frame in recent):.1f}" if recent else ""
        figures = {"rate_hz": f"{rate:.1f}", "latency_ms": latency, "published": self.published, "failed": self.failed}
        figures["memory_mb"] = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20
        values = [KeyValue(key=name, value=str(value)) for name, value in (self._facts() | figures).items()]
        # The namespace tells one camera's node from another's.
        name, camera = self._node.get_fully_qualified_name(), self._node.get_namespace()
        report = DiagnosticArray(
            status=[DiagnosticStatus(level=level, name=name, message=message, hardware_id=camera, values=values)]
        )
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

"""The node's entry on /diagnostics, and the same findings in its log. OK means that fresh, usable results go out."""

import resource
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from psd_perception.errors import PsdError
from psd_perception.ros.process import steady_clock

REPORT_EVERY_SECONDS = 1.0
WINDOW_SECONDS = 5.0
PROBLEM_SHOWN_SECONDS = 2.0
LOG_EVERY_SECONDS = 10.0
STALE_SECONDS = 2.0  # Nav2's collision monitor stops the robot on older data
HUNG_SECONDS = 5.0
NOT_FRESH = "results are not fresh"


class Monitored(Protocol):
    """What is asked of the node for each report."""

    def input_fault(self) -> str | None:
        """Why no images come, if none do."""

    def pause(self) -> str | None:
        """Why nothing is meant to go out, if so."""

    def owes_every_frame(self) -> bool:
        """Whether something subscribes to a topic that goes at the camera's rate."""

    def facts(self) -> dict[str, object]:
        """Reported beside the rate and latency."""


class _Problem(NamedTuple):
    level: bytes
    text: str
    at: float


class _Published(NamedTuple):
    at: float
    received_at: float


class Health:
    """Any thread may record. The callbacks' thread reports."""

    def __init__(self, node: Node, monitored: Monitored) -> None:
        self._node, self._monitored = node, monitored
        self._lock = threading.Lock()
        self._results: deque[_Published] = deque(maxlen=1000)
        self._problems: dict[str, _Problem] = {}  # the latest about each subject
        self._logged_at: dict[str, float] = {}
        self._busy_since: dict[str, float] = {}
        self._owed_since: float | None = None
        self._published = self._failed = 0
        # Not diagnostic_updater: its timer stops with simulated time, just when the cause is wanted.
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        node.create_timer(REPORT_EVERY_SECONDS, self._report, clock=steady_clock())

    def record_result(self, received_at: float) -> None:
        with self._lock:
            self._published += 1
            self._results.append(_Published(time.monotonic(), received_at))

    def warn(self, consequence: str, cause: str) -> None:
        """`consequence` is a fixed text, and `cause` may change with each frame."""
        self._record(consequence, DiagnosticStatus.WARN, f"{consequence}: {cause}")

    @contextmanager
    def warning_of(self, consequence: str) -> Iterator[None]:
        """For a step that the frame can do without."""
        try:
            yield
        except PsdError as error:
            self.warn(consequence, str(error))

    @contextmanager
    def supervising(self, stage: str) -> Iterator[None]:
        """Reports a stage that hangs or fails. One bad frame must not take the robot's perception down with it."""
        with self._lock:
            self._busy_since[stage] = time.monotonic()
        try:
            yield
        except Exception as error:
            with self._lock:
                self._failed += 1
            cause = error if isinstance(error, PsdError) else repr(error)
            self._record(stage, DiagnosticStatus.ERROR, f"dropped a frame: {cause}")
        finally:
            with self._lock:
                del self._busy_since[stage]

    def _record(self, subject: str, level: bytes, text: str) -> None:
        now = time.monotonic()
        with self._lock:
            self._problems[subject] = _Problem(level, text, now)
            if now - self._logged_at.get(subject, -LOG_EVERY_SECONDS) < LOG_EVERY_SECONDS:
                return
            self._logged_at[subject] = now
        self._node.get_logger().warning(text)

    def _report(self) -> None:
        now = time.monotonic()
        with self._lock:
            results, busy_since = list(self._results), dict(self._busy_since)
        if fault := self._monitored.input_fault():
            self._record("input", DiagnosticStatus.ERROR, fault)
        for stage, since in busy_since.items():
            if now - since > HUNG_SECONDS:
                self._record(stage, DiagnosticStatus.ERROR, f"{stage} has hung on one frame for {now - since:.0f} s")
        level, message = self._status(results, now)
        values = self._monitored.facts() | self._figures([each for each in results if now - each.at < WINDOW_SECONDS])
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=message,
            hardware_id=self._node.get_namespace(),  # tells one camera's node from another's
            values=[KeyValue(key=name, value=str(value)) for name, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _status(self, results: list[_Published], now: float) -> tuple[bytes, str]:
        pause = self._monitored.pause()
        self._owed_since = (self._owed_since or now) if not pause and self._monitored.owes_every_frame() else None
        with self._lock:
            problems = [each for each in self._problems.values() if now - each.at < PROBLEM_SHOWN_SECONDS]
        if problems:
            problems.sort(reverse=True)
            return problems[0].level, " | ".join(each.text for each in problems)
        if reason := pause or self._staleness(results, now):
            return DiagnosticStatus.WARN, reason
        return DiagnosticStatus.OK, "running"

    def _staleness(self, results: list[_Published], now: float) -> str | None:
        if not results:
            return "waiting for the first result"
        if self._owed_since is None:
            return None
        if (age := now - results[-1].received_at) > STALE_SECONDS:
            return f"{NOT_FRESH}: the newest is of an image that came {age:.1f} s ago"
        # At a low rate each result is fresh for a moment, which must not make the status flicker.
        if len(results) > 1 and results[-2].at > self._owed_since:
            oldest_in_use = results[-1].at - results[-2].received_at
            if oldest_in_use > STALE_SECONDS:
                return f"{NOT_FRESH}: each is {oldest_in_use:.1f} s old when the next replaces it"
        return None

    def _figures(self, recent: list[_Published]) -> dict[str, object]:
        rate = (len(recent) - 1) / (recent[-1].at - recent[0].at) if len(recent) > 1 else 0.0
        latencies = [each.at - each.received_at for each in recent]
        return {
            "rate_hz": f"{rate:.1f}",
            "latency_ms": f"{1000 * statistics.median(latencies):.1f}" if recent else "",
            "published": self._published,
            "failed": self._failed,
            "memory_mb": int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20,
        }

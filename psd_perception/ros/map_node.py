"""Fuses the perception node's outputs into a map. It has a process of its own, so that those keep their rate."""

import os
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import cv2
import open3d
from rclpy.node import Node
from vision_msgs.msg import LabelInfo

from psd_perception.errors import PsdError
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.storage import load_map
from psd_perception.network.spec import UNKNOWN_LABEL
from psd_perception.outputs.topics import LABEL_INFO_TOPIC
from psd_perception.ros.map_input import WARN_EVERY_SECONDS, MapInput
from psd_perception.ros.map_output import MapOutput
from psd_perception.ros.map_settings import MapNodeSettings
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import run_node
from psd_perception.ros.qos import LATCHED

PERIOD_SECONDS = 1.0
PUBLISHING_SHARE = 0.05  # of one core. So a large map is published less often
# Of the machine. Niceness is not enough: the perception's threads wait for each other, so any delay slows them all.
FUSING_SHARE = 0.05
TIMED_VIEWS, LONGEST_VIEW_SECONDS = 50, 2.0


class MapNode:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, Parameters(node, MapNodeSettings).current
        self._saved = load_map(Path(self._settings.map_load).expanduser()) if self._settings.map_load else None
        self._input, self._output = MapInput(node, self._settings), MapOutput(node, self._settings.map_frame)
        self._classes: tuple[str, ...] = ()
        self._view_costs: deque[float] = deque(maxlen=TIMED_VIEWS)
        node.create_subscription(LabelInfo, LABEL_INFO_TOPIC, self._on_label_info, LATCHED)

    def _on_label_info(self, message: LabelInfo) -> None:
        named = sorted((each.class_id, each.class_name) for each in message.class_map)
        self._classes = tuple(name for label, name in named if label != UNKNOWN_LABEL)

    def run(self) -> None:
        threading.Thread(target=self._input.run, name="placing views", daemon=True).start()
        os.nice(self._settings.map_niceness)  # on Linux, of this thread alone
        if self._saved:
            self._output.publish(self._saved, None)
        while not self._classes:
            if self._input.views:
                self._warn(f"waiting for {LABEL_INFO_TOPIC}; a map needs a model with labels")
            time.sleep(0.1)
        mapper = Mapper(self._classes, self._settings, self._settings.robot, self._saved)
        has_changed, due = False, 0.0
        while True:
            has_changed |= self._take_in(mapper)
            if has_changed and time.monotonic() >= due:
                started = time.thread_time()
                self._output.publish(mapper.map(), mapper.route)
                has_changed, due = False, time.monotonic() + (time.thread_time() - started) / PUBLISHING_SHARE
                if not mapper.has_floor:
                    self._warn(
                        "the grid is unknown until the floor is seen, or the camera's height and pitch are given"
                    )
            time.sleep(PERIOD_SECONDS)

    def _take_in(self, mapper: Mapper) -> bool:
        """Returns whether the map changed."""
        changes = [self._add_view(mapper) for _ in range(len(self._input.views))]
        return self._attempt(lambda: mapper.follow_path(self._input.take_path())) or any(changes)

    def _add_view(self, mapper: Mapper) -> bool:
        """Also paces the views to come, so that fusing them takes only its share of the machine."""
        started = time.thread_time()
        has_changed = self._attempt(lambda: mapper.add(*self._input.views.popleft()))
        self._view_costs.append(time.thread_time() - started)
        affordable = statistics.fmean(self._view_costs) / (FUSING_SHARE * len(os.sched_getaffinity(0)))
        self._input.seconds_between_views = min(affordable, LONGEST_VIEW_SECONDS)
        return has_changed

    def _attempt(self, change: Callable[[], bool]) -> bool:
        try:
            return change()
        except PsdError as error:
            self._warn(str(error))
            return False

    def _warn(self, text: str) -> None:
        self._node.get_logger().warning(text, throttle_duration_sec=WARN_EVERY_SECONDS)


def main() -> int:
    if hasattr(open3d.utility, "set_max_threads"):  # older releases take OMP_NUM_THREADS
        open3d.utility.set_max_threads(1)
    cv2.setNumThreads(1)
    return run_node("map", lambda node: MapNode(node).run)

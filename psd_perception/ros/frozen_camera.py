"""Recognises a driver that has lost its camera, and sends old pictures with new stamps."""

import time
import zlib
from collections import deque

import numpy as np
from rclpy.node import Node

REMEMBERED_PICTURES = 8  # a driver may go round its ring of buffers
LEAST_ROW_STEP, MOST_ROWS = 8, 135  # up to 1080p, every row of a codec's blocks is seen
DAY_NS = 86400 * 10**9


class FrozenCameraDetector:
    """A real sensor's noise makes each picture new. A simulator has none, so it is never taken for frozen."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._checksums: deque[int] = deque(maxlen=REMEMBERED_PICTURES)
        self._last_new_at = 0.0

    def check(self, image: np.ndarray, stamp_ns: int, timeout: float) -> str | None:
        """Says why the picture cannot be believed, if it cannot."""
        if not timeout:
            return None
        rows = image[:: max(LEAST_ROW_STEP, len(image) // MOST_ROWS)]
        checksum, now = zlib.crc32(rows.tobytes()), time.monotonic()
        if checksum not in self._checksums:
            self._checksums.append(checksum)
            self._last_new_at = now
        if now - self._last_new_at <= timeout or self._is_simulated(stamp_ns):
            return None
        return (
            f"the camera is frozen, with no new picture for {now - self._last_new_at:.0f} s; "
            "restart its driver, or for a still image set frozen_timeout to 0"
        )

    def _is_simulated(self, stamp_ns: int) -> bool:
        # /clock alone proves nothing: it may be from a simulator that shares a real robot's network.
        has_own_time = self._node.count_publishers("/clock") and abs(time.time_ns() - stamp_ns) > DAY_NS
        return bool(self._node.get_parameter("use_sim_time").value or has_own_time)

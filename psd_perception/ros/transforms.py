"""The robot's live TF tree."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, ExtrapolationException, TransformException, TransformListener

from psd_perception.data.robot import NotConnectedError, NotKnownThenError
from psd_perception.geometry import rigid
from psd_perception.ros.receiver import serve_in_thread

PATIENCE_SECONDS = 0.2  # a moving joint's transform may come after the image, and only ten times a second
POLL_SECONDS = 0.005
HISTORY_NS = 10 * 10**9


class LiveTransforms:
    """A thread of its own fills it, and any other may read it."""

    def __init__(self, node: Node) -> None:
        self._buffer = Buffer(Duration(nanoseconds=HISTORY_NS))
        self._listener = TransformListener(self._buffer, node)
        serve_in_thread(node, self._listener.tf_sub)
        self._given_up_at: dict[tuple[str, str], int] = {}  # the newest stamp of each pair that was waited for in vain
        # After a jump back, tf2 would refuse all that is new as too old. Clearing keeps the static transforms.
        backwards = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=False)
        self._jump = node.get_clock().create_jump_callback(backwards, post_callback=lambda _: self._buffer.clear())

    def transform(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        self._catch_up(target, source, stamp_ns)
        with self._explaining(target, source):
            link = self._buffer.lookup_transform_core(target, source, Time(nanoseconds=stamp_ns))
        return rigid.from_pose(rigid.pose_of(link.transform))

    def newest_ns(self, target: str, source: str) -> int:
        if target == source:
            return 0  # tf2 would refuse a frame that it has not heard of
        with self._explaining(target, source):
            return int(self._buffer.get_latest_common_time(target, source).nanoseconds)

    def chain(self, frame: str) -> list[str]:
        parents, chain = self._parents(), [frame]
        while (parent := parents.pop(chain[-1], "NO_PARENT")) != "NO_PARENT":
            chain.append(parent)
        return chain

    def moves(self, frame: str) -> bool:
        with suppress(NotConnectedError, NotKnownThenError):
            return self.newest_ns(self.chain(frame)[-1], frame) != 0
        return False

    def _parents(self) -> dict[str, str]:
        # tf2 has no other public way to ask for a parent.
        return dict(re.findall(r"Frame (\S+) exists with parent (\S+)\.", self._buffer.all_frames_as_string()))

    @contextmanager
    def _explaining(self, target: str, source: str) -> Iterator[None]:
        try:
            yield
        except ExtrapolationException as error:
            raise NotKnownThenError(f"no TF from '{source}' to '{target}': {error}") from error
        except TransformException as error:
            frames = sorted({frame for link in self._parents().items() for frame in link} - {"NO_PARENT"})
            known = ", ".join(frames) or "none"
            raise NotConnectedError(f"no TF from '{source}' to '{target}' (TF's frames: {known})") from error

    def _catch_up(self, target: str, source: str, stamp_ns: int) -> None:
        """Waits for transforms that are late. Ones that have stopped are waited for once, and not for every frame."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while 0 < (newest_ns := self.newest_ns(target, source)) < stamp_ns:
            if newest_ns == self._given_up_at.get((target, source)) or time.monotonic() > deadline:
                self._given_up_at[target, source] = newest_ns
                return
            time.sleep(POLL_SECONDS)
        if stamp_ns and newest_ns - stamp_ns > HISTORY_NS:
            self._buffer.clear()  # time has started again, and this node's clock was not told: a bag that loops

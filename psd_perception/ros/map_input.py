"""Turns the perception node's outputs and TF into views with their poses."""

import threading
import time
from collections import OrderedDict, deque
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node

from psd_perception.data.calibration import Calibration
from psd_perception.data.messages.encodings import decode_depth_message, stamp_ns
from psd_perception.data.messages.reading import read_message
from psd_perception.data.robot import NotKnownThenError, floor_at
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.cloud import POINT
from psd_perception.mapping.poses import poses_at
from psd_perception.mapping.view import View, measured_floor
from psd_perception.outputs.topics import CLOUD, IMAGE, INFO
from psd_perception.ros.camera_input import STAMP_END
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.map_settings import MapNodeSettings
from psd_perception.ros.receiver import receive_serialised
from psd_perception.ros.transforms import LiveTransforms

INPUTS = {"points": CLOUD, "depth/image": IMAGE, "confidence/image": IMAGE, "depth/camera_info": INFO}
PATH = "nav_msgs/msg/Path"
UNFINISHED_FRAMES = 4
LEAST_VIEW_SECONDS = 0.2
MOST_WAITING_VIEWS = 300  # a minute's, which come while a large map is made again
POSE_PATIENCE_SECONDS = 2.0  # a SLAM gives a frame's pose only when it has tracked that frame
WARN_EVERY_SECONDS = 10.0


class PlacedView(NamedTuple):
    view: View
    map_from_camera: np.ndarray
    odom_from_camera: np.ndarray | None


class MapInput:
    """`run` fills `views`, from which one other thread may take."""

    def __init__(self, node: Node, settings: MapNodeSettings) -> None:
        self._node, self._settings, self._mounted_floor = node, settings, measured_floor(settings.robot)
        self._transforms = LiveTransforms(node)
        self._lock, self._frames = threading.Lock(), Mailbox[dict[str, bytes]]()
        self._unfinished: OrderedDict[bytes, dict[str, bytes]] = OrderedDict()
        self._paths: deque[bytes] = deque(maxlen=1)
        self.views: deque[PlacedView] = deque(maxlen=MOST_WAITING_VIEWS)
        self.seconds_between_views = 0.0  # that thread can ask for fewer
        for topic, kind in INPUTS.items():
            receive_serialised(node, kind, topic, partial(self._on_output, topic), depth=2)
        if settings.map_path_topic:
            receive_serialised(node, PATH, settings.map_path_topic, lambda path: self._paths.append(path))

    def _on_output(self, topic: str, message: bytes) -> None:
        with self._lock:
            frame = self._unfinished.setdefault(stamp := message[4:STAMP_END], {})
            frame[topic] = message
            if len(frame) == len(INPUTS):
                self._frames.put(self._unfinished.pop(stamp))
            elif len(self._unfinished) > UNFINISHED_FRAMES:
                self._unfinished.popitem(last=False)

    def run(self) -> None:
        while frame := self._frames.take():
            due = time.monotonic() + max(LEAST_VIEW_SECONDS, self.seconds_between_views)
            try:
                self.views.append(self._place(*(read_message(kind, frame[topic]) for topic, kind in INPUTS.items())))
            except PsdError as error:
                self._node.get_logger().warning(f"not mapping: {error}", throttle_duration_sec=WARN_EVERY_SECONDS)
            time.sleep(max(due - time.monotonic(), 0))

    def _place(self, cloud: Any, depth: Any, confidence: Any, info: Any) -> PlacedView:
        settings, frame_id, stamp = self._settings, cloud.header.frame_id, stamp_ns(cloud)
        if cloud.point_step != POINT.itemsize:
            raise PsdError("`points` is not the perception node's cloud")
        poses, floor = self._poses(frame_id, stamp), self._mounted_floor
        if settings.base_frame:
            floor = floor_at(self._transforms, frame_id, stamp, settings.base_frame, settings.base_height)
        view = View.from_outputs(
            cloud.data.view(POINT).reshape(cloud.height, cloud.width),
            decode_depth_message(depth),
            confidence.data.reshape(depth.height, depth.width),
            Calibration.from_message(info).camera(depth.width, depth.height),
            stamp,
            floor,
        )
        return PlacedView(view, *poses)

    def _poses(self, frame_id: str, stamp: int) -> tuple[np.ndarray, np.ndarray | None]:
        deadline = time.monotonic() + POSE_PATIENCE_SECONDS
        while True:
            try:
                return poses_at(self._transforms, self._settings.map_frame, frame_id, stamp)
            except NotKnownThenError:
                if (
                    time.monotonic() > deadline
                    or self._transforms.newest_ns(self._settings.map_frame, frame_id) > stamp
                ):
                    raise
            time.sleep(0.02)

    def take_path(self) -> dict[int, np.ndarray]:
        """The poses by stamp of the newest path since the last call, if any."""
        if not self._paths:
            return {}
        path = read_message(PATH, self._paths.pop())
        if path.poses and path.header.frame_id != self._settings.map_frame:
            raise PsdError(f"the path is in the frame '{path.header.frame_id}', not in '{self._settings.map_frame}'")
        poses = {stamp_ns(each): each.pose for each in path.poses}
        if len(poses) == 1 < len(path.poses):
            raise PsdError("the path's poses have no stamps of their own")
        return {stamp: _as_transform(pose.position, pose.orientation) for stamp, pose in poses.items()}


def _as_transform(position: Any, turn: Any) -> np.ndarray:
    return rigid.from_pose([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w])

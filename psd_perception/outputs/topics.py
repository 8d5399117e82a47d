"""The output topics, for the node and for a bag alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from psd_perception.data.images import to_millimetres
from psd_perception.data.messages.building import Messages
from psd_perception.network.spec import Task
from psd_perception.outputs.overlay import draw_overlay
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.sightlines import BEARING_STEP

IMAGE, INFO, CLOUD, SCAN = (f"sensor_msgs/msg/{name}" for name in ("Image", "CameraInfo", "PointCloud2", "LaserScan"))
LABEL_INFO_TOPIC, TF_TOPIC = "labels/label_info", "/tf"
XYZ = [(axis, "<f4") for axis in "xyz"]
# Nav2's ObstacleLayer takes a scan only once TF reaches 50 ms past its stamp, and gives up after 0.3 s, which is before
# a slow robot's next frame. The odd half keeps this stamp off those of later frames, and outlasts tf2's rounding.
LEVEL_FRAME_VALID_NS = 50_500_000


@cache
def own_frame(namespace: str, name: str) -> str:
    """The name of a TF frame that the node adds, which two cameras must not share."""
    return "_".join([*filter(None, namespace.split("/")), name])


@dataclass(frozen=True)
class Topic:
    name: str
    kind: str
    needs: Task | None
    build: Callable[[Messages, Perception], Any]
    needs_floor: bool = False
    unknown: Callable[[Perception], np.ndarray] | None = None  # which beams or points are, where doubt leaves some out

    def can_be_filled(self, found: Perception) -> bool:
        return self.needs in (None, *found.tasks) and bool(not self.needs_floor or found.floor)


def _depth(messages: Messages, found: Perception) -> Any:
    encoding = found.settings.depth_encoding
    return messages.image(found.depth if encoding == "32FC1" else to_millimetres(found.depth), encoding)


def _scan(messages: Messages, found: Perception) -> Any:
    scan = found.scan
    return messages.laser_scan(scan.ranges, scan.angle_min, BEARING_STEP, (scan.range_min, scan.range_max))


def _obstacles(messages: Messages, found: Perception) -> Any:
    return messages.cloud(found.obstacles.view(XYZ).T, dense=True)


def _unknown_beams(found: Perception) -> np.ndarray:
    return np.isnan(found.scan.ranges)


def _unknown_points(found: Perception) -> np.ndarray:
    return np.isnan(found.trusted_depth[::8, ::8])


# In the order of publishing: what a robot acts on goes first.
TOPICS = (
    Topic("scan", SCAN, "depth", _scan, needs_floor=True, unknown=_unknown_beams),
    Topic("obstacles", CLOUD, "depth", _obstacles, needs_floor=True, unknown=_unknown_beams),
    Topic("depth/camera_info", INFO, "depth", lambda m, found: m.camera_info(found.mapping.output_camera)),
    Topic("depth/image", IMAGE, "depth", _depth),
    Topic("labels/image", IMAGE, "labels", lambda m, found: m.image(found.labels, "mono8")),
    Topic("points", CLOUD, "depth", lambda m, found: m.cloud(found.cloud), unknown=_unknown_points),
    Topic("rgbd/camera_info", INFO, "depth", lambda m, found: m.camera_info(found.rgbd_camera)),
    Topic("rgbd/image", IMAGE, "depth", lambda m, found: m.image(found.rgbd_image, "rgb8")),
    Topic("rgbd/depth", IMAGE, "depth", lambda m, found: m.image(found.rgbd_depth, "32FC1"), unknown=_unknown_points),
    Topic("confidence/image", IMAGE, "depth", lambda m, found: m.image(found.confidence, "mono8")),
    Topic("normals/image", IMAGE, "normals", lambda m, found: m.image(found.normals, "32FC3")),
    Topic("overlay/image", IMAGE, None, lambda m, found: m.image(draw_overlay(found), "rgb8")),
)


def build_messages(
    messages: Messages, found: Perception, namespace: str, wanted: Callable[[Topic], bool]
) -> Iterator[tuple[str, Any]]:
    """The name and message of each topic that is wanted and can be filled. Each is built as it is taken."""
    for topic in TOPICS:
        if not (wanted(topic) and topic.can_be_filled(found)):
            continue
        if topic.kind == SCAN and (floor := found.floor):
            # The transform goes first, so that it is there when the scan is looked up.
            level = own_frame(namespace, "level")
            yield TF_TOPIC, messages.transform(level, floor.camera_from_level, LEVEL_FRAME_VALID_NS)
            yield topic.name, topic.build(messages.in_frame(level), found)
        else:
            yield topic.name, topic.build(messages, found)

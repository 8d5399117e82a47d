"""The map's topics and services."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from rosidl_runtime_py.utilities import get_service

from psd_perception.data.messages.building import Messages
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.mapping.map import Map
from psd_perception.mapping.storage import prepare_folder, save_map
from psd_perception.outputs.scene_topics import SceneMessages
from psd_perception.outputs.topics import CLOUD
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.ros.messages import message_type, ros_messages
from psd_perception.ros.qos import LATCHED

TOPICS = {
    "map": "nav_msgs/msg/OccupancyGrid",
    "map/points": CLOUD,
    "map/objects": "vision_msgs/msg/Detection3DArray",
    "map/markers": "visualization_msgs/msg/MarkerArray",
}
LEVEL_COSINE = math.cos(math.radians(5))
NO_MAP = "nothing has been mapped yet"


def _grid_message(messages: Messages, map_: Map) -> Any:
    grid, corner = map_.grid, np.eye(4)
    corner[:2, 3] = grid.origin
    height, width = grid.cells.shape
    # Nav2 ignores an origin's height and turn, and resizes its costmap whenever x or y changes.
    origin = corner if map_.map_from_level[2, 2] > LEVEL_COSINE else map_.map_from_level @ corner
    origin[2, 3] = (map_.map_from_level @ corner)[2, 3]
    layout = {"resolution": grid.resolution, "width": width, "height": height, "origin": messages.pose(origin)}
    info = messages.make("nav_msgs/msg/MapMetaData", map_load_time=messages.stamp(), **layout)
    return messages.stamped(TOPICS["map"], info=info, data=grid.cells.ravel())


def _object_messages(messages: Messages, map_: Map, objects: tuple[SceneObject, ...]) -> SceneMessages:
    outline = Box.spanning(np.append(map_.grid.origin, 0), np.append(map_.grid.far_corner, 0), 0)
    return SceneMessages(messages, Scene(np.array([0, -1.0, 0]), outline, objects), map_.map_from_level)


class MapOutput:
    """One thread publishes. The services answer from the last map that it did."""

    def __init__(self, node: Node, map_frame: str) -> None:
        self._node, self._map_frame = node, map_frame
        self._publishers = {
            name: node.create_publisher(message_type(kind), name, LATCHED) for name, kind in TOPICS.items()
        }
        self._latest: tuple[Map, np.ndarray | None] | None = None
        node.create_service(get_service("psd_perception/srv/FindObject"), "map/find", self._find)
        node.create_service(get_service("psd_perception/srv/SaveMap"), "map/save", self._save)

    def _messages(self) -> Messages:
        return ros_messages(self._node.get_clock().now().nanoseconds, self._map_frame)

    def publish(self, map_: Map, route: np.ndarray | None) -> None:
        self._latest, messages = (map_, route), self._messages()
        objects = _object_messages(messages, map_, map_.objects)
        self._publishers["map"].publish(_grid_message(messages, map_))
        self._publishers["map/points"].publish(messages.cloud(map_.cloud_in_map_frame[None], dense=True))
        self._publishers["map/objects"].publish(objects.detections())
        self._publishers["map/markers"].publish(objects.markers())
        if map_.map_from_level[2, 2] <= LEVEL_COSINE:
            self._node.get_logger().warning(
                f"the floor is not level in the frame '{self._map_frame}', so Nav2 cannot use the grid", once=True
            )

    def _find(self, request: Any, response: Any) -> Any:
        try:
            if not self._latest:
                raise PsdError(NO_MAP)
            map_, messages = self._latest[0], self._messages()
            if not (objects := map_.find(request.name)):
                raise PsdError("none has been seen")
        except PsdError as error:
            response.message = str(error)
            return response
        whole = _object_messages(messages, map_, tuple(objects)).whole()
        x, y, z = rigid.apply(map_.map_from_level, objects[0].box.centre)
        response.found, response.header, response.objects = True, whole.header, whole.objects
        response.message = (
            f"{objects[0].name} {objects[0].id} is at x={x:.2f}, y={y:.2f}, z={z:.2f} in {self._map_frame}"
        )
        if (goal := map_.goal_at(objects)) is not None:
            response.has_goal = True
            response.goal = messages.stamped(
                "geometry_msgs/msg/PoseStamped", pose=messages.pose(map_.map_from_level @ goal)
            )
        return response

    def _save(self, request: Any, response: Any) -> Any:
        try:
            if not (latest := self._latest):
                raise PsdError(NO_MAP)
            if not request.folder:
                raise PsdError("give a folder")
            prepare_folder(folder := Path(request.folder).expanduser().absolute(), request.overwrite)
            save_map(latest[0], folder, latest[1])
        except PsdError as error:
            response.message = str(error)
        else:
            response.success, response.message = True, f"saved to {folder}"
        return response

"""The scene's output topics."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psd_perception.data.messages.building import Messages
from psd_perception.geometry.boxes import EDGES, UNIT_CORNERS, Box
from psd_perception.geometry.mesh import Mesh
from psd_perception.outputs.overlay import LABEL_COLOURS
from psd_perception.pipeline.scene.scene import Scene, SceneObject

LINE_LIST, TEXT, TRIANGLE_LIST = 5, 9, 11  # Marker's types
DELETE_ALL = 3
LINE_WIDTH_M, TEXT_HEIGHT_M = 0.012, 0.1
# Python makes an object of each point of a message, so a mesh is sent with no more detail than it has.
MESH_CELLS, MARKER_CELLS = 10, 7


@dataclass(frozen=True)
class SceneMessages:
    messages: Messages
    scene: Scene
    frame_from_level: np.ndarray
    _poses: dict[tuple[float, ...], Any] = field(default_factory=dict, init=False)

    def _pose(self, box: Box) -> Any:
        """A box's pose is in five messages, and its quaternion is slow to find."""
        if (place := (*box.centre.tolist(), box.yaw)) not in self._poses:
            self._poses[place] = self.messages.pose(self.frame_from_level @ box.pose)
        return self._poses[place]

    def _mesh(self, mesh: Mesh) -> Any:
        triangles, vertices = self.messages.triangles(mesh.faces), self.messages.points(mesh.vertices)
        return self.messages.make("shape_msgs/msg/Mesh", triangles=triangles, vertices=vertices)

    def whole(self) -> Any:
        messages, scene = self.messages, self.scene
        objects = [
            messages.make(
                "psd_perception/msg/SceneObject",
                id=each.id,
                label=each.label,
                score=each.score,
                pose=self._pose(each.box),
                size=messages.vector(each.box.size),
                **({"mesh": self._mesh(each.mesh.coarsened(MESH_CELLS))} if each.mesh else {}),
            )
            for each in scene.objects
        ]
        room = {"room_pose": self._pose(scene.room), "room_size": messages.vector(scene.room.size)}
        pitch, roll = scene.tilt
        return messages.stamped(
            "psd_perception/msg/Scene", camera_pitch=pitch, camera_roll=roll, objects=objects, **room
        )

    def detections(self) -> Any:
        messages, make = self.messages, self.messages.make

        def detection(each: SceneObject) -> Any:
            result = make(
                "vision_msgs/msg/ObjectHypothesisWithPose",
                hypothesis=make("vision_msgs/msg/ObjectHypothesis", class_id=each.name, score=each.score),
                pose=make("geometry_msgs/msg/PoseWithCovariance", pose=self._pose(each.box)),
            )
            box = make(
                "vision_msgs/msg/BoundingBox3D", center=self._pose(each.box), size=messages.vector(each.box.size)
            )
            return messages.stamped("vision_msgs/msg/Detection3D", results=[result], bbox=box, id=str(each.id))

        return messages.stamped("vision_msgs/msg/Detection3DArray", detections=[*map(detection, self.scene.objects)])

    def markers(self) -> Any:
        messages, kind = self.messages, "visualization_msgs/msg/Marker"

        def marker(group: str, id_: int, box: Box, rgb: Any, scale: float, **fields: Any) -> Any:
            colour = messages.make(
                "std_msgs/msg/ColorRGBA", **dict(zip("rgb", (rgb / 255).tolist(), strict=True)), a=1.0
            )
            sized = messages.vector(np.full(3, scale))
            return messages.stamped(kind, ns=group, id=id_, pose=self._pose(box), color=colour, scale=sized, **fields)

        def outline(group: str, id_: int, box: Box, rgb: Any) -> Any:
            points = messages.points(UNIT_CORNERS[np.ravel(EDGES)] * box.size)
            return marker(group, id_, box, rgb, LINE_WIDTH_M, type=LINE_LIST, points=points)

        markers = [messages.stamped(kind, action=DELETE_ALL), outline("room", 0, self.scene.room, np.full(3, 220))]
        for each in self.scene.objects:
            box, rgb = each.box, LABEL_COLOURS[each.label]
            above = Box(box.centre + np.array([0, 0, box.size[2] / 2 + TEXT_HEIGHT_M]), box.size, box.yaw)
            markers.append(outline("boxes", each.id, box, rgb))
            markers.append(
                marker("names", each.id, above, rgb, TEXT_HEIGHT_M, type=TEXT, text=f"{each.name} {each.id}")
            )
            if each.mesh:
                mesh = each.mesh.coarsened(MARKER_CELLS)
                points = messages.points(mesh.vertices)
                corners = [points[index] for index in mesh.faces.ravel().tolist()]
                markers.append(marker("meshes", each.id, box, rgb, 1.0, type=TRIANGLE_LIST, points=corners))
        return messages.make("visualization_msgs/msg/MarkerArray", markers=markers)


@dataclass(frozen=True)
class SceneTopic:
    name: str
    kind: str
    build: Callable[[SceneMessages], Any]
    needs_meshes: bool


SCENE_TOPICS = (
    SceneTopic("scene/detections", "vision_msgs/msg/Detection3DArray", SceneMessages.detections, False),
    SceneTopic("scene", "psd_perception/msg/Scene", SceneMessages.whole, True),
    SceneTopic("scene/markers", "visualization_msgs/msg/MarkerArray", SceneMessages.markers, True),
)

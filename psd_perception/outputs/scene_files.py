"""A scene as files: JSON, a GLB, and a picture with the boxes drawn in."""

import json
from typing import Any

import cv2
import numpy as np
import trimesh

from psd_perception.data.images import encode_png
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import EDGES, Box
from psd_perception.outputs.overlay import LABEL_COLOURS, caption
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene.scene import Scene

FORMAT_VERSION = 1
SUFFIXES = (".json", ".glb", ".png")
GLTF_FROM_LEVEL = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [-1, 0, 0, 0], [0, 0, 0, 1.0]])  # y up, looking along -z
ROOM_COLOUR = (225, 222, 215)
NEAREST_DRAWN_M = 0.1


def to_json(scene: Scene) -> bytes:
    def box(each: Box) -> dict[str, Any]:
        return {"centre": each.centre.round(4).tolist(), "size": each.size.round(4).tolist(), "yaw": round(each.yaw, 4)}

    document = {
        "format_version": FORMAT_VERSION,
        "camera": dict(zip(("pitch", "roll"), scene.tilt, strict=True)),
        "camera_from_level": scene.camera_from_level.tolist(),
        "room": box(scene.room),
        "objects": [
            {"id": each.id, "class": each.name, "label": each.label, "score": round(each.score, 3), **box(each.box)}
            for each in scene.objects
        ],
    }
    return json.dumps(document, indent=1).encode()


def to_glb(scene: Scene) -> bytes:
    whole = trimesh.Scene()

    def add(name: str, mesh: trimesh.Trimesh, box: Box, colour: Any, both_sides: bool) -> None:
        linear = [*(np.divide(colour, 255) ** 2.2), 1.0]
        paint = trimesh.visual.material.PBRMaterial(baseColorFactor=linear, metallicFactor=0, doubleSided=both_sides)
        mesh.visual = trimesh.visual.TextureVisuals(material=paint)
        whole.add_geometry(mesh, name, name, transform=GLTF_FROM_LEVEL @ box.pose)

    # Its faces look inwards, so that a viewer sees through the near walls.
    room = trimesh.creation.box(scene.room.size)
    add("room", trimesh.Trimesh(room.vertices, room.faces[:, ::-1]), scene.room, ROOM_COLOUR, False)
    for each in scene.objects:
        if each.mesh:
            mesh = trimesh.Trimesh(each.mesh.vertices, each.mesh.faces, process=False)
            add(f"{each.name} {each.id}", mesh, each.box, LABEL_COLOURS[each.label], True)
    return bytes(whole.export(file_type="glb"))


def draw_scene(scene: Scene, found: Perception) -> np.ndarray:
    """On the undistorted image. An object's front has thicker edges."""
    picture, camera = found.rgbd_image.copy(), found.rgbd_camera
    thickness = max(1, round(camera.width / 640))

    def draw(box: Box, colour: list[int], front: int) -> np.ndarray:
        corners = rigid.apply(scene.camera_from_level, box.corners)
        for edge in EDGES:
            near, far = sorted(corners[list(edge)], key=lambda corner: corner[2])
            if far[2] > NEAREST_DRAWN_M:
                if near[2] < NEAREST_DRAWN_M:
                    near = near + (far - near) * (NEAREST_DRAWN_M - near[2]) / (far[2] - near[2])
                ends = np.rint(camera.project(np.array([near[:2] / near[2], far[:2] / far[2]]))).astype(int).tolist()
                cv2.line(picture, *ends, colour, thickness * (front if min(edge) >= 4 else 1), cv2.LINE_AA)
        return corners[1::2].mean(0)

    draw(scene.room, [255, 255, 255], 1)
    tops = [draw(each.box, LABEL_COLOURS[each.label].tolist(), 2) for each in scene.objects]
    for each, top in zip(scene.objects, tops, strict=True):
        place = camera.project(top[:2] / max(top[2], NEAREST_DRAWN_M)).clip(14, (camera.width, camera.height - 6))
        caption(picture, f"{each.name} {each.score:.2f}", (max(int(place[0]) - 30, 2), int(place[1])))
    return picture


def scene_files(scene: Scene, found: Perception) -> dict[str, bytes]:
    """By suffix."""
    return dict(zip(SUFFIXES, (to_json(scene), to_glb(scene), encode_png(draw_scene(scene, found))), strict=True))

"""Runs the scene networks on what the pipeline found in a frame."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from psd_perception.errors import PsdError, check_type
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.mesh import Mesh, sphere
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.detection import Detection, Rectangle, from_labels, from_rectangles
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint

LEAST_SCORE = 0.15
SAME_OBJECT_IOU = 0.2
LEAST_KEPT_SHARE = 0.2  # of a mesh's faces; a worse cut is not made


@dataclass(frozen=True)
class _Candidate:
    detection: Detection
    appearance: np.ndarray
    box: Box
    score: float


def _distinct(candidates: list[_Candidate]) -> list[_Candidate]:
    """The best first, without those that are doubtful or repeat a better one."""
    kept: list[_Candidate] = []
    for each in sorted(candidates, key=lambda each: -each.score):
        rivals = (other.box for other in kept if other.detection.kind == each.detection.kind)
        if each.score >= LEAST_SCORE and all(each.box.iou(rival) < SAME_OBJECT_IOU for rival in rivals):
            kept.append(each)
    return kept


def _features_of(found: Perception) -> np.ndarray:
    if found.features is None:
        raise PsdError("a scene needs the encoder's features; open the pipeline with features=True")
    return found.features


class Reconstructor:
    """The backend must give the encoder's features. Several threads may share one of these."""

    def __init__(self, backend: Backend, checkpoint: SceneCheckpoint) -> None:
        """`checkpoint` is from `SceneCheckpoint.open_for` the backend's model."""
        self.spec, self._running = checkpoint.spec, threading.Lock()
        self._placing, mesh = checkpoint.graphs()
        self._run_placing, self._run_mesh = backend.load(self._placing), backend.load(mesh)
        self._faces = sphere(SPHERE_SUBDIVISIONS).faces

    @classmethod
    def open(cls, backend: Backend, scene_model: str | Path = "") -> "Reconstructor":
        check_type(backend, Backend, "Reconstructor.open() takes a pipeline's backend")
        return cls(backend, SceneCheckpoint.open_for(backend.checkpoint, scene_model))

    @one_blas_thread()
    def run(self, found: Perception, rectangles: Sequence[Rectangle] | None = None, meshes: bool = True) -> Scene:
        """`rectangles` replace the objects that the labels show, and what is known of the floor its estimate."""
        check_type(found, Perception, "a Reconstructor takes the Perception that a pipeline returns")
        camera, features = found.frame.camera, _features_of(found)
        if not camera:
            raise PsdError("a scene needs the camera's intrinsics")
        if found.warning or not (geometry := RoomGeometry.of_perception(found, self.spec)):
            raise PsdError(f"the scene is unknown: {found.warning or 'next to no depth is known'}")
        detections = from_labels(geometry) if rectangles is None else from_rectangles(geometry, camera, rectangles)
        inputs = []
        for detection in detections:
            seen = seen_box(geometry, detection)
            inputs.append(
                network_inputs.object_inputs(geometry, features, detection, seen, whole_box(geometry, detection, seen))
            )
        placed = self._place(network_inputs.room_inputs(geometry, features), inputs)

        up = up_from_angles(*placed["tilt"]) if geometry.given_up is None else geometry.given_up
        level_from_camera, candidates = camera_from_level(up).T, []
        for detection, read, values, score in zip(detections, inputs, placed["boxes"], placed["scores"], strict=False):
            box = replace(Box.from_array(values), centre=rigid.apply(level_from_camera, values[:3].astype(float)))
            score = score if detection.score is None else detection.score
            candidates.append(_Candidate(detection, read["appearance"], box, float(score)))
        kept = _distinct(candidates) if rectangles is None else candidates
        room, boxes = geometry.furnish(Box.from_array(placed["room"]), [each.box for each in kept])

        objects = []
        for number, (each, box) in enumerate(zip(kept, boxes, strict=True), 1):
            kind, mesh = each.detection.kind, None
            if meshes:
                unit = self.shape(kind, each.appearance, network_inputs.object_volume(geometry, each.detection, box))
                mesh = Mesh(unit.vertices * box.size, unit.faces)
            objects.append(SceneObject(number, kind, self.spec.labels((kind,))[0], each.score, box, mesh))
        return Scene(up, room, tuple(objects))

    @one_blas_thread()
    def up(self, found: Perception) -> np.ndarray | None:
        """The room's vertical in the optical frame, without the cost of its objects. None if the frame cannot tell."""
        if found.warning or not found.frame.camera or not (geometry := RoomGeometry.of_perception(found, self.spec)):
            return None
        return up_from_angles(*self._place(network_inputs.room_inputs(geometry, _features_of(found)), [])["tilt"])

    def shape(self, kind: str, appearance: np.ndarray, volume: np.ndarray, cut: bool = True) -> Mesh:
        """In the unit box."""
        with self._running:
            shaped = self._checked(
                self._run_mesh(appearance[None], network_inputs.one_hot(self.spec, kind)[None], volume[None])
            )
        mesh, kept = Mesh(shaped["vertices"], self._faces), shaped["kept_faces"] > 0
        return mesh.only(kept) if cut and kept.mean() > LEAST_KEPT_SHARE else mesh

    def _place(self, room: network_inputs.Inputs, objects: list[network_inputs.Inputs]) -> OutputArrays:
        inputs = self._placing.examples()
        for name, values in room.items():
            inputs[name][0] = values
        for slot, each in enumerate(objects):
            for name, values in each.items():
                inputs[name][0, slot] = values
        with self._running:
            return self._checked(self._run_placing(*inputs.values()))

    @staticmethod
    def _checked(batch: OutputArrays) -> OutputArrays:
        if not all(np.isfinite(output).all() for output in batch.values()):
            raise PsdError("a scene network returned NaN or infinite values")
        return {name: output[0] for name, output in batch.items()}

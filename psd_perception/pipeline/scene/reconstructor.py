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
from psd_perception.network.scene.spec import MOST_OBJECTS, SPHERE_SUBDIVISIONS
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.cells import cell_inputs
from psd_perception.pipeline.scene.detection import Detection, Rectangle, from_labels, from_rectangles, within
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint

LEAST_SCORE, LEAST_JOINT_SCORE = 0.15, 0.05  # without a detector, and with one
LEAST_KEPT_SHARE = 0.2  # of a mesh's faces; a worse cut is not made
SAME_OBJECT_IOU, SAME_PLACE_IOU = 0.2, 0.5  # for boxes of one kind, and of any
SAME_PIXELS_IOU = 0.3
AGREEING_IOU = 0.15
EVEN_ODDS_PIXELS = 300  # a group of labels of this size has a score of a half
RIVAL_SHARE = 0.5  # of the best score in a group, from which another box there is a second object


@dataclass(frozen=True)
class Candidate:
    kind: str
    box: Box
    score: float
    detection: Detection | None = None  # the detector's boxes have none

    def overlap(self, other: "Candidate") -> float:
        if np.linalg.norm(self.box.centre - other.box.centre) > max(self.box.size.max(), other.box.size.max()):
            return 0.0
        return self.box.iou(other.box)

    def repeats(self, other: "Candidate") -> bool:
        return self.overlap(other) >= (SAME_OBJECT_IOU if self.kind == other.kind else SAME_PLACE_IOU)


def distinct(candidates: list[Candidate], least_score: float) -> list[Candidate]:
    """The best first, without those that are doubtful or repeat a better one."""
    kept: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: -each.score):
        if each.score >= least_score and not any(each.repeats(other) for other in kept):
            kept.append(each)
    return kept


def _fitted(geometry: RoomGeometry, detection: Detection) -> Box:
    return whole_box(geometry, detection, seen_box(geometry, detection))


def grouped(geometry: RoomGeometry) -> list[Candidate]:
    """What geometry alone finds."""
    return [
        Candidate(each.kind, _fitted(geometry, each), float(each.mask.sum() / (each.mask.sum() + EVEN_ODDS_PIXELS)))
        for each in from_labels(geometry)
    ]


def _between(box: Box, other: Box) -> Box:
    other = other.facing_nearest(box.yaw)
    return Box((box.centre + other.centre) / 2, np.sqrt(box.size * other.size), box.yaw)


def joined(detected: list[Candidate], groups: list[Candidate]) -> list[Candidate]:
    """The two err in different ways, so each gives half of a score, and half of a box on which they agree.

    A group in which the detector sees several objects does not move their boxes.
    """
    detected, unused, found = distinct(detected, 0), list(groups), []
    for each in detected:
        overlaps = [each.overlap(group) if group.kind == each.kind else 0 for group in unused]
        if max(overlaps, default=0) < AGREEING_IOU:
            found.append(replace(each, score=each.score / 2))
            continue
        group = unused.pop(int(np.argmax(overlaps)))
        rivals = (x for x in detected if x is not each and x.kind == each.kind and x.score > RIVAL_SHARE * each.score)
        shared = any(group.overlap(rival) >= AGREEING_IOU for rival in rivals)
        box = each.box if shared else _between(each.box, group.box)
        found.append(Candidate(each.kind, box, (each.score + group.score) / 2))
    return found + [replace(group, score=group.score / 2) for group in unused]


def chosen(geometry: RoomGeometry, detections: list[Detection], found: list[Candidate]) -> list[Candidate]:
    """For each of a user's detections, the box that was found on its pixels, or else geometry's."""
    free, taken = [(each.box, within(geometry, each.kind, each.box).mask) for each in found], []
    for detection in detections:
        shares = [(mask & detection.mask).sum() / (mask | detection.mask).sum() for _, mask in free]
        matches = max(shares, default=0) >= SAME_PIXELS_IOU
        box = free.pop(int(np.argmax(shares)))[0] if matches else _fitted(geometry, detection)
        taken.append(Candidate(detection.kind, box, detection.score or 0.0, detection))
    return taken


def _features_of(found: Perception) -> np.ndarray:
    if found.features is None:
        raise PsdError("a scene needs the encoder's features; open the pipeline with features=True")
    return found.features


class Reconstructor:
    """The backend must give the encoder's features. Several threads may share one of these."""

    def __init__(self, backend: Backend, checkpoint: SceneCheckpoint) -> None:
        """`checkpoint` is from `SceneCheckpoint.open_for` the backend's model."""
        self.spec, self._running = checkpoint.spec, threading.Lock()
        placing, mesh = checkpoint.graphs()
        self._run_placing, self._run_mesh = backend.load(placing), backend.load(mesh)
        self._blank = {name: values * (name != "present") for name, values in placing.examples().items()}
        self._faces = sphere(SPHERE_SUBDIVISIONS).faces

    @classmethod
    def open(cls, backend: Backend, scene_model: str | Path = "") -> "Reconstructor":
        check_type(backend, Backend, "Reconstructor.open() takes a pipeline's backend")
        return cls(backend, SceneCheckpoint.open_for(backend.checkpoint, scene_model))

    @one_blas_thread()
    def run(self, found: Perception, rectangles: Sequence[Rectangle] | None = None, meshes: bool = True) -> Scene:
        """`rectangles` replace the objects that are found, and what is known of the floor its estimate."""
        check_type(found, Perception, "a Reconstructor takes the Perception that a pipeline returns")
        camera, features = found.frame.camera, _features_of(found)
        if not camera:
            raise PsdError("a scene needs the camera's intrinsics")
        if found.warning or not (geometry := RoomGeometry.of_perception(found, self.spec)):
            raise PsdError(f"the scene is unknown: {found.warning or 'next to no depth is known'}")
        given = None if rectangles is None else from_rectangles(geometry, camera, rectangles)
        detections = [] if self.spec.detector else from_labels(geometry) if given is None else given
        placed = self._place(geometry, features, detections)
        up = up_from_angles(*placed["tilt"]) if geometry.given_up is None else geometry.given_up
        kept = self._candidates(placed, up, detections)
        if self.spec.detector:
            kept = distinct(joined(kept, grouped(geometry)), LEAST_JOINT_SCORE)[:MOST_OBJECTS]
            kept = kept if given is None else chosen(geometry, given, kept)
        elif given is None:
            kept = distinct(kept, LEAST_SCORE)
        # The detector tells how high a thing is better than its kind does.
        kinds = None if self.spec.detector else [each.kind for each in kept]
        room, boxes = geometry.furnish(Box.from_array(placed["room"]), [each.box for each in kept], kinds)

        objects = []
        for number, (each, box) in enumerate(zip(kept, boxes, strict=True), 1):
            mesh = None
            if meshes:
                detection = each.detection or within(geometry, each.kind, box)
                appearance = network_inputs.appearance(features, detection.mask)
                unit = self.shape(each.kind, appearance, network_inputs.object_volume(geometry, detection, box))
                mesh = Mesh(unit.vertices * box.size, unit.faces)
            objects.append(SceneObject(number, each.kind, self.spec.labels((each.kind,))[0], each.score, box, mesh))
        return Scene(up, room, tuple(objects))

    def _candidates(self, placed: OutputArrays, up: np.ndarray, detections: list[Detection]) -> list[Candidate]:
        level_from_camera, candidates = camera_from_level(up).T, []
        for slot in np.flatnonzero(placed["scores"]) if self.spec.detector else range(len(detections)):
            values, score = placed["boxes"][slot], float(placed["scores"][slot])
            box = replace(Box.from_array(values), centre=rigid.apply(level_from_camera, values[:3].astype(float)))
            if self.spec.detector:
                candidates.append(Candidate(list(self.spec.kinds)[placed["kinds"][slot].argmax()], box, score))
            else:
                each = detections[slot]
                candidates.append(Candidate(each.kind, box, score if each.score is None else each.score, each))
        return candidates

    def shape(self, kind: str, appearance: np.ndarray, volume: np.ndarray, cut: bool = True) -> Mesh:
        """In the unit box."""
        with self._running:
            shaped = self._checked(
                self._run_mesh(appearance[None], network_inputs.one_hot(self.spec, kind)[None], volume[None])
            )
        mesh, kept = Mesh(shaped["vertices"], self._faces), shaped["kept_faces"] > 0
        return mesh.only(kept) if cut and kept.mean() > LEAST_KEPT_SHARE else mesh

    def _place(self, geometry: RoomGeometry, features: np.ndarray, detections: list[Detection]) -> OutputArrays:
        inputs, whole = (
            {name: x.copy() for name, x in self._blank.items()},
            network_inputs.room_inputs(geometry, features),
        )
        for name, values in (whole | cell_inputs(geometry, features) if self.spec.detector else whole).items():
            inputs[name][0] = values
        for slot, detection in enumerate(detections):
            seen = seen_box(geometry, detection)
            guess = whole_box(geometry, detection, seen)
            for name, values in network_inputs.object_inputs(geometry, features, detection, seen, guess).items():
                inputs[name][0, slot] = values
        with self._running:
            return self._checked(self._run_placing(*inputs.values()))

    @staticmethod
    def _checked(batch: OutputArrays) -> OutputArrays:
        if not all(np.isfinite(output).all() for output in batch.values()):
            raise PsdError("a scene network returned NaN or infinite values")
        return {name: output[0] for name, output in batch.items()}

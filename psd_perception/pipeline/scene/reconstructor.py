"""Runs the scene networks on what the pipeline found in a frame."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from psd_perception.errors import PsdError, check_type
from psd_perception.geometry.mesh import Mesh, sphere
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.candidates import Candidate
from psd_perception.pipeline.scene.detection import Rectangle, from_rectangles, within
from psd_perception.pipeline.scene.placers import DetectingPlacer, GroupingPlacer
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint

LEAST_KEPT_SHARE = 0.2  # of a mesh's faces; a worse cut is not made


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
        placer = DetectingPlacer if self.spec.detector else GroupingPlacer
        self._placer = placer(placing, partial(self._run_one, backend.load(placing)))
        self._run_mesh = partial(self._run_one, backend.load(mesh))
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
        placed, objects = self._placer.place(geometry, features, given), []
        for number, each in enumerate(placed.objects, 1):
            (label,), mesh = self.spec.labels((each.kind,)), self._mesh(geometry, features, each) if meshes else None
            objects.append(SceneObject(number, each.kind, label, each.score, each.box, mesh))
        return Scene(placed.up, placed.room, tuple(objects))

    def _mesh(self, geometry: RoomGeometry, features: np.ndarray, found: Candidate) -> Mesh:
        detection = found.detection or within(geometry, found.kind, found.box)
        appearance = network_inputs.appearance(features, detection.mask)
        unit = self.shape(found.kind, appearance, network_inputs.object_volume(geometry, detection, found.box))
        return Mesh(unit.vertices * found.box.size, unit.faces)

    def shape(self, kind: str, appearance: np.ndarray, volume: np.ndarray, cut: bool = True) -> Mesh:
        """In the unit box."""
        shaped = self._run_mesh(appearance, network_inputs.one_hot(self.spec, kind), volume)
        mesh, kept = Mesh(shaped["vertices"], self._faces), shaped["kept_faces"] > 0
        return mesh.only(kept) if cut and kept.mean() > LEAST_KEPT_SHARE else mesh

    def _run_one(self, run: Runner, *inputs: np.ndarray) -> OutputArrays:
        """Runs a graph on a batch of one."""
        with self._running:
            batch = run(*(np.ascontiguousarray(values[None], np.float32) for values in inputs))
        if not all(np.isfinite(output).all() for output in batch.values()):
            raise PsdError("a scene network returned NaN or infinite values")
        return {name: output[0] for name, output in batch.items()}

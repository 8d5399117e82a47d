"""Scores the mesh network on the objects of rendered rooms, each in its true box."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from psd_perception.datasets import scene_truth
from psd_perception.datasets.annotations import Annotations
from psd_perception.datasets.sample import Sample
from psd_perception.evaluation.metrics import Figures, Means
from psd_perception.evaluation.shapes import MOST_VIEWS, SAMPLES, chamfer, mean_shape
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.detection import within
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

FOLDS = 3
MOST_SHAPES = 18  # of one kind


class MeshScores:
    def __init__(self, reconstructor: Reconstructor) -> None:
        self._reconstructor, self._rng = reconstructor, np.random.default_rng(0)
        self._views: dict[str, dict[Path, list[Figures]]] = defaultdict(dict)

    def add(self, found: Perception, geometry: RoomGeometry, sample: Sample, known: Annotations) -> None:
        """Only objects that are well seen count."""
        if not known.meshes or found.features is None:
            return
        if not (truth := scene_truth.as_seen(sample, found, geometry.spec)):
            return
        owners = scene_truth.owners(truth, known.objects, sample.exact)
        for index, ((kind, box), path) in enumerate(zip(known.objects, known.meshes, strict=True)):
            shapes, mask = self._views[kind], owners == index
            wanted = len(shapes[path]) < MOST_VIEWS if path in shapes else len(shapes) < MOST_SHAPES
            if not (wanted and scene_truth.is_seen(truth, mask, box, scene_truth.WELL_SEEN)):
                continue
            placed = scene_truth.as_predicted(geometry, truth, mask, box)
            detection, surface = within(geometry, kind, placed), scene_truth.true_surface(path, SAMPLES)
            appearance = network_inputs.appearance(found.features, detection.mask)
            volume = network_inputs.object_volume(geometry, detection, placed)
            meshes = {
                name: self._reconstructor.shape(kind, appearance, volume, cut).sample(SAMPLES, self._rng)
                for name, cut in (("chamfer", True), ("chamfer_uncut", False))
            }
            shapes.setdefault(path, []).append({name: chamfer(points, surface) for name, points in meshes.items()})

    def by_kind(self) -> dict[str, Figures]:
        """A shape's baseline is the mean of others of its kind, so a kind with only one is left out."""
        figures = {}
        for kind, shapes in self._views.items():
            if len(shapes) < 2:
                continue
            means, surfaces = Means(), {path: scene_truth.true_surface(path, SAMPLES) for path in shapes}
            for fold in filter(None, (list(shapes)[start::FOLDS] for start in range(FOLDS))):
                average = mean_shape([surface for path, surface in surfaces.items() if path not in fold])
                for path in fold:
                    baseline = {"chamfer_mean_shape": chamfer(average, surfaces[path])}
                    for view in shapes[path]:
                        means.add(view | baseline, 1 / len(shapes[path]))
            figures[kind] = means.figures()
        return figures

    def figures(self) -> Figures:
        """Each kind counts alike."""
        means = Means()
        for figures in self.by_kind().values():
            means.add(figures)
        return means.figures()

"""Scores scenes on a data set's frames, beside simple baselines."""

import time
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.derived_boxes import derive, true_survey
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Figures, Means
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.detection import from_labels
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

MATCHING_IOU = 0.15


class Precision:
    """All-point average precision, for each kind of object."""

    def __init__(self) -> None:
        self._guesses: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, found: Iterable[tuple[float, str, Box]], truth: list[tuple[str, Box]]) -> None:
        """One frame's boxes, each with its score and kind."""
        taken = set()
        for kind, _ in truth:
            self._counts[kind] += 1
        for score, kind, box in sorted(found, key=lambda each: -each[0]):
            overlaps = ((box.iou(true), index) for index, (true_kind, true) in enumerate(truth) if true_kind == kind)
            iou, best = max(overlaps, default=(0.0, -1))
            self._guesses[kind].append((score, hit := iou >= MATCHING_IOU and best not in taken))
            if hit:
                taken.add(best)

    def by_kind(self) -> Figures:
        figures = {}
        for kind, count in sorted(self._counts.items()):
            hits = np.array([hit for _, hit in sorted(self._guesses[kind], key=lambda each: -each[0])], bool)
            precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
            figures[kind] = 100 * float(np.maximum.accumulate(precisions[::-1])[::-1][hits].sum()) / count
        return figures


def _tilt_errors(suffix: str, tilt: Iterable[float], truth: Iterable[float]) -> Figures:
    pitch, roll = np.degrees(np.abs(np.subtract([*tilt], [*truth])))
    return {f"pitch_error{suffix}": pitch, f"roll_error{suffix}": roll}


def evaluate_scenes(pipeline: Pipeline, reconstructor: Reconstructor, data_set: DataSet) -> EvaluationResult:
    spec, means, precisions = reconstructor.spec, Means(), defaultdict[str, Precision](Precision)
    tilts, rooms, seconds = [], [], []
    for index, name in enumerate(data_set.names):
        sample = data_set.for_scoring(index)
        found = pipeline.infer(Frame(sample.image, sample.camera, name=name))
        geometry = RoomGeometry.of_perception(found, spec)
        truth = true_survey(data_set.for_training(index, 2), spec, pipeline.spec)
        if found.warning or not (geometry and truth):
            continue
        started = time.perf_counter()
        scene = reconstructor.run(found)
        seconds.append(time.perf_counter() - started)

        annotated = data_set.annotations(index)
        rooms.append(((annotated and annotated.room) or derive(truth)[0]).facing_nearest(0))
        seen = [(each, seen_box(geometry, each)) for each in from_labels(geometry)]
        room, grown = geometry.furnish(
            geometry.room, [whole_box(geometry, *pair) for pair in seen], [x.kind for x, _ in seen]
        )
        means.add({"layout_iou": 100 * scene.room.iou(rooms[-1]), "layout_iou_geometry": 100 * room.iou(rooms[-1])})
        if sample.up is not None:
            tilts.append(angles_from_up(sample.up))
            means.add(_tilt_errors("", scene.tilt, tilts[-1]))
            means.add(_tilt_errors("_geometry", angles_from_up(geometry.up), tilts[-1]))
        if annotated:
            boxes = [(kind, box) for own, box in annotated.objects if (kind := spec.kind_named(own))]
            precisions["box_map"].add([(each.score, each.name, each.box) for each in scene.objects], boxes)
            for figure, fitted in (("box_map_fitted", [box for _, box in seen]), ("box_map_geometry", grown)):
                ranked = [(each.mask.sum(), each.kind, box) for (each, _), box in zip(seen, fitted, strict=True)]
                precisions[figure].add(ranked, boxes)
    if not rooms:
        raise PsdError("no frame has true depth to score a scene against")
    mean_room = Box.from_array(np.mean([room.as_array() for room in rooms], 0))
    means.add_each("layout_iou_mean_room", np.array([100 * mean_room.iou(room) for room in rooms]))
    for tilt in tilts:
        means.add(_tilt_errors("_median", np.median(tilts, 0), tilt))
    figures = {name: float(np.mean(list(each.by_kind().values()) or np.nan)) for name, each in precisions.items()}
    figures |= {"frames": len(rooms), "scene_ms": 1000 * float(np.median(seconds)), **means.figures()}
    figures["frames_skipped"] = len(data_set) - len(rooms)
    return EvaluationResult(figures, class_precision=precisions["box_map"].by_kind())

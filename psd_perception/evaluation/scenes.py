"""Scores scenes on a data set's frames, beside simple baselines."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets import scene_truth
from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.derived_boxes import derive, true_survey
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Figures, Means
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.evaluation.scene_meshes import MeshScores
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.candidates import grouped
from psd_perception.pipeline.scene.fitting import seen_box
from psd_perception.pipeline.scene.placers import Placement
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

MATCHING_IOU = 0.15
LOW_CAMERA_M = 0.4
FRONTED_KINDS = ("chair", "sofa", "bed")
FRONT_TOLERANCE = math.radians(30)

Found = tuple[float, str, Box]  # with its score and kind
Truth = Sequence[tuple[str, Box]]


class Precision:
    """All-point average precision, for each kind of object."""

    def __init__(self) -> None:
        self._guesses: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, found: Iterable[Found], truth: Truth, optional: Truth = ()) -> list[tuple[str, Box, Box]]:
        """One frame's boxes. Finding an optional object is neither right nor wrong. Returns the pairs that match."""
        pairs, taken, known = [], set(), [*truth, *optional]
        for kind, _ in truth:
            self._counts[kind] += 1
        for score, kind, box in sorted(found, key=lambda each: -each[0]):
            overlaps = ((box.iou(true), index) for index, (true_kind, true) in enumerate(known) if true_kind == kind)
            iou, best = max(overlaps, default=(0.0, -1))
            if iou >= MATCHING_IOU and best >= len(truth):
                continue
            self._guesses[kind].append((score, hit := iou >= MATCHING_IOU and best not in taken))
            if hit:
                taken.add(best)
                pairs.append((kind, box, truth[best][1]))
        return pairs

    def by_kind(self) -> Figures:
        figures = {}
        for kind, count in sorted(self._counts.items()):
            hits = np.array([hit for _, hit in sorted(self._guesses[kind], key=lambda each: -each[0])], bool)
            precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
            figures[kind] = 100 * float(np.maximum.accumulate(precisions[::-1])[::-1][hits].sum()) / count
        return figures


class BoxScores:
    """Of several methods, each by the suffix of its figures."""

    def __init__(self) -> None:
        self.precisions, self._fronts = defaultdict[str, Precision](Precision), Means()

    def add(self, methods: dict[str, list[Found]], truth: Truth, optional: Truth, low: bool, fronted: bool) -> None:
        for suffix, found in methods.items():
            pairs = self.precisions[f"box_map{suffix}"].add(found, truth, optional)
            if suffix == "_fitted":  # it has no fronts
                continue
            if low:
                self.precisions[f"box_map_low{suffix}"].add(found, truth, optional)
            errors = [box.yaw - true.yaw for kind, box, true in pairs if fronted and kind in FRONTED_KINDS]
            self._fronts.add_each(f"fronts{suffix}", 100 * (np.cos(errors) >= math.cos(FRONT_TOLERANCE)))

    def figures(self) -> Figures:
        means = {name: np.mean(list(each.by_kind().values()) or np.nan) for name, each in self.precisions.items()}
        return {name: float(value) for name, value in means.items()} | self._fronts.figures()


def _tilt_errors(suffix: str, tilt: Iterable[float], truth: Iterable[float]) -> Figures:
    pitch, roll = np.degrees(np.abs(np.subtract([*tilt], [*truth])))
    return {f"pitch_error{suffix}": pitch, f"roll_error{suffix}": roll}


def _by_geometry(geometry: RoomGeometry) -> tuple[Box, dict[str, list[Found]]]:
    """The room and the objects with no scene network."""
    placed = Placement(geometry.up, geometry.room, grouped(geometry)).furnished(geometry, by_kind=True)
    return placed.room, {
        "_fitted": [(x.score, x.kind, seen_box(geometry, x.detection)) for x in placed.objects if x.detection],
        "_geometry": [(x.score, x.kind, x.box) for x in placed.objects],
    }


def evaluate_scenes(pipeline: Pipeline, reconstructor: Reconstructor, data_set: DataSet) -> EvaluationResult:
    spec, means, boxes, meshes = reconstructor.spec, Means(), BoxScores(), MeshScores(reconstructor)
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

        annotated, (room, methods) = data_set.annotations(index), _by_geometry(geometry)
        rooms.append(((annotated and annotated.room) or derive(truth)[0]).facing_nearest(0))
        means.add({"layout_iou": 100 * scene.room.iou(rooms[-1]), "layout_iou_geometry": 100 * room.iou(rooms[-1])})
        if sample.up is not None:
            tilts.append(angles_from_up(sample.up))
            means.add(_tilt_errors("", scene.tilt, tilts[-1]))
            means.add(_tilt_errors("_geometry", angles_from_up(geometry.up), tilts[-1]))
        if annotated:
            known = annotated.of_kinds(spec)
            objects, slivers = scene_truth.split_by_sight(truth, known.objects) if sample.exact else (known.objects, [])
            methods[""] = [(each.score, each.name, each.box) for each in scene.objects]
            boxes.add(methods, objects, slivers, (sample.camera_height or math.inf) < LOW_CAMERA_M, sample.exact)
            meshes.add(found, geometry, sample, known)
    if not rooms:
        raise PsdError("no frame has true depth to score a scene against")
    mean_room = Box.from_array(np.mean([room.as_array() for room in rooms], 0))
    means.add_each("layout_iou_mean_room", np.array([100 * mean_room.iou(room) for room in rooms]))
    for tilt in tilts:
        means.add(_tilt_errors("_median", np.median(tilts, 0), tilt))
    figures = boxes.figures() | means.figures() | meshes.figures()
    figures |= {"frames": len(rooms), "frames_skipped": len(data_set) - len(rooms)}
    figures["scene_ms"] = 1000 * float(np.median(seconds))
    return EvaluationResult(figures, class_precision=boxes.precisions["box_map"].by_kind())

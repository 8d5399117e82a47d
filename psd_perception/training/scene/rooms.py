"""Examples from a frame: what the networks would read of its room and its objects, with the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets import scene_truth
from psd_perception.datasets.annotations import Annotations
from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.derived_boxes import derive, true_survey
from psd_perception.datasets.reprojection import mirror
from psd_perception.datasets.sample import Sample
from psd_perception.datasets.scene_truth import NOBODY
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box, turn
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import cells, network_inputs
from psd_perception.pipeline.scene.detection import Detection, from_labels, within
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.training.augment import augment
from psd_perception.training.recipe import Augmentation
from psd_perception.training.scene.shapes import Example, misfit, surface_example

OTHER_VIEWS = Augmentation(zoom=(0.9, 1.15, 1.4), strong_roll_deg=12, low_camera_share=0.12, close_up_share=0.04)
POINTS_KEPT = 48
GOOD_IOU = 0.4
LEAST_CELL_PIXELS = 3  # of 16, so that a chair's leg counts
UNKNOWN_KIND = -1
TOUCHING_M = 0.1
MOST_SHAPES = 3  # from one frame


@dataclass(frozen=True)
class RoomExample:
    room: Example
    objects: list[Example]
    shapes: list[Example]


@dataclass(frozen=True)
class View:
    """What the model made of a view, and the truth in its true level frame."""

    geometry: RoomGeometry
    features: np.ndarray
    truth: RoomGeometry
    objects: list[tuple[str, Box]]
    owners: np.ndarray

    def targets(self, box: Box, mask: np.ndarray) -> Example:
        points = self.truth.points[mask] if mask.any() else np.zeros((1, 3))
        return {
            "true_box": box.as_array(),
            "true_centre": rigid.apply(self.truth.camera_from_level, box.centre),
            "true_points": points[np.linspace(0, len(points) - 1, POINTS_KEPT, dtype=int)],
        }

    def shape_inputs(self, detection: Detection, box: Box) -> Example:
        return {
            "appearance": network_inputs.appearance(self.features, detection.mask),
            "kind": network_inputs.one_hot(self.geometry.spec, detection.kind),
            "volume": network_inputs.object_volume(self.geometry, detection, box),
        }

    def loosely_boxed(self, index: int, rng: np.random.Generator) -> Example:
        """What the mesh network reads of a true object, in a box that fits it about as well as a found one."""
        kind, box = self.objects[index]
        box = scene_truth.as_predicted(self.geometry, self.truth, self.owners == index, box)
        error = misfit(rng.random(), rng)
        box = Box(rigid.apply(box.from_unit, error.centre), box.size * error.size, box.yaw + error.yaw)
        return self.shape_inputs(within(self.geometry, kind, box), box)


def _grouped_objects(view: View) -> list[Example]:
    """Those that grouping the labels finds."""
    examples, claimed, geometry = [], set[int](), view.geometry
    for detection in from_labels(geometry):  # the largest first
        seen = seen_box(geometry, detection)
        guess, owners = whole_box(geometry, detection, seen), view.owners[detection.mask & view.truth.known]
        best = int(np.bincount(owners - NOBODY, minlength=1).argmax()) + NOBODY
        boxed = best != NOBODY and view.objects[best][0] == detection.kind and (owners == best).mean() > 0.5
        # A second piece of one object learns the same box, so that it is dropped as a duplicate, and a score of zero.
        box, score = (view.objects[best][1], float(best not in claimed)) if boxed else (guess, 0.0)
        claimed.add(best if boxed else NOBODY)
        examples.append(
            network_inputs.object_inputs(geometry, view.features, detection, seen, guess)
            | view.shape_inputs(detection, guess)
            | view.targets(box, detection.mask & (view.owners == best) & boxed)
            | {"boxed": np.array(float(boxed)), "true_score": np.array(score * min(guess.iou(box) / GOOD_IOU, 1))}
            | {"volume_yaw": np.array(guess.yaw)}
        )
    return examples


def _voted_objects(view: View, rng: np.random.Generator) -> tuple[Example, list[Example]]:
    """What each cell is to vote for, and the true objects that have a cell."""
    spec, room_yaw = view.geometry.spec, view.geometry.room.yaw
    kind_of_label = np.zeros(256, int)
    kind_of_label[spec.labels(spec.kinds)] = np.arange(len(spec.kinds)) + 1
    kinds, owners = cells.by_cell(kind_of_label[view.truth.labels]), cells.by_cell(view.owners)
    shares = cells.counts(kinds, len(spec.kinds) + 1)[:, 1:]
    kind = np.where(shares.max(1) >= LEAST_CELL_PIXELS, shares.argmax(1) + 1, 0)
    owned = cells.counts(np.where(kinds == kind[:, None], owners - NOBODY, 0), len(view.objects) + 1)
    owned[:, 0] = 0
    kept, owner = np.unique(np.append(NOBODY, owned.argmax(1) + NOBODY), return_inverse=True)
    kind[(kind == 0) & (cells.by_cell(view.truth.labels > 0).mean(1) < 0.5)] = UNKNOWN_KIND
    examples = []
    for index in kept[1:]:
        box, mask = view.objects[index][1], view.owners == index
        voted = scene_truth.as_predicted(view.geometry, view.truth, mask, box)
        in_room = Box(voted.centre @ turn(room_yaw), voted.size.clip(0.02), voted.yaw - room_yaw)
        example = view.loosely_boxed(index, rng) | view.targets(box, mask)
        examples.append(example | {"voted_box": in_room.as_array(), "volume_yaw": np.array(box.yaw)})
    wanted = {"cell_kinds": (kind, UNKNOWN_KIND), "cell_owners": (owner[1:] + NOBODY, NOBODY)}
    return {name: cells.padded(x, spec.cells, filler) for name, (x, filler) in wanted.items()}, examples


def _shapes(view: View, meshes: list[Path], mirrored: bool, rng: np.random.Generator) -> list[Example]:
    well_seen = [
        index
        for index in rng.permutation(len(meshes))
        if scene_truth.is_seen(view.truth, view.owners == index, view.objects[index][1], scene_truth.WELL_SEEN)
    ]
    return [view.loosely_boxed(i, rng) | surface_example(meshes[i], mirrored) for i in well_seen[:MOST_SHAPES]]


def _lone(objects: list[tuple[str, Box]]) -> list[tuple[str, Box]]:
    """Those that touch no other of their kind. Where they do, a derived box is only a guess at where one ends."""
    grown = [(kind, replace(box, size=box.size + TOUCHING_M)) for kind, box in objects]
    return [
        (kind, box) for kind, box in objects if sum(kind == own and box.iou(other) > 0 for own, other in grown) == 1
    ]


def _view_example(
    pipeline: Pipeline, sample: Sample, whole: RoomGeometry, known: Annotations, rng: np.random.Generator
) -> RoomExample | None:
    """`known` is in the level frame of `whole`, the stored frame that the view was made from."""
    found = pipeline.infer(Frame(sample.image, sample.camera))
    geometry = RoomGeometry.of_perception(found, whole.spec)
    truth = scene_truth.as_seen(sample, found, whole.spec)
    if not (geometry and truth) or found.features is None:
        return None
    to_view = np.linalg.inv(sample.original_from_camera @ truth.camera_from_level) @ whole.camera_from_level
    moved = [(kind, box.moved(to_view)) for kind, box in known.objects]
    view = View(geometry, found.features, truth, moved, scene_truth.owners(truth, moved, sample.exact))
    box = known.room.moved(to_view) if known.room else truth.room
    room = network_inputs.room_inputs(geometry, found.features) | {
        "true_layout": np.array([*angles_from_up(truth.up), *box.facing_nearest(geometry.room.yaw).as_array()]),
        "whole_room": np.array(float(known.room is not None)),
        "derived": np.array(float(known.derived)),
        "rendered": np.array(float(sample.exact)),
    }
    if whole.spec.detector:
        wanted, objects = _voted_objects(view, rng)
        room |= cells.cell_inputs(geometry, found.features) | wanted
    else:
        objects = _grouped_objects(view)
    return RoomExample(room, objects, _shapes(view, known.meshes, np.linalg.det(to_view) < 0, rng))


def room_examples(
    pipeline: Pipeline, data_set: DataSet, index: int, spec: SceneSpec, views: int, rng: np.random.Generator
) -> Iterator[RoomExample]:
    """Boxes come from the whole frame, so that a view of a part teaches what lies outside it."""
    sample = data_set.for_training(index, 2)
    if not (whole := true_survey(sample, spec, pipeline.spec)):
        return
    if not (known := data_set.annotations(index)):
        boxes = derive(whole)[1]
        known = Annotations(_lone(boxes) if spec.detector else boxes, derived=True)
    known = known.of_kinds(spec)
    if sample.exact:  # renders already come from every lens and place
        samples = [mirror(sample) if rng.random() < 0.5 else sample]
    else:
        shape = pipeline.spec.input_shapes[0]
        samples = [sample, *(augment(sample, shape, pipeline.spec, OTHER_VIEWS, rng) for _ in range(views - 1))]
    for view in samples:
        if example := _view_example(pipeline, view, whole, known, rng):
            yield example

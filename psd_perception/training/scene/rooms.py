"""Examples for the layout and object networks: what they would read in a frame, with the truth."""

from collections.abc import Iterator

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.derived_boxes import derive, true_survey
from psd_perception.datasets.reprojection import render
from psd_perception.datasets.sample import Sample
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.detection import from_labels
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.training.augment import augment
from psd_perception.training.recipe import Augmentation

Example = dict[str, np.ndarray]
RoomExample = tuple[Example, list[Example]]  # the room, and each object

OTHER_VIEWS = Augmentation(zoom=(0.9, 1.15, 1.4), strong_roll_deg=12, low_camera_share=0.12, close_up_share=0.04)
POINTS_KEPT = 48
GOOD_IOU = 0.4


def _objects(
    geometry: RoomGeometry, features: np.ndarray, truth: RoomGeometry, boxes: list[tuple[str, Box]]
) -> list[Example]:
    examples, claimed = [], set[int]()
    for detection in from_labels(geometry):  # the largest first
        seen = seen_box(geometry, detection)
        guess, points = whole_box(geometry, detection, seen), truth.points[detection.mask & truth.known]
        held = [points[(np.abs(box.in_unit(points)) < 0.6).all(1) & (kind == detection.kind)] for kind, box in boxes]
        best = max(range(len(held)), key=lambda index: len(held[index]), default=-1)
        boxed = best >= 0 and len(held[best]) > len(points) / 2
        # A second piece of one object learns the same box, so that it is dropped as a duplicate, and a score of zero.
        box, score = (boxes[best][1], float(best not in claimed)) if boxed else (guess, 0.0)
        claimed.add(best if boxed else -1)
        surface = held[best][np.linspace(0, len(held[best]) - 1, POINTS_KEPT, dtype=int)] if boxed else None
        target = {
            "boxed": np.array(float(boxed)),
            "true_score": np.array(score * min(guess.iou(box) / GOOD_IOU, 1)),
            "true_box": box.as_array(),
            "true_centre": rigid.apply(truth.camera_from_level, box.centre),
            "true_points": np.zeros((POINTS_KEPT, 3)) if surface is None else surface,
            "kind": network_inputs.one_hot(geometry.spec, detection.kind),
            "volume": (127 * network_inputs.object_volume(geometry, detection, guess)).astype(np.int8),
        }
        examples.append(network_inputs.object_inputs(geometry, features, detection, seen, guess) | target)
    return examples


def _view_example(
    pipeline: Pipeline, view: Sample, whole: RoomGeometry, room: Box | None, boxes: list[tuple[str, Box]]
) -> RoomExample | None:
    """The room and the boxes are in the level frame of `whole`, the stored frame that the view was made from."""
    found = pipeline.infer(Frame(view.image, view.camera))
    geometry = RoomGeometry.of_perception(found, whole.spec)
    truth = true_survey(render(view, found.estimate.camera, np.eye(3), truth_stride=1), whole.spec, pipeline.spec)
    if not (geometry and truth) or found.features is None:
        return None
    to_view = np.linalg.inv(view.original_from_camera @ truth.camera_from_level) @ whole.camera_from_level
    moved, room = [(kind, box.moved(to_view)) for kind, box in boxes], room.moved(to_view) if room else truth.room
    layout = np.array([*angles_from_up(truth.up), *room.facing_nearest(geometry.room.yaw).as_array()])
    room_example = network_inputs.room_inputs(geometry, found.features) | {"true_layout": layout}
    return room_example, _objects(geometry, found.features, truth, moved)


def room_examples(
    pipeline: Pipeline, data_set: DataSet, index: int, spec: SceneSpec, views: int, rng: np.random.Generator
) -> Iterator[RoomExample]:
    """Boxes come from the whole frame, so that a view of a part teaches what lies outside it."""
    sample, annotated = data_set.for_training(index, 2), data_set.annotations(index)
    if not (whole := true_survey(sample, spec, pipeline.spec)):
        return
    room, named = (annotated.room, annotated.objects) if annotated else (None, derive(whole)[1])
    boxes = [(kind, box) for name, box in named if (kind := spec.kind_named(name))]
    shape = pipeline.spec.input_shapes[0]
    for view in (sample, *(augment(sample, shape, pipeline.spec, OTHER_VIEWS, rng) for _ in range(views - 1))):
        if example := _view_example(pipeline, view, whole, room, boxes):
            yield example

"""The two ways to a scene's boxes: for a scene model with a detector, and for one without."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.network.scene.spec import MOST_OBJECTS
from psd_perception.pipeline.scene.candidates import Candidate, chosen, distinct, grouped, joined
from psd_perception.pipeline.scene.cells import cell_inputs
from psd_perception.pipeline.scene.detection import Detection, from_labels
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.fronts import fronted
from psd_perception.pipeline.scene.network_inputs import Inputs, object_inputs, room_inputs
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.graph_spec import GraphSpec

LEAST_SCORE, LEAST_JOINT_SCORE = 0.15, 0.05  # without a detector, and with one


@dataclass(frozen=True)
class Placement:
    up: np.ndarray
    room: Box
    objects: list[Candidate]

    def furnished(self, geometry: RoomGeometry, by_kind: bool) -> "Placement":
        """`by_kind` stands each object on the floor if its kind always does."""
        kinds = [each.kind for each in self.objects] if by_kind else None
        room, boxes = geometry.furnish(self.room, [each.box for each in self.objects], kinds)
        return Placement(self.up, room, [replace(each, box=box) for each, box in zip(self.objects, boxes, strict=True)])


def _slots(geometry: RoomGeometry, placed: OutputArrays, kinds: dict[int, str]) -> Placement:
    """What the networks gave, in the level frame. `kinds` has the slots that hold an object."""
    up = up_from_angles(*placed["tilt"]) if geometry.given_up is None else geometry.given_up
    boxes = placed["boxes"].astype(float)
    boxes[:, :3] = rigid.apply(camera_from_level(up).T, boxes[:, :3])
    objects = [Candidate(kind, Box.from_array(boxes[at]), float(placed["scores"][at])) for at, kind in kinds.items()]
    return Placement(up, Box.from_array(placed["room"]), objects)


class Placer(ABC):
    def __init__(self, graph: GraphSpec, run: Runner) -> None:
        """`run` takes and gives the graph's arrays without their batch."""
        self._graph, self._run = graph, run

    @abstractmethod
    def place(self, geometry: RoomGeometry, features: np.ndarray, given: list[Detection] | None) -> Placement:
        """`given` replace the objects that would be found."""

    def _run_on(self, inputs: Inputs) -> OutputArrays:
        return self._run(*(inputs[name] for name in self._graph.inputs))


class DetectingPlacer(Placer):
    """Joins what the detector finds with what geometry does."""

    def detect(self, geometry: RoomGeometry, features: np.ndarray) -> Placement:
        """By the networks alone."""
        placed = self._run_on(room_inputs(geometry, features) | cell_inputs(geometry, features))
        names, filled = list(geometry.spec.kinds), np.flatnonzero(placed["scores"]).tolist()
        return _slots(geometry, placed, {slot: names[placed["kinds"][slot].argmax()] for slot in filled})

    def place(self, geometry: RoomGeometry, features: np.ndarray, given: list[Detection] | None) -> Placement:
        detected = self.detect(geometry, features)
        found = distinct(joined(detected.objects, grouped(geometry)), LEAST_JOINT_SCORE)[:MOST_OBJECTS]
        found = fronted(geometry, found)
        objects = found if given is None else chosen(geometry, given, found)
        # The detector tells how high a thing is better than its kind does.
        return replace(detected, objects=objects).furnished(geometry, by_kind=False)


class GroupingPlacer(Placer):
    """Takes the labels' groups for the objects, and has the networks correct geometry's box for each."""

    def __init__(self, graph: GraphSpec, run: Runner) -> None:
        super().__init__(graph, run)
        # Zeros would not do for an empty slot, as the networks take logarithms.
        self._blank = {name: values[0] * (name != "present") for name, values in graph.examples().items()}

    def place(self, geometry: RoomGeometry, features: np.ndarray, given: list[Detection] | None) -> Placement:
        detections = from_labels(geometry) if given is None else given
        inputs = {name: values.copy() for name, values in self._blank.items()} | room_inputs(geometry, features)
        for slot, each in enumerate(detections):
            seen = seen_box(geometry, each)
            for name, values in object_inputs(geometry, features, each, seen, whole_box(geometry, each, seen)).items():
                inputs[name][slot] = values
        placed = _slots(geometry, self._run_on(inputs), {slot: each.kind for slot, each in enumerate(detections)})
        objects = [
            replace(found, score=found.score if each.score is None else each.score, detection=each)
            for found, each in zip(placed.objects, detections, strict=True)
        ]
        kept = distinct(objects, LEAST_SCORE) if given is None else objects
        return replace(placed, objects=kept).furnished(geometry, by_kind=True)

"""A building with its furniture, ready to be traced."""

from functools import cached_property
from typing import Any

import numpy as np

from psd_perception.datasets.renders import NYU40
from psd_perception.simulation.building import DROP_SHARE, build
from psd_perception.simulation.floor_plan import FloorPlan
from psd_perception.simulation.furnishing import Furnisher
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.model import join
from psd_perception.simulation.tracer import Geometry, Lighting, Tracer

OTHER_ROOMS_LIGHT = 0.1  # the odds of being sampled, against the lights of the camera's own room


class FurnishedPlace:
    def __init__(self, shop: Workshop, drop_share: float = DROP_SHARE, kind: str = "") -> None:
        self.rooms = build(shop, drop_share, kind)
        for room in self.rooms:
            Furnisher(room, shop).furnish()
        items = [item for room in self.rooms for item in room.items]
        self.objects = [item for item in items if not item.structural]
        self.model = join(item.model for item in items)
        faces = [len(item.piece.model.faces) for item in items]
        is_object = np.array([not item.structural for item in items])
        self._labels = np.repeat(np.array([NYU40.index(item.piece.label) + 1 for item in items], np.uint8), faces)
        self._instances = np.repeat((is_object.cumsum() * is_object).astype(np.uint16), faces)

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.model)

    def labels(self, traced: Geometry) -> np.ndarray:
        return self._labels[traced.faces] * np.isfinite(traced.depth)

    def instances(self, traced: Geometry) -> np.ndarray:
        return self._instances[traced.faces] * np.isfinite(traced.depth)

    def lighting(self, position: np.ndarray, steady: bool = False) -> Lighting:
        """For a camera at that position."""
        own = min(self.rooms, key=lambda room: np.linalg.norm(position - position.clip(room.low, room.high)))
        lights = [(light, 1 if room is own else OTHER_ROOMS_LIGHT) for room in self.rooms for light in room.lights]
        odds = [share * light.power.mean() / (4 + np.square(light.centre - position).sum()) for light, share in lights]
        return Lighting.of([light for light, _ in lights], np.array(odds), steady)

    def floor_plan(self, lowest: float, highest: float) -> FloorPlan:
        return FloorPlan.of(self.model.vertices[self.model.faces], self.describe()["rooms"], lowest, highest)

    def describe(self) -> dict[str, Any]:
        rooms = [{"kind": room.kind, "box": room.box.as_array().tolist()} for room in self.rooms]
        for described, room in zip(rooms, self.rooms, strict=True):
            described["pit"] = None if room.pit is None else room.pit.tolist()
        objects = [{"label": item.piece.label, "box": item.box.as_array().round(4).tolist()} for item in self.objects]
        return {"rooms": rooms, "objects": objects}

"""A place to render: rooms on one floor, whose top is at z = 0, with what stands in them."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from psd_perception.geometry.boxes import Box, turn
from psd_perception.simulation.model import Model, Triple


@dataclass(frozen=True)
class Piece:
    """A thing that is yet to be placed. Its model stands on the origin."""

    model: Model
    label: str  # an NYU-40 class
    surfaces: tuple[float, ...] = ()  # the heights at which things can be put on it
    asset: str = ""  # the library's model that it is, if any

    @cached_property
    def size(self) -> np.ndarray:
        return np.ptp(self.model.bounds, axis=0)


@dataclass(frozen=True)
class Item:
    piece: Piece
    position: Triple = (0, 0, 0)
    yaw: float = 0.0
    structural: bool = False  # part of the building, and no object

    @property
    def model(self) -> Model:
        return self.piece.model.moved(self.position, self.yaw)

    @cached_property
    def box(self) -> Box:
        return Box(self.beside(self.piece.model.bounds.mean(0)), self.piece.size, self.yaw)

    def beside(self, offset: Triple) -> np.ndarray:
        """From the item's own frame to the place's."""
        return turn(self.yaw) @ offset + self.position


@dataclass(frozen=True)
class Light:
    centre: np.ndarray
    size: Triple
    power: np.ndarray  # linear RGB
    direction: Triple = (0, 0, 0)  # zero: it shines every way


@dataclass(frozen=True)
class Wall:
    """In its own frame, x points into the room and y runs along the wall from its middle."""

    middle: np.ndarray
    yaw: float
    length: float

    def point(self, out: float, along: float, height: float = 0.0) -> np.ndarray:
        return self.middle + turn(self.yaw) @ [out, along, height]


@dataclass
class Room:
    kind: str
    low: np.ndarray  # x, y and z of its corners
    high: np.ndarray
    pit: np.ndarray | None = None  # the corners of a part where the floor goes down, from its low y onwards
    items: list[Item] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    # The corners of the spaces that are taken, or that must stay clear.
    taken: list[np.ndarray] = field(default_factory=list)

    @property
    def box(self) -> Box:
        return Box.spanning(self.low, self.high, 0)

    @property
    def area(self) -> float:
        return float(np.prod((self.high - self.low)[:2]))

    @property
    def walls(self) -> list[Wall]:
        """At low x, low y, high x and high y."""
        centre, size = self.box.centre * [1, 1, 0], self.high - self.low
        yaws = [side * math.pi / 2 for side in range(4)]
        return [Wall(centre - turn(yaw)[:, 0] * size / 2, yaw, size[1 - side % 2]) for side, yaw in enumerate(yaws)]

    def is_free(self, low: np.ndarray, high: np.ndarray) -> bool:
        taken = np.reshape(self.taken, (-1, 2, 3))
        inside = (low > self.low - 0.01).all() and (high < self.high + 0.01).all()
        return bool(inside and not ((low < taken[:, 1] - 0.01) & (high > taken[:, 0] + 0.01)).all(1).any())

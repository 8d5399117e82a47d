"""The shell of a place: a row of rooms, often along a corridor, with their doors, windows, lamps and stairs."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.model import Material, Model, cuboid, join
from psd_perception.simulation.place import Item, Light, Piece, Room, Wall

# The kinds of room in each kind of place, its ceiling's height, and how often it is drawn.
PLACES = {
    "flat": (("kitchen", "living room", "bedroom", "dining room", "bathroom"), (2.3, 2.9), 0.5),
    "offices": (("office", "office", "lab", "kitchen", "dining room", "living room"), (2.5, 3.3), 0.33),
    "public": (("hall", "store room", "lab"), (2.8, 5.0), 0.17),
}
ROOM_SIDES = {"bathroom": (1.8, 3), "hall": (6, 14), "store room": (3, 9), "lab": (4, 9), "office": (3, 7.5)}
USUAL_SIDES = (2.8, 6.0)
HALF_WALL = 0.06  # each room builds its own half of a wall
DEEPEST = -3.0
DROP_SHARE = 0.16  # of the rooms that are large enough


@dataclass(frozen=True)
class Opening:
    along: float
    width: float
    bottom: float
    top: float


def build(shop: Workshop, drop_share: float = DROP_SHARE, place: str = "") -> list[Room]:
    """`place` is one of PLACES, and is drawn if it is not given."""
    rng = shop.rng
    kinds, heights, _ = PLACES[place or str(rng.choice(list(PLACES), p=[share for *_, share in PLACES.values()]))]
    height, left, rooms = rng.uniform(*heights), 0.0, []
    for kind in rng.choice(kinds, min(len(kinds), 4), replace=False):
        width, depth = rng.uniform(*ROOM_SIDES.get(kind, USUAL_SIDES), 2)
        rooms.append(Room(str(kind), np.array([left, 0, 0]), np.array([left + width, depth, height])))
        left += width + 2 * HALF_WALL
    doors = [(a, 2, b, 0, min(a.high[1], b.high[1])) for a, b in itertools.pairwise(rooms)]
    if rng.random() < 0.65:
        low, high = [0, -rng.uniform(1.1, 2.8), 0], [rooms[-1].high[0], -2 * HALF_WALL, height]
        corridor = Room("corridor", np.array(low), np.array(high))
        doors = doors[::2] + [(room, 1, corridor, 3, room.high[0] - room.low[0]) for room in rooms]
        rooms.append(corridor)
    for room in rooms:
        if room.kind != "corridor" and room.high[1] > 3.4 and rng.random() < drop_share:
            room.pit = _pit(room, rng)
            room.taken.append(np.array([room.pit[0] - [0, 0.7, 0], [*room.pit[1, :2], height]]))

    openings: dict[tuple[int, int], list[Opening]] = {}
    for room, side, other, other_side, span in doors:
        # A door never opens onto a pit.
        span = min(span, *(each.pit[0, 1] if each.pit is not None and side == 2 else span for each in (room, other)))
        width = min(rng.uniform(0.72, 1.0) if rng.random() < 0.75 else rng.uniform(1.2, 3), span - 0.3)
        start = room.low + ([room.high[0] - room.low[0], 0, 0] if side == 2 else 0)
        centre = start + np.eye(3)[side - 1] * rng.uniform(0.1 + width / 2, span - 0.1 - width / 2)
        for each, index in ((room, side), (other, other_side)):
            wall = each.walls[index]
            opening = Opening((centre - wall.middle) @ (wall.point(0, 1) - wall.middle), width, 0, 2.05)
            openings.setdefault((id(each), index), []).append(opening)
            _doorway(each, wall, opening, shop, with_leaf=each is room and width < 1.05 and rng.random() < 0.7)
    flooring, daylight = shop.material("floor"), rng.uniform(0.3, 2.5) * (rng.random() < 0.7)
    for room in rooms:
        _floor(room, flooring if rng.random() < 0.6 else shop.material("floor"), shop)
        _ceiling(room, shop, lit=not daylight or rng.random() < 0.75 or room.kind == "corridor")
        paint, skirting = shop.material("wall"), shop.material("furniture")
        skirting_height = rng.uniform(0.04, 0.14) * (rng.random() < 0.75)
        for side, wall in enumerate(room.walls):
            holes = openings.get((id(room), side), [])
            if not holes and rng.random() < (0.8 if side == 3 else 0.2):
                holes = _windows(room, wall, daylight, shop)
            _wall(room, wall, holes, paint if rng.random() < 0.8 else shop.material("wall"), skirting, skirting_height)
    return rooms


def _add(room: Room, model: Model, label: str, wall: Wall | None = None) -> None:
    position, yaw = (wall.middle, wall.yaw) if wall else (np.zeros(3), 0)
    room.items.append(Item(Piece(model, label), position, yaw, structural=True))


def _keep_clear(room: Room, wall: Wall, hole: Opening, reach: float) -> None:
    ends = [
        wall.point(0, hole.along - hole.width / 2, hole.bottom),
        wall.point(reach, hole.along + hole.width / 2, hole.top),
    ]
    room.taken.append(np.sort(ends, 0))


def _pit(room: Room, rng: Generator) -> np.ndarray:
    left, right = room.low[0], room.high[0]
    if rng.random() < 0.5:
        width = min(rng.uniform(0.9, 2.2), right - left)
        left = rng.choice([left, right - width])
        right = left + width
    depth = rng.uniform(0.15, 0.45) if rng.random() < 0.45 else rng.uniform(0.45, 2.4)
    return np.array([[left, rng.uniform(2, room.high[1] - 1.2), -depth], [right, room.high[1], 0]])


def _floor(room: Room, flooring: Material, shop: Workshop) -> None:
    (left, near), (right, far), rng = room.low[:2] - HALF_WALL, room.high[:2] + HALF_WALL, shop.rng
    if room.pit is None:
        return _add(room, cuboid((left, near, DEEPEST), (right, far, 0), flooring), "floor")
    (pit_left, edge, bottom), (pit_right, _, _) = room.pit
    slabs = [(left, near, right, edge), (left, edge, pit_left, far), (pit_right, edge, right, far)]
    slabs = [slab for slab in slabs if slab[2] - slab[0] > 1.5 * HALF_WALL]  # or its side would show through the wall
    _add(room, join(cuboid((a, b, DEEPEST), (c, d, 0), flooring) for a, b, c, d in slabs), "floor")
    treads, lower = (flooring if rng.random() < 0.55 else shop.material("floor") for _ in range(2))
    _add(room, cuboid((pit_left, edge, DEEPEST), (pit_right, far, bottom), lower), "floor")
    count, run = round(-bottom / 0.18) if rng.random() < 0.85 else 1, rng.uniform(0.24, 0.32)
    for step in range(1, count):
        corner = (pit_right, min(edge + step * run, far), bottom * step / count)
        _add(room, cuboid((pit_left, edge + (step - 1) * run, bottom), corner, treads), "other structure")
    if rng.random() < 0.35:
        nosing = cuboid((pit_left, edge - 0.04, -0.03), (pit_right, edge + 0.01, 0.003), shop.material("furniture"))
        _add(room, nosing, "floor")
    return None


def _ceiling(room: Room, shop: Workshop, lit: bool) -> None:
    rng, (left, near), (right, far), top = shop.rng, room.low[:2], room.high[:2], room.high[2]
    slab = cuboid(
        (left - HALF_WALL, near - HALF_WALL, top),
        (right + HALF_WALL, far + HALF_WALL, top + 0.1),
        shop.material("ceiling"),
    )
    _add(room, slab, "ceiling")
    spacing, size = rng.uniform(2, 4.5), np.array([*rng.uniform(0.12, [0.6, 1.2]), 0.04])
    counts = np.maximum(np.round((room.high - room.low)[:2] / spacing), 1).astype(int)
    warmth = np.array([1.0, 0.95, 0.85]) ** rng.normal(0.7, 1)
    power = lit * warmth * np.exp(rng.normal(0, 0.4)) * (0.9 + 0.16 * room.area / counts.prod())
    for cell in np.ndindex(*counts):
        centre = np.array([*room.low[:2] + (room.high - room.low)[:2] * (np.array(cell) + 0.5) / counts, top - 0.02])
        _add(room, cuboid(centre - size / 2, centre + size / 2, Material(0.8 * warmth, emission=12 * lit)), "lamp")
        if lit:
            panel = rng.random() < 0.5
            position, direction = centre - [0, 0, 0.03 if panel else 0.55], (0, 0, -1.5 * panel)
            room.lights.append(Light(position, size * [1.5, 1.5, 0], power, direction))


def _floor_levels(room: Room, wall: Wall, start: float, end: float) -> list[tuple[float, float, float]]:
    """That stretch of a wall, cut where the floor at its foot steps down: each part's ends, and the floor's height."""
    if room.pit is None:
        return [(start, end, 0.0)]
    inward, along = ((room.pit - wall.middle) @ (wall.point(*step) - wall.middle) for step in ((1, 0), (0, 1)))
    if inward.min() > HALF_WALL:
        return [(start, end, 0.0)]
    first, last = np.sort(along).clip(start, end)
    return [run for run in ((start, first, 0.0), (first, last, room.pit[0, 2]), (last, end, 0.0)) if run[0] < run[1]]


def _wall(room: Room, wall: Wall, holes: list[Opening], paint: Material, skirting: Material, rise: float) -> None:
    start, top, parts = -wall.length / 2 - HALF_WALL, room.high[2], []
    for hole in [*sorted(holes, key=lambda hole: hole.along), Opening(wall.length / 2 + HALF_WALL, 0, 0, top)]:
        left, right = hole.along - hole.width / 2, hole.along + hole.width / 2
        spans = [(start, left, DEEPEST, top), (left, right, DEEPEST, hole.bottom - 0.001), (left, right, hole.top, top)]
        parts += [cuboid((-HALF_WALL, a, low), (0, b, high), paint) for a, b, low, high in spans]
        if rise:
            runs = _floor_levels(room, wall, start, right if hole.bottom > rise else left)
            parts += [cuboid((0, a, level), (0.012, b, level + rise), skirting) for a, b, level in runs]
        start = right
    _add(room, join(parts), "wall", wall)


def _frame(hole: Opening, breadth: float, material: Material) -> list[Model]:
    left, right = hole.along - hole.width / 2, hole.along + hole.width / 2
    bars = [(y - breadth, y + breadth, hole.bottom, hole.top - breadth) for y in (left, right)]
    bars += [(left - breadth, right + breadth, z - breadth, z + breadth) for z in (hole.bottom, hole.top) if z]
    return [cuboid((-HALF_WALL, a, low), (0.018, b, high), material) for a, b, low, high in bars]


def _doorway(room: Room, wall: Wall, hole: Opening, shop: Workshop, with_leaf: bool) -> None:
    rng = shop.rng
    _keep_clear(room, wall, hole, 0.9)
    if rng.random() < 0.8:
        _add(room, join(_frame(hole, rng.uniform(0.015, 0.04), shop.material("furniture"))), "door", wall)
    if with_leaf:
        swing = 0 if rng.random() < 0.3 else rng.uniform(0.5, 1.75)
        hinge, yaw = wall.point(0, hole.along - hole.width / 2), wall.yaw - swing
        centre = hinge + hole.width / 2 * np.array([-math.sin(yaw), math.cos(yaw), 0])
        room.items.append(Item(shop.door(hole.width, hole.top), centre, yaw))


def _windows(room: Room, wall: Wall, daylight: float, shop: Workshop) -> list[Opening]:
    rng, trim = shop.rng, shop.material("furniture")
    count = max(1, int(wall.length / rng.uniform(2, 4)))
    width = min(rng.uniform(0.7, 2.6), wall.length / count - 0.4)
    sill, top = 0.1 if rng.random() < 0.2 else rng.uniform(0.7, 1.1), room.high[2] - rng.uniform(0.15, 0.5)
    holes = [Opening(wall.length * ((index + 0.5) / count - 0.5), width, sill, top) for index in range(count)]
    view = replace(shop.print_of("outdoors"), colour=(0.1, 0.1, 0.1), gloss=0.8, emission=30 * daylight)
    slats, blinds = shop.material("wall"), rng.random() < 0.3
    for hole in holes:
        left, right = hole.along - width / 2, hole.along + width / 2
        pane = cuboid((-HALF_WALL, left, sill), (-0.05, right, top), view)
        mullions = np.linspace(left, right, rng.integers(2, 5))[1:-1]
        bars = [cuboid((-0.05, y - 0.02, sill), (-0.02, y + 0.02, top), trim) for y in mullions]
        _add(room, join([pane, *bars, *_frame(hole, 0.03, trim)]), "window", wall)
        if blinds:
            heights = np.arange(top - 0.05, rng.uniform(sill, (sill + top) / 2), -0.05)
            _add(room, join(cuboid((0.02, left, z), (0.03, right, z + 0.04), slats) for z in heights), "blinds", wall)
        elif rng.random() < 0.4:
            curtain = shop.curtain(rng.uniform(0.3, 0.4 * width + 0.3), top + 0.05)
            room.items += [Item(curtain, wall.point(0.08, y, 0.03), wall.yaw) for y in (left + 0.1, right - 0.1)]
        _keep_clear(room, wall, replace(hole, bottom=max(sill, 0.95)), 0.3)
        if daylight:
            centre, inward = wall.point(0.15, hole.along, (sill + top) / 2), wall.point(1, 0) - wall.middle
            size = np.abs(wall.point(0, width, top - sill) - wall.middle)
            room.lights.append(Light(centre, size, daylight * size[2] * width * np.array([0.85, 0.95, 1.1]), inward))
    return holes

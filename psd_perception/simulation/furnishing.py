"""Fills each kind of room with its furniture, and then with clutter."""

import math
from dataclasses import replace

import numpy as np

from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.model import Material, Triple
from psd_perception.simulation.place import Item, Light, Piece, Room

# What stands in each kind of room, in the order in which it gets its place: a method of `Furnisher`, or else a role
# of furniture.yaml that goes against a wall. The number is how many there are, on average, to 20 square metres.
CONTENTS = {
    "kitchen": {"counter": 2.6, "refrigerator": 1, "appliance": 1, "dining_set": 0.7, "island": 0.6, "stool": 1},
    "living room": {
        "lounge": 1.4,
        "media": 1,
        "armchair": 1,
        "bookcase": 1,
        "cabinet": 1.2,
        "floor lamp": 0.5,
        "plant": 1,
    },
    "bedroom": {
        "bed": 1.2,
        "cupboard": 1,
        "dresser": 0.7,
        "cabinet": 1,
        "workplace": 0.7,
        "bookcase": 0.5,
        "clothes": 0.3,
    },
    "dining room": {"dining_set": 1.5, "cabinet": 1.5, "sideboard": 0.5, "chair": 1, "plant": 0.7, "rack": 0.4},
    "bathroom": {"bathtub": 3, "toilet": 4, "counter": 3, "sink": 1.5, "cabinet": 2, "appliance": 1},
    "office": {
        "workplace": 2.8,
        "bookcase": 1,
        "cabinet": 1.5,
        "partition": 0.7,
        "dining_set": 0.3,
        "rack": 0.5,
        "plant": 0.3,
    },
    "lab": {
        "workplace": 1.6,
        "rack": 0.8,
        "cabinet": 1,
        "island": 0.5,
        "partition": 0.5,
        "large thing": 0.5,
        "pillar": 0.3,
    },
    "hall": {
        "pillar": 0.5,
        "staircase": 0.15,
        "lounge": 0.2,
        "dining_set": 0.3,
        "island": 0.2,
        "partition": 0.3,
        "plant": 0.3,
        "stool": 0.4,
    },
    "store room": {"rack": 4, "pillar": 0.3, "large thing": 0.8, "boxes": 3, "cabinet": 0.6, "staircase": 0.1},
    "corridor": {"closed_door": 1.5, "cabinet": 0.5, "plant": 0.3, "stool": 0.3, "pillar": 0.3},
}
EVERYWHERE = {"pillar": 0.25, "closed_door": 0.3, "radiator": 0.4, "rug": 0.5, "decoration": 3.5, "loose_thing": 1.2}
ATTEMPTS = 12


class Furnisher:
    def __init__(self, room: Room, shop: Workshop) -> None:
        self.room, self.shop, self.rng = room, shop, shop.rng
        self._untidiness = self.rng.uniform(0.2, 1.8)

    def furnish(self) -> None:
        scale = (self.room.area / 20) ** 0.8
        clutter = {"boxes": self._untidiness, "litter": 5 * self._untidiness}
        for name, usual in (*CONTENTS[self.room.kind].items(), *EVERYWHERE.items(), *clutter.items()):
            for _ in range(int(usual * scale + self.rng.random())):
                if hasattr(self, name):
                    getattr(self, name)()
                else:
                    self._by_wall(self.shop.from_library(name))

    def _put(self, piece: Piece | None, position: Triple, yaw: float, room_ahead: float = 0.0) -> Item | None:
        """Unless its space, with that much more before it, is taken."""
        if piece is None:
            return None
        item = Item(piece, position, yaw)
        corners = item.box.corners
        reach = np.vstack([corners, corners + room_ahead * np.array([math.cos(yaw), math.sin(yaw), 0])])
        if not self.room.is_free(reach.min(0), reach.max(0)):
            return None
        self.room.taken.append(np.array([corners.min(0), corners.max(0)]))
        return self._add(item)

    def _add(self, item: Item) -> Item:
        self.room.items.append(item)
        for level, above in zip(item.piece.surfaces, (*item.piece.surfaces[1:], math.inf), strict=False):
            self._cover(item, level, above - level - 0.03)
        return item

    def _by_wall(self, piece: Piece | None, height: float = 0.0, room_ahead: float = 0.3) -> Item | None:
        for _ in range(ATTEMPTS if piece else 0):
            assert piece
            wall, (depth, width, _) = self.room.walls[self.rng.integers(4)], piece.size
            along = np.clip(self.rng.uniform(-0.7, 0.7), -0.5, 0.5) * (wall.length - width - 0.04)
            out = depth / 2 + 0.003 + (not height) * (0.015 + 0.1 * self.rng.random() ** 3)
            if item := self._put(piece, wall.point(out, along, height), wall.yaw, room_ahead):
                return item
        return None

    def _anywhere(self, piece: Piece | None, square: bool = False) -> Item | None:
        for _ in range(ATTEMPTS):
            position = self.rng.uniform(self.room.low, self.room.high) * [1, 1, 0]
            yaw = self.rng.integers(4) * math.pi / 2 if square else self.rng.uniform(0, math.tau)
            if item := self._put(piece, position, yaw):
                return item
        return None

    def _cover(self, item: Item, level: float, headroom: float) -> None:
        """Puts small things on a surface."""
        rng, shop, (depth, width, _) = self.rng, self.shop, item.piece.size
        spots: list[tuple[np.ndarray, float]] = []
        for _ in range(min(12, rng.poisson(depth * width * self._untidiness * (5 if headroom > 1 else 12)))):
            draw = rng.random()
            if draw < (0.25 if headroom > 1 else 0.6):
                piece: Piece | None = replace(shop.box(min(0.3 if headroom > 1 else depth, headroom)), surfaces=())
            elif draw < 0.4:
                label, kind = ("paper", "writing") if rng.random() < 0.5 else ("books", "picture")
                piece = shop.slab(
                    0.21, 0.29, 0.002 if label == "paper" else rng.uniform(0.01, 0.1), label, shop.print_of(kind)
                )
            else:
                piece = shop.from_library(
                    str(rng.choice(["small thing", "computer", "table lamp"], p=[0.8, 0.13, 0.07]))
                )
            if (
                piece is None
                or piece.size[2] > headroom
                or (radius := piece.size[:2].max() / 2) > min(depth, width) / 2
            ):
                continue
            spot = rng.uniform(-1, 1, 2) * (np.array([depth, width]) / 2 - radius)
            if all(np.linalg.norm(spot - other) > radius + reach for other, reach in spots):
                spots.append((spot, radius))
                self.room.items.append(Item(piece, item.beside((*spot, level)), item.yaw + rng.normal(0, 0.6)))

    def _seat(self, chair: Piece | None, at: Item, out: float, along: float) -> None:
        """A chair that faces a table's front (`out` above zero) or back, pushed in or not."""
        if chair and self.rng.random() < 0.85:
            position = at.beside((out + np.sign(out) * self.rng.uniform(-0.05, 0.35), along, 0))
            seat = Item(chair, position, at.yaw + math.pi * (out > 0) + self.rng.normal(0, 0.3))
            corners = seat.box.corners
            if (
                (corners[:, :2] > self.room.low[:2]).all()
                and (corners < self.room.high).all()
                and not self._over_pit(position)
            ):
                self.room.items.append(seat)
                self.room.taken.append(np.array([corners.min(0), corners.max(0)]))

    def _over_pit(self, position: np.ndarray) -> bool:
        return self.room.pit is not None and position[1] > self.room.pit[0, 1] - 0.3

    def _either(self, role: str, made: Piece) -> Piece:
        return (self.rng.random() < 0.5 and self.shop.from_library(role)) or made

    def _size(self, least: Triple, most: Triple) -> tuple[float, float, float]:
        depth, width, height = self.rng.uniform(least, most)
        return depth, width, height

    def _worktop(self, base: Item | None) -> None:
        if base:
            depth, width, height = base.piece.size
            top = self.shop.slab(
                depth + 0.03, width + 0.02, self.rng.uniform(0.025, 0.05), "counter", self.shop.material("worktop")
            )
            self._add(Item(top, base.beside((0.015, 0, height)), base.yaw))

    def counter(self) -> None:
        longest = min(3.6, (self.room.high - self.room.low)[:2].max() - 0.6)
        size = self._size((0.55, 0.8, 0.8), (0.65, longest, 0.9))
        base = self._by_wall(replace(self.shop.cabinet(*size), surfaces=()), room_ahead=0.6)
        self._worktop(base)
        if base and self.rng.random() < 0.7:
            upper = self.shop.cabinet(0.35, size[1], self.rng.uniform(0.55, 0.8))
            self._put(self._either("wall cabinet", upper), base.beside((0.18 - size[0] / 2, 0, 1.42)), base.yaw)

    def island(self) -> None:
        base = self.shop.cabinet(*self._size((0.55, 0.8, 0.72), (1.0, 2.4, 1.05)))
        self._worktop(self._anywhere(replace(base, surfaces=()), square=True))

    def cabinet(self) -> None:
        label, least, most = [
            ("cabinet", (0.35, 0.4, 0.45), (0.6, 1.8, 1.1)),
            ("cabinet", (0.4, 0.6, 1.5), (0.62, 2.0, 2.2)),
            ("dresser", (0.42, 0.6, 0.7), (0.55, 1.5, 1.3)),
        ][self.rng.integers(3)]
        piece = self.shop.cabinet(*self._size(least, most), label)
        if self.rng.random() < 0.15:
            self._anywhere(piece)
        else:
            self._by_wall(piece)

    def dining_set(self) -> None:
        table = self._either("table", self.shop.table(*self._size((0.65, 0.7, 0.71), (1.1, 2.2, 0.78))))
        chair, (depth, width, _) = self.shop.from_library("chair"), table.size
        if item := self._anywhere(table, square=self.rng.random() < 0.8):
            seats = max(1, int(width / 0.62))
            for index in range(2 * seats):
                self._seat(chair, item, depth / 2 * (-1) ** index, width * ((index // 2 + 0.5) / seats - 0.5))

    def workplace(self) -> None:
        desk = self._either("desk", self.shop.table(*self._size((0.6, 1.0, 0.7), (0.85, 2.0, 0.78)), "desk"))
        item = self._by_wall(desk, room_ahead=0.6) if self.rng.random() < 0.7 else self._anywhere(desk, square=True)
        if item:
            self._seat(self.shop.from_library("chair"), item, desk.size[0] / 2, self.rng.normal(0, 0.15))
            if desk.surfaces and self.rng.random() < 0.65:
                position = item.beside((-0.25 * desk.size[0], self.rng.normal(0, 0.15), desk.surfaces[0]))
                self._add(Item(self.shop.monitor(), position, item.yaw + self.rng.normal(0, 0.2)))

    def lounge(self) -> None:
        sofa = self.shop.from_library("sofa")
        if item := self._by_wall(sofa) if self.rng.random() < 0.75 else self._anywhere(sofa, square=True):
            table = self._either("low table", self.shop.table(*self._size((0.45, 0.5, 0.35), (0.8, 1.3, 0.55))))
            gap = (item.piece.size[0] + table.size[0]) / 2 + self.rng.uniform(0.25, 0.6)
            self._put(table, item.beside((gap, self.rng.normal(0, 0.2), 0)), item.yaw)

    def media(self) -> None:
        stand = self.shop.cabinet(*self._size((0.38, 1.0, 0.35), (0.5, 2.0, 0.7)))
        if (item := self._by_wall(stand)) and (television := self.shop.from_library("television")):
            self._add(Item(television, item.beside((0, 0, stand.size[2])), item.yaw))

    def bed(self) -> None:
        if item := self._by_wall(self.shop.from_library("bed")):
            depth, width, _ = item.piece.size
            stand = self._either(
                "night stand", self.shop.cabinet(*self._size((0.35, 0.35, 0.45), (0.5, 0.55, 0.7)), "night stand")
            )
            for side in (-1, 1):
                offset = ((stand.size[0] - depth) / 2, side * (width + stand.size[1] + 0.08) / 2, 0)
                self._put(stand, item.beside(offset), item.yaw)

    def bookcase(self) -> None:
        self._by_wall(
            self._either("bookshelf", self.shop.shelves(*self._size((0.26, 0.6, 0.8), (0.38, 1.6, 2.1)), "bookshelf"))
        )

    def rack(self) -> None:
        rack = self.shop.shelves(*self._size((0.3, 0.7, 0.7), (0.65, 2.0, 2.2)))
        if self.rng.random() < 0.35:
            self._anywhere(rack, square=True)
        else:
            self._by_wall(self._either("shelves", rack) if self.rng.random() < 0.4 else rack)

    def partition(self) -> None:
        height = self.rng.uniform(0.12, 0.6) if self.rng.random() < 0.55 else self.rng.uniform(0.6, 1.7)
        size = (self.rng.uniform(0.02, 0.12), self.rng.uniform(0.6, 2.6), height)
        board = self.shop.slab(*size, "wall", self.shop.material("wall" if self.rng.random() < 0.5 else "furniture"))
        self._anywhere(replace(board, surfaces=()), square=self.rng.random() < 0.6)

    def pillar(self) -> None:
        depth, width = self.rng.uniform(0.2, 0.7, 2)
        pillar = replace(
            self.shop.slab(depth, width, self.room.high[2], "wall", self.shop.material("wall")), surfaces=()
        )
        if self.room.area > 30 and self.room.kind != "corridor":
            self._anywhere(pillar, square=True)
        else:
            self._by_wall(pillar)

    def staircase(self) -> None:
        self._by_wall(self.shop.stairs())

    def closed_door(self) -> None:
        self._by_wall(self.shop.door(self.rng.uniform(0.75, 1.0), 2.05), 0.001, room_ahead=0.6)

    def rug(self) -> None:
        (depth, width), material = self.rng.uniform(0.5, [2, 2.8]), self.shop.material("fabric")
        margin = np.array([depth, width, 0]) / 2
        position = (
            self.room.low + margin + self.rng.random(3) * [1, 1, 0] * (self.room.high - self.room.low - 2 * margin)
        )
        if self.room.pit is None and (2 * margin < self.room.high - self.room.low).all():
            self.room.items.append(
                Item(self.shop.slab(depth, width, self.rng.uniform(0.003, 0.012), "floor mat", material), position)
            )

    def decoration(self) -> None:
        rng, shop, draw = self.rng, self.shop, self.rng.random()
        if draw < 0.4:
            self._by_wall(
                shop.framed(rng.uniform(0.25, 1), rng.uniform(0.25, 1), "picture", shop.print_of("picture", "photo")),
                rng.uniform(0.9, 1.6),
            )
        elif draw < 0.48:
            self._by_wall(
                shop.framed(rng.uniform(0.9, 2.2), rng.uniform(0.7, 1.2), "whiteboard", shop.print_of("writing")), 0.9
            )
        elif draw < 0.6:
            self._by_wall(shop.framed(0.21, 0.3, "paper", shop.print_of("writing")), rng.uniform(0.2, 1.6))
        elif draw < 0.7:
            self._by_wall(
                shop.slab(0.25, rng.uniform(0.5, 1.5), 0.025, "shelves", shop.material("furniture")),
                rng.uniform(1, 1.8),
            )
        elif (
            item := self._by_wall(shop.from_library("wall fitting"), float(rng.choice([0.25, 1.1])))
        ) and rng.random() < 0.15:
            self.room.lights.append(Light(item.beside((0.4, 0, 0.8)), (0.2, 0.2, 0.2), np.array([0.7, 0.55, 0.35])))

    def loose_thing(self) -> None:
        roles = ["chair", "stool", "person", "pet", "large thing", "plant", "partition"]
        role = str(self.rng.choice(roles, p=[0.25, 0.1, 0.25, 0.1, 0.1, 0.05, 0.15]))
        if role == "partition":
            self.partition()
        else:
            self._anywhere(self.shop.from_library(role))

    def boxes(self) -> None:
        box = self.shop.box(self.rng.uniform(0.25, 0.9))
        item = self._by_wall(box) if self.rng.random() < 0.4 else self._anywhere(box)
        if item and box.surfaces and self.rng.random() < 0.3:
            self._put(
                self.shop.box(box.size[:2].max()), item.beside((0, 0, box.size[2])), item.yaw + self.rng.normal(0, 0.3)
            )

    def litter(self) -> None:
        kind = str(
            self.rng.choice(
                ["shoes", "bag", "floor thing", "floor thing", "small thing", "box", "cable", "heap", "tape"]
            )
        )
        if kind == "cable":
            self._anywhere(self.shop.cable())
        elif kind == "heap":
            self._anywhere(
                self.shop.heap(
                    str(self.rng.choice(["clothes", "pillow"])), self._size((0.2, 0.3, 0.06), (0.5, 0.6, 0.25))
                )
            )
        elif kind == "tape":
            # Markings are flat, however much they stand out.
            tape = self.shop.slab(0.05, self.rng.uniform(0.3, 3), 0.001, "floor", Material(self.rng.random(3) ** 2))
            self._anywhere(replace(tape, surfaces=()), square=True)
        else:
            self._anywhere(self.shop.from_library(kind))

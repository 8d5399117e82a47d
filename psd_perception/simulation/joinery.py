"""Makes furniture: from the libraries' models, or from boards and tubes, which gives no two alike."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from psd_perception.simulation import textures
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.model import Material, Model, cuboid, from_mesh, join, tube
from psd_perception.simulation.palette import Palette, Surface
from psd_perception.simulation.place import Piece

AMPLE_FACES = 8000
FLAT_TOPPED = {"table", "desk", "night stand", "cabinet", "dresser"}
UPHOLSTERED = {"sofa", "armchair", "bed", "bag", "clothes"}
KEEP_THEIR_LOOKS = {"person", "pet", "plant", "television", "toilet", "sink", "bathtub", "computer", "bookshelf"}


def _block(depth: float, width: float, bottom: float, top: float, material: Material) -> Model:
    return cuboid((-depth / 2, -width / 2, bottom), (depth / 2, width / 2, top), material)


@dataclass(frozen=True)
class Workshop:
    assets: Assets
    palette: Palette
    rng: Generator

    def material(self, surface: Surface) -> Material:
        return self.palette.material(surface, self.rng)

    def print_of(self, *kinds: str) -> Material:
        return self.palette.print_of(str(self.rng.choice(kinds)), self.rng)

    def from_library(self, role: str) -> Piece | None:
        if not (choices := self.assets.of_role(role)):
            return None
        # The most detailed models take far longer to trace, and teach no more.
        rng, odds = self.rng, np.array([1 / max(len(asset.model.faces), AMPLE_FACES) for asset in choices])
        asset = choices[rng.choice(len(choices), p=odds / odds.sum())]
        share = 0.0 if role in KEEP_THEIR_LOOKS else float(rng.choice([0, 0.7]))
        model = self.palette.refinished(asset.model, "fabric" if role in UPHOLSTERED else "furniture", share, rng)
        model = model.moved(scale=np.full(3, rng.uniform(0.95, 1.05)))
        top = float(asset.entry.get("dropOnTopElevation", asset.entry["height"])) / float(asset.entry["height"])
        surfaces = (top * float(model.bounds[1, 2]),) if asset.label in FLAT_TOPPED and top > 0 else ()
        return Piece(model, asset.label, surfaces, asset.name)

    def table(self, depth: float, width: float, height: float, label: str = "table") -> Piece:
        rng, frame = self.rng, self.material("furniture")
        under, leg, inset = height - rng.uniform(0.018, 0.05), rng.uniform(0.02, 0.07), rng.uniform(0.04, 0.12)
        parts = [_block(depth, width, under, height, self.material("worktop"))]
        x, y, style = depth / 2 - inset, width / 2 - inset, rng.random()
        if style < 0.65:
            corners = itertools.product((-x, x), (-y, y))
            parts += [_block(leg, leg, 0, under, frame).moved((*corner, 0)) for corner in corners]
            parts.append(_block(2 * x, 2 * y, under - rng.uniform(0.01, 0.09), under, frame))
        elif style < 0.85:
            parts += [_block(2 * x, 0.025, 0, under, frame).moved((0, side, 0)) for side in (-y, y)]
            parts.append(cuboid((-x, -y, rng.uniform(0, 0.6) * height), (0.02 - x, y, under), frame))
        else:
            for side in (-0.7 * y, 0.7 * y):
                parts += [
                    _block(*sizes, frame).moved((0, side, 0))
                    for sizes in ((leg, leg, 0, under), (2 * x, 0.06, 0, 0.03))
                ]
        if label == "desk" and rng.random() < 0.5:
            parts.append(self.cabinet(2 * x, 0.4, under).model.moved((0, y - 0.2, 0)))
        return Piece(join(parts), label, (height,))

    def cabinet(self, depth: float, width: float, height: float, label: str = "cabinet") -> Piece:
        """With doors or drawers, on a plinth or on feet."""
        rng, body, handle = (
            self.rng,
            self.material("furniture"),
            Material(np.full(3, self.rng.uniform(0.02, 0.6)), gloss=0.7),
        )
        front, plinth = body if rng.random() < 0.7 else self.material("furniture"), rng.uniform(0.02, 0.12)
        parts = [_block(depth - 0.04, width, plinth, height, body)]
        if rng.random() < 0.75:
            parts.append(_block(depth - 0.12, width - 0.01, 0, plinth, body))
        else:
            feet = itertools.product((0.06 - depth / 2, depth / 2 - 0.06), (0.04 - width / 2, width / 2 - 0.04))
            parts += [_block(0.04, 0.04, 0, plinth, handle).moved((*foot, 0)) for foot in feet]
        face, gap, reach = depth / 2 - 0.02, rng.uniform(0.002, 0.01), rng.uniform(0.015, 0.1)
        for left, right in itertools.pairwise(np.linspace(-width / 2, width / 2, max(2, round(width / 0.5) + 1))):
            drawers = label == "dresser" or rng.random() < 0.3
            rows = max(1, round(height / rng.uniform(0.18, 0.35))) if drawers else 1
            for low, high in itertools.pairwise(np.linspace(plinth, height, rows + 1)):
                parts.append(cuboid((face, left + gap, low + gap), (face + 0.016, right - gap, high - gap), front))
                y, z = ((left + right) / 2, (low + high) / 2) if drawers else (left + 0.06, min(high - 0.15, 1.1))
                half = np.array([0.012, reach, 0.007] if drawers else [0.012, 0.007, reach])
                parts.append(cuboid(-half, half, handle).moved((face + 0.028, y, z)))
        return Piece(join(parts), label, (height,))

    def shelves(self, depth: float, width: float, height: float, label: str = "shelves") -> Piece:
        rng, wood = self.rng, self.material("furniture")
        levels = np.linspace(rng.uniform(0.04, 0.15), height, max(2, round(height / rng.uniform(0.3, 0.5)) + 1))
        parts = [_block(depth, width, z - 0.022, z, wood) for z in levels]
        if label == "bookshelf" or rng.random() < 0.4:
            parts += [_block(depth, 0.02, 0, height, wood).moved((0, y, 0)) for y in (-width / 2, width / 2)]
            parts.append(_block(0.01, width, 0, height, wood).moved((-depth / 2, 0, 0)))
        else:
            posts = itertools.product((-depth / 2, depth / 2), (-width / 2, width / 2))
            parts += [_block(0.035, 0.035, 0, height, wood).moved((*post, 0)) for post in posts]
        for level in levels[:-1] if label == "bookshelf" else ():
            parts += self._books(width, depth, level)
        return Piece(join(parts), label, tuple(levels[-1:] if label == "bookshelf" else levels))

    def _books(self, width: float, depth: float, level: float) -> Iterable[Model]:
        rng = self.rng
        edges = np.cumsum(rng.uniform(0.015, 0.06, int(width / 0.04 * rng.uniform(0.2, 1.1)) + 2)) - width / 2
        for left, right in itertools.pairwise(edges[edges < width / 2]):
            cover = self.print_of("picture") if rng.random() < 0.3 else Material(textures.colour(rng, 1) ** 2.2)
            corner = (depth / 2 - rng.uniform(0.01, 0.06), right - 0.002, level + rng.uniform(0.17, 0.26))
            yield cuboid((-depth / 2, left, level), corner, cover)

    def box(self, largest: float) -> Piece:
        rng = self.rng
        depth, width, height = largest * rng.uniform(0.3, 1, 3)
        skin = (
            self.print_of("cardboard", "cardboard", "picture", "photo")
            if rng.random() < 0.7
            else self.material("furniture")
        )
        if rng.random() < 0.2:
            barrel = tube(
                np.array([[0, 0, 0], [0, 0, height]]), depth / 2, replace(skin, tile_size=skin.tile_size or 0.4), 16
            )
            lid = from_mesh(trimesh.creation.cylinder(depth / 2, 0.002, 16), barrel.materials[0]).moved((0, 0, height))
            return Piece(join([barrel, lid]), "other prop")
        return Piece(_block(depth, width, 0, height, skin), "box", (height,))

    def slab(self, depth: float, width: float, height: float, label: str, material: Material) -> Piece:
        return Piece(_block(depth, width, 0, height, material), label, (height,))

    def framed(self, width: float, height: float, label: str, face: Material) -> Piece:
        rim = self.rng.uniform(0.005, 0.04)
        inner = _block(0.03, width - 2 * rim, rim, height - rim, face).moved((0.002, 0, 0))
        return Piece(join([_block(0.03, width, 0, height, self.material("furniture")), inner]), label)

    def monitor(self) -> Piece:
        width, black = self.rng.uniform(0.4, 0.65), Material((0.02, 0.02, 0.02), gloss=0.6)
        lit = replace(self.print_of("picture", "writing", "photo"), colour=(0.05,) * 3, emission=10)
        screen = self.framed(width, 0.6 * width, "television", lit if self.rng.random() < 0.3 else black).model
        stand = [_block(0.18, 0.22, 0, 0.015, black), _block(0.02, 0.06, 0, 0.3, black).moved((-0.03, 0, 0))]
        return Piece(join([screen.moved((0, 0, 0.1)), *stand]), "television")

    def door(self, width: float, height: float) -> Piece:
        if self.rng.random() < 0.35 and (piece := self.from_library("door")):
            return replace(piece, model=piece.model.moved(scale=[0.1, width, height] / piece.size))
        handle = _block(0.13, 0.12, 1, 1.02, Material((0.4, 0.4, 0.4), gloss=0.8)).moved((0, width / 2 - 0.12, 0))
        return Piece(join([_block(0.04, width, 0.008, height, self.material("furniture")), handle]), "door")

    def curtain(self, width: float, height: float) -> Piece:
        fabric, folds = self.material("fabric"), np.arange(-width / 2, width / 2, 0.06)
        paths = (np.array([[self.rng.normal(0, 0.012), y, z] for z in (0, height)]) for y in folds)
        return Piece(join(tube(path, 0.04, fabric) for path in paths), "curtain")

    def stairs(self) -> Piece:
        count, width, treads = self.rng.integers(2, 10), self.rng.uniform(0.8, 1.6), self.material("floor")
        steps = (
            _block(0.27, width, 0, 0.175 * (n + 1), treads).moved((0.27 * (count / 2 - n - 0.5), 0, 0))
            for n in range(count)
        )
        return Piece(join(steps), "other structure")

    def cable(self) -> Piece:
        heading = np.cumsum(gaussian_filter1d(self.rng.normal(0, 0.6, self.rng.integers(15, 60)), 2))
        path, radius = (
            np.cumsum(0.04 * np.column_stack([np.cos(heading), np.sin(heading), 0 * heading]), 0),
            self.rng.uniform(0.003, 0.008),
        )
        sheath = Material(np.full(3, self.rng.choice([0.02, 0.02, 0.7])), gloss=0.3)
        return Piece(tube(path - path.mean(0) + [0, 0, radius], radius, sheath, 5), "other prop")

    def heap(self, label: str, size: tuple[float, float, float]) -> Piece:
        """A soft lump: a pillow, or dropped clothes."""
        lump = trimesh.creation.icosphere(2)
        swell = 1 + 0.12 * np.sin(lump.vertices @ self.rng.normal(0, math.pi, (3, 3)))
        lump.vertices = np.tanh(1.5 * lump.vertices) * swell * size / 1.8
        model = from_mesh(lump, self.material("fabric"))
        return Piece(model.moved((0, 0, -model.bounds[0, 2])), label)

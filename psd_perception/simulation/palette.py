"""Chooses materials. Each surface has its usual ones, but any can turn up on any, so none gives a surface away."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from psd_perception.simulation import textures
from psd_perception.simulation.assets import Assets, texture_key
from psd_perception.simulation.model import Material, Model

Surface = Literal["floor", "wall", "ceiling", "furniture", "worktop", "fabric"]

USUAL: dict[Surface, str] = {
    "floor": "planks planks tiles tiles cloth cloth speckles speckles stone paint",
    "wall": "white white white white white paint paint stone tiles bricks",
    "ceiling": "white white white white white white white tiles",
    "furniture": "wood wood wood white white paint paint black",
    "worktop": "wood wood white white paint speckles speckles stone",
    "fabric": "cloth cloth cloth paint ornament",
}
ANY = "planks tiles cloth speckles stone paint white black bricks wood ornament photo photo"
UNUSUAL_SHARE = 0.22
VARIANTS = 24  # of each generated texture


class Palette:
    def __init__(self, assets: Assets, seed: int, edition: int = 0) -> None:
        """Each edition has generated textures of its own."""
        self._seed, self._first_variant = [seed, assets.split == "test"], edition * VARIANTS
        self._photos, self._generated = assets.textures, dict[tuple[str, int], np.ndarray]()

    def texture(self, kind: str, rng: Generator) -> np.ndarray:
        """`kind` is a function of `textures`, or "photo" for one from the furniture libraries."""
        if kind == "photo" and self._photos:
            return list(self._photos.values())[rng.integers(len(self._photos))]
        key = ("picture" if kind == "photo" else kind, self._first_variant + int(rng.integers(VARIANTS)))
        if key not in self._generated:
            values = getattr(textures, key[0])(np.random.default_rng([*self._seed, key[1], *key[0].encode()]))
            self._generated[key] = (255 * values.clip(0, 1)).astype(np.uint8)
        return self._generated[key]

    def material(self, surface: Surface, rng: Generator) -> Material:
        kind = str(rng.choice((ANY if rng.random() < UNUSUAL_SHARE else USUAL[surface]).split()))
        glossy = kind != "cloth" and rng.random() < {"floor": 0.6, "furniture": 0.4, "worktop": 0.6}.get(surface, 0.1)
        finish = Material((1, 1, 1), gloss=glossy * rng.uniform(0.2, 1), grain=0.12 * rng.random() ** 2)
        if kind == "white":
            return replace(finish, colour=rng.uniform(0.62, 0.85) * rng.uniform([0.97, 0.94, 0.8], 1))
        if kind == "black":
            return replace(finish, colour=np.full(3, rng.uniform(0.015, 0.08)))
        if kind == "paint":
            return replace(finish, colour=textures.colour(rng, 0.75, 0.3) ** 2.2)
        tile_size = float(np.exp(rng.normal(0.3 if kind in ("planks", "tiles", "bricks") else -0.4, 0.45)))
        tint = rng.uniform(0.7, 1) * rng.uniform(0.88, 1, 3)
        return replace(finish, colour=tint, texture=self.texture(kind, rng), tile_size=tile_size)

    def print_of(self, kind: str, rng: Generator) -> Material:
        """A texture that is shown once on each side of a thing."""
        return Material(np.full(3, rng.uniform(0.75, 0.95)), self.texture(kind, rng), gloss=0.4 * rng.random() ** 3)

    def refinished(self, model: Model, surface: Surface, share: float, rng: Generator) -> Model:
        """With about that share of its materials replaced, and any texture that belongs to the other split."""
        materials = (
            self.material(surface, rng)
            if rng.random() < share or (each.texture is not None and texture_key(each.texture) not in self._photos)
            else each
            for each in model.materials
        )
        return replace(model, materials=tuple(materials))

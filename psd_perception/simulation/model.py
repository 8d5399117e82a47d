"""Triangles with materials: what furniture and buildings are made of. Metres, with z up and the front towards +x."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import trimesh

from psd_perception.geometry.boxes import turn

Triple = Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Material:
    colour: Triple  # linear RGB, which multiplies the texture
    texture: np.ndarray | None = None  # square sRGB bytes, with a side that is a power of two
    tile_size: float = 0.0  # the texture repeats after this many metres. 0: it follows the model's own coordinates
    gloss: float = 0.0  # 0 is matt, and 1 is polished
    grain: float = 0.0  # the strength of stains and fine unevenness
    emission: float = 0.0  # its own light, as a multiple of a well-lit white wall's


@dataclass(frozen=True, eq=False)
class Model:
    vertices: np.ndarray
    normals: np.ndarray  # of the vertices
    uvs: np.ndarray
    faces: np.ndarray
    face_materials: np.ndarray  # indices into `materials`
    materials: tuple[Material, ...]

    @cached_property
    def bounds(self) -> np.ndarray:
        # Column by column is many times quicker than along an axis.
        return np.array([(column.min(), column.max()) for column in self.vertices.T]).T

    def moved(self, position: Triple = (0, 0, 0), yaw: float = 0.0, scale: Triple = (1, 1, 1)) -> "Model":
        """Scaled, then turned about z, then shifted."""
        rotation, stretch = turn(yaw).T.astype(np.float32), np.array(scale, np.float32)
        vertices = self.vertices @ (stretch[:, None] * rotation) + np.array(position, np.float32)
        return replace(self, vertices=vertices, normals=self.normals @ (rotation / stretch[:, None]))


def join(parts: Iterable[Model]) -> Model:
    models = list(parts)
    first_vertices = np.cumsum([0, *(len(model.vertices) for model in models)])
    first_materials = np.cumsum([0, *(len(model.materials) for model in models)])
    return Model(
        np.concatenate([model.vertices for model in models]),
        np.concatenate([model.normals for model in models]),
        np.concatenate([model.uvs for model in models]),
        np.concatenate([model.faces + int(first) for model, first in zip(models, first_vertices, strict=False)]),
        np.concatenate([m.face_materials + int(first) for m, first in zip(models, first_materials, strict=False)]),
        tuple(material for model in models for material in model.materials),
    )


def from_mesh(mesh: trimesh.Trimesh, material: Material, uvs: np.ndarray | None = None) -> Model:
    vertices, normals = (np.asarray(values, np.float32) for values in (mesh.vertices, mesh.vertex_normals))
    uvs = np.zeros((len(vertices), 2), np.float32) if uvs is None else np.asarray(uvs, np.float32)
    faces = np.asarray(mesh.faces, np.int32)
    return Model(vertices, normals, uvs, faces, np.zeros(len(faces), np.int32), (material,))


def _unit_cube() -> Model:
    """Each side shows the whole texture, upright."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    sides = np.vstack([np.insert(corners, axis, end, 1) for axis in range(3) for end in (0, 1)])
    normals = np.repeat([np.eye(3, dtype=np.float32)[axis] * sign for axis in range(3) for sign in (-1, 1)], 4, 0)
    faces = (4 * np.arange(6)[:, None, None] + [[0, 1, 2], [0, 2, 3]]).reshape(-1, 3).astype(np.int32)
    return Model(sides, normals, np.tile(corners, (6, 1)), faces, np.zeros(12, np.int32), ())


_UNIT_CUBE = _unit_cube()


def cuboid(corner: Triple, opposite: Triple, material: Material) -> Model:
    low, high = np.sort(np.array([corner, opposite], np.float32), 0)
    return replace(_UNIT_CUBE, vertices=low + _UNIT_CUBE.vertices * (high - low), materials=(material,))


def tube(path: np.ndarray, radius: float, material: Material, sides: int = 8) -> Model:
    """A round, open-ended tube along N x 3 points. The path must not run along (1, 1, 1)."""
    along = np.gradient(np.asarray(path, float), axis=0)
    across = trimesh.unitize(np.cross(along, (1, 1, 1)))
    angles = np.linspace(0, 2 * math.pi, sides, endpoint=False)[:, None]
    normals = across[:, None] * np.cos(angles) + trimesh.unitize(np.cross(along, across))[:, None] * np.sin(angles)
    ring = np.arange((len(path) - 1) * sides)
    beside = ring - ring % sides + (ring + 1) % sides
    faces = np.column_stack([ring, beside, beside + sides, ring, beside + sides, ring + sides]).reshape(-1, 3)
    vertices = np.asarray(path)[:, None] + radius * normals
    mesh = trimesh.Trimesh(vertices.reshape(-1, 3), faces, vertex_normals=normals.reshape(-1, 3), process=False)
    return from_mesh(mesh, material)

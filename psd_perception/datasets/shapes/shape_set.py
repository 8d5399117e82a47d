"""The interface of a set of shapes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.mesh import Mesh

TESTED_EVERY = 5


@dataclass(frozen=True)
class ShapeView:
    kind: str
    image: np.ndarray
    camera: Camera
    mask: np.ndarray  # where the object is seen
    mesh: Mesh  # in the unit box, with its front towards x, and z up
    camera_from_unit: np.ndarray


class ShapeSet(ABC):
    kinds: list[str]  # of each of its entries
    views_each: int  # how many different views an entry is worth

    @abstractmethod
    def mesh(self, index: int) -> Mesh:
        """In the unit box."""

    @abstractmethod
    def view(self, index: int, rng: np.random.Generator) -> ShapeView: ...


def of_split(names: list, split: str) -> list:
    """Every fifth shape is kept out of training."""
    return [name for number, name in enumerate(names, 1) if (number % TESTED_EVERY == 0) == (split == "val")]


def read_unit_mesh(path: Path, box_from_file: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The mesh in the unit box, and the transform from there to the file's own frame."""
    import trimesh  # slow to import

    try:
        with path.open("rb") as file:
            loaded = trimesh.load(file, path.suffix[1:].lower(), force="mesh", skip_materials=True)
        vertices, faces = np.array(loaded.vertices) @ box_from_file.T, np.array(loaded.faces)
        low, high = vertices.min(0), vertices.max(0)
    except Exception as error:  # each of its readers fails in its own way
        raise PsdError(f"cannot read a mesh from {path}: {error}") from error
    if not (len(faces) and (high > low).all()):
        raise PsdError(f"{path} holds no solid shape")
    file_from_unit = np.eye(4)
    file_from_unit[:3] = box_from_file.T @ np.column_stack([np.diag(high - low), (low + high) / 2])
    return Mesh((vertices - (low + high) / 2) / (high - low), faces), file_from_unit

"""A folder of mesh files, each rendered in a bare room."""

import logging
import math
from pathlib import Path

import cv2
import numpy as np

from psd_perception.datasets.data_set import Split
from psd_perception.datasets.shapes.shape_set import ShapeSet, ShapeView, of_split, read_unit_mesh
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.mesh import Mesh
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.network.scene.spec import SceneSpec

MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")
BOX_FROM_GLTF = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])  # glTF has y up, and the front towards z
CAMERA = Camera.centred(448, 336, 364)
WARP = 0.07  # how far the thirds of a shape are moved, in the unit box
log = logging.getLogger(__name__)


def mesh_files(root: Path) -> list[Path]:
    """In the folder, or in those directly beneath it, by name."""
    files = (path for path in [*root.glob("*"), *root.glob("*/*")] if path.suffix.lower() in MESH_SUFFIXES)
    return sorted(files, key=lambda path: (path.name, path))


def _varied(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """With other proportions, such as a higher seat, and perhaps mirrored."""
    thirds = np.linspace(-0.5, 0.5, 4)
    moved = thirds + np.pad(rng.uniform(-WARP, WARP, (3, 2)) * 2, ((0, 0), (1, 1)))
    moved[1] = (moved[1] - moved[1, ::-1]) / 2  # left and right stay alike
    vertices = np.column_stack([np.interp(axis, thirds, to) for axis, to in zip(mesh.vertices.T, moved, strict=True)])
    return Mesh(vertices * [1, -1, 1], mesh.faces[:, ::-1]) if rng.random() < 0.5 else Mesh(vertices, mesh.faces)


def _paint(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mottled colour that is fixed to the surface, so that it shows perspective."""
    mottle = cv2.resize(rng.normal(1, rng.uniform(0.02, 0.12), (32, 32)).astype(np.float32), (256, 256))
    spots = (points @ [[1, 0.3], [0.2, 1], [0.7, -0.7]] * rng.uniform(60, 250) % 255).astype(np.float32)
    colour = rng.uniform(60, 220) * np.exp(rng.normal(0, 0.1) * np.array([1.5, 0, -2]) + rng.normal(0, 0.08, 3))
    return cv2.remap(mottle, spots, None, cv2.INTER_LINEAR)[..., None] * colour.astype(np.float32)


class Rendered(ShapeSet):
    views_each = 14

    def __init__(self, root: Path, split: Split, spec: SceneSpec) -> None:
        named = {path: spec.kind_of_shape(path.stem) for path in of_split(mesh_files(root), split)}
        if unnamed := [path.name for path, kind in named.items() if not kind]:
            log.warning("left out %s: the name tells no kind of furniture", ", ".join(unnamed))
        self.kinds, self._spec, self._vary = [kind for kind in named.values() if kind], spec, split == "train"
        self._meshes = [read_unit_mesh(path, BOX_FROM_GLTF)[0] for path, kind in named.items() if kind]

    def mesh(self, index: int) -> Mesh:
        return self._meshes[index]

    def view(self, index: int, rng: np.random.Generator) -> ShapeView:
        kind, mesh = self.kinds[index], _varied(self.mesh(index), rng) if self._vary else self.mesh(index)
        size, height = np.exp(rng.normal(0, 0.12, 3)) * np.array(self._spec.kinds[kind].size), rng.uniform(0.6, 1.6)
        ahead = 0.5 + rng.uniform(1.1, 2.2) * size.max()
        centre = np.array([ahead, rng.normal(0, 0.12) * ahead, size[2] / 2 - height])
        box = Box(centre, size, math.pi + rng.normal(0, 1.1))
        to_camera = camera_from_level(up_from_angles(math.atan2(-centre[2], ahead) + rng.normal(-0.06, 0.06), 0))
        placed = mesh.moved(to_camera @ box.from_unit)
        depth, faces = placed.draw(CAMERA)

        rays = CAMERA.points(np.ones_like(depth)) @ to_camera[:3, :3]
        to_floor, to_wall = height / np.maximum(-rays[..., 2], 1e-6), (ahead + size.max() * 0.8) / rays[..., 0]
        points = rays * np.fmin(depth, np.minimum(to_floor, to_wall))[..., None]
        normals, light = placed.area_normals(), np.array([0, -1, -0.5]) + rng.normal(0, 0.4, 3)
        normals *= -np.sign(np.einsum("ij,ij->i", normals, placed.vertices[placed.faces[:, 0]]))[:, None]
        shades = 0.7 + 0.4 * normals @ light / np.linalg.norm(light) / np.linalg.norm(normals, axis=1).clip(1e-12)
        floor, wall, own = (_paint(points, rng) for _ in range(3))
        room = np.where((to_floor < to_wall)[..., None], floor, wall)
        image = np.where(faces[..., None] >= 0, own * shades[faces, None], room).clip(0, 255).astype(np.uint8)
        return ShapeView(
            kind, cv2.GaussianBlur(image, (0, 0), 0.6), CAMERA, faces >= 0, mesh, to_camera @ box.from_unit
        )

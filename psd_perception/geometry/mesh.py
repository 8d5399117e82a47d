"""Triangle meshes."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera

NEAREST_DRAWN_M = 0.05


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # N x 3
    faces: np.ndarray  # M x 3 indices, anticlockwise from outside

    def moved(self, transform: np.ndarray) -> "Mesh":
        return Mesh(rigid.apply(transform, self.vertices), self.faces)

    def only(self, kept_faces: np.ndarray) -> "Mesh":
        # `compress` and `take` are several times as fast as indexing, for rows this short.
        faces, used = self.faces.compress(kept_faces, 0), np.zeros(len(self.vertices), bool)
        used[faces] = True
        return Mesh(self.vertices.compress(used, 0), (used.cumsum() - 1).take(faces))

    def coarsened(self, cells: int) -> "Mesh":
        """With the vertices in each cell of a grid, of so many a side, made one."""
        axes = np.ascontiguousarray(self.vertices.T)
        shifted = axes - axes.min(1, keepdims=True)
        x, y, z = np.rint(shifted / (shifted.max(1, keepdims=True) + 1e-9) * cells).astype(int)
        places = x + (cells + 1) * (y + (cells + 1) * z)
        counts = np.bincount(places).clip(1)
        vertices = np.column_stack([np.bincount(places, axis) / counts for axis in axes])
        a, b, c = (faces := places.take(self.faces)).T
        return Mesh(vertices, faces).only((a != b) & (b != c) & (c != a))

    def area_normals(self) -> np.ndarray:
        """Each face's normal, as long as twice its area."""
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points spread evenly over the surface."""
        import trimesh  # slow to import

        surface = trimesh.Trimesh(self.vertices, self.faces, process=False)
        return np.asarray(trimesh.sample.sample_surface(surface, count, seed=int(rng.integers(1 << 62)))[0])

    def draw(self, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """For a mesh in a pinhole's optical frame: each pixel's depth and face, or NaN and -1."""
        inverse = np.zeros((camera.height, camera.width), np.float32)
        seen, rays = np.full(inverse.shape, -1), camera.points(np.ones_like(inverse))
        triangles, normals = self.vertices[self.faces], self.area_normals()
        offsets = np.einsum("ij,ij->i", normals, triangles[:, 0])
        for face in np.flatnonzero((triangles[..., 2] > NEAREST_DRAWN_M).all(1) & (np.abs(offsets) > 1e-12)):
            corners = triangles[face]
            pixels = np.rint(camera.project(corners[:, :2] / corners[:, 2:])).astype(np.int32)
            low, high = pixels.min(0).clip(0), (pixels.max(0) + 1).clip(0)
            window = np.s_[low[1] : high[1], low[0] : high[0]]
            if inverse[window].size:
                inside = cv2.fillConvexPoly(np.zeros(inverse[window].shape, np.uint8), pixels - low, 1)
                plane = (rays[window] @ normals[face] / offsets[face]).clip(*np.sort(1 / corners[:, 2])[::2])
                nearer = inside * plane > inverse[window]
                inverse[window][nearer], seen[window][nearer] = plane[nearer], face
        return 1 / np.where(seen >= 0, inverse, np.nan), seen


@cache
def sphere(subdivisions: int) -> Mesh:
    """Of diameter 1. Four subdivisions give 2,562 vertices."""
    from trimesh.creation import icosphere  # slow to import

    made = icosphere(subdivisions, radius=0.5)
    return Mesh(np.array(made.vertices, np.float32), np.array(made.faces))

"""Surfaces as a truncated signed distance field, in Open3D's VoxelBlockGrid.

Open3D stores and finds the blocks of voxels, and extracts the surface. Its own update takes every pixel as equally
good, which suits a depth sensor. A network's error differs tenfold from pixel to pixel, so the update here weighs each
by its expected error, through the access that Open3D has for customised integration.
"""

import numpy as np
import open3d as o3d

from psd_perception.geometry import rigid
from psd_perception.geometry.cloud import POINT
from psd_perception.mapping.evidence import CHANGE_DECAY, accumulate, weight_of
from psd_perception.mapping.view import View

BLOCK = 8  # voxels along a side
# Open3D knows the first three. `misses` counts the views that saw through a voxel since one saw a surface in it.
ATTRIBUTES = {"tsdf": 1, "weight": 1, "color": 3, "label": 1, "label_lead": 1, "misses": 1}
TRUNCATION_M = 0.2
HIDDEN_ERRORS = 2.0  # how far behind a surface a view still tells something, in expected errors
CLEARING_ERRORS = 2.0  # what lies this far before a surface was seen through, whatever the depth's error
CHANGED_AFTER_MISSES = 3
LEAST_WEIGHT = 1 / 0.16**2  # a surface is shown once its views together put it within so many metres
STEEPEST = 1.5  # a true distance has a slope of 1. A steeper change of sign is the rim of an object's shadow

_OFFSETS = np.indices((BLOCK,) * 3).reshape(3, -1)[::-1].T.astype(np.float32)  # in Open3D's order: x changes fastest


class Volume:
    def __init__(self, voxel_size: float, max_range: float) -> None:
        self._voxel_size, self._max_range = voxel_size, max_range
        # Open3D has voxels at whole multiples of their size, where a grid has the borders between its cells.
        self._lattice_from_level = np.eye(4)
        self._lattice_from_level[:2, 3] = -voxel_size / 2
        kinds, channels = [o3d.core.float32] * len(ATTRIBUTES), [[count] for count in ATTRIBUTES.values()]
        self._grid = o3d.t.geometry.VoxelBlockGrid(list(ATTRIBUTES), kinds, channels, voxel_size, BLOCK, 256)

    @property
    def blocks(self) -> int:
        return int(self._grid.hashmap().size())

    def fuse(self, view: View, pose: np.ndarray, count: int = 1) -> None:
        """`pose` is the camera's. The view stands for `count` like it."""
        pose = self._lattice_from_level @ pose
        self._allocate(view, pose)
        voxels, places = self._voxels_near_view(view, pose)
        seen, pixels = view.pixels_of(places)
        voxels, z = voxels[seen], places[seen, 2]
        depth, error = view.trusted_depth, view.error
        distance = depth.take(pixels) - z
        hidden = np.clip(HIDDEN_ERRORS * error, 1.5 * self._voxel_size, TRUNCATION_M)
        told = (distance > -hidden.take(pixels)) & (z < self._max_range + TRUNCATION_M)
        voxels, z, pixels, distance = (each[told] for each in (voxels, z, pixels, distance))

        # The nearest of a few pixels, so that a view just past an edge does not clear what is on it.
        missed = view.surely_empty(CLEARING_ERRORS, pixels=5).take(pixels) - z > TRUNCATION_M / 2
        hit = distance < self._voxel_size
        tsdf, weights, misses = (self._values(name) for name in ("tsdf", "weight", "misses"))
        has_gone, has_come = missed & (tsdf[voxels] < 0.5), hit & (misses[voxels] > 0)
        weights[voxels[has_gone]] *= CHANGE_DECAY
        weights[voxels[has_come]] *= CHANGE_DECAY**count
        misses[voxels] = np.where(hit, misses[voxels] // 2, np.minimum(misses[voxels] + missed, CHANGED_AFTER_MISSES))

        share, weights[voxels] = accumulate(weights[voxels], weight_of(error).take(pixels), count)
        tsdf[voxels] += share * (np.minimum(distance / TRUNCATION_M, 1) - tsdf[voxels])
        near = distance < TRUNCATION_M
        self._paint(view, voxels[near], pixels[near], share[near])

    def has_gone(self, points: np.ndarray) -> np.ndarray:
        """Whether later views have seen through each of N x 3 points."""
        if not (self.blocks and len(points)):
            return np.zeros(len(points), bool)
        voxels, found = self._voxels_at(rigid.apply(self._lattice_from_level, points))
        return found & (self._values("misses")[voxels] >= CHANGED_AFTER_MISSES)

    def surface(self) -> np.ndarray:
        """A POINT wherever the surface passes between two voxels."""
        points = self._grid.extract_point_cloud(LEAST_WEIGHT).point.positions.numpy() if self.blocks else np.empty(0)
        if not len(points):
            return np.empty(0, POINT)
        voxels, _ = self._voxels_at(points)
        is_true = np.abs(self._values("tsdf")[voxels]) * TRUNCATION_M < STEEPEST * self._voxel_size
        points, voxels = points[is_true], voxels[is_true]
        cloud = np.empty(len(points), POINT)
        cloud["x"], cloud["y"], cloud["z"] = (points - self._lattice_from_level[:3, 3]).T
        cloud["rgb"] = (
            self._values("color")[voxels].astype(np.uint32) @ np.array([1, 1 << 8, 1 << 16], np.uint32)
        ).view("f4")
        cloud["label"] = self._values("label")[voxels]
        return cloud

    def _values(self, name: str) -> np.ndarray:
        """Every voxel's, in Open3D's own memory. That moves when blocks are added."""
        values = self._grid.attribute(name).numpy()
        return values.reshape(-1, 3) if name == "color" else values.reshape(-1)

    def _allocate(self, view: View, pose: np.ndarray) -> None:
        points = view.trusted_points[::3, ::3].reshape(-1, 3)
        if len(points := points[points[:, 2] < self._max_range]):
            cloud = o3d.t.geometry.PointCloud(o3d.core.Tensor(rigid.apply(pose, points)))
            self._grid.hashmap().activate(self._grid.compute_unique_block_coordinates(cloud, 2.0))

    def _voxels_near_view(self, view: View, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of every block that may be in view, and where they are in the optical frame."""
        hashmap, side, camera_from_map = self._grid.hashmap(), BLOCK * self._voxel_size, np.linalg.inv(pose)
        blocks = hashmap.active_buf_indices().numpy().astype(int) if self.blocks else np.empty(0, int)
        corners = rigid.apply(camera_from_map, hashmap.key_tensor().numpy()[blocks] * side).astype(np.float32)
        offsets = _OFFSETS @ (camera_from_map[:3, :3].T * self._voxel_size).astype(np.float32)
        centres = corners + offsets.mean(0)
        in_view = (np.abs(centres[:, :2]) < (centres[:, 2:] + side) * view.spread + side).all(1)
        in_view &= centres[:, 2] < self._max_range + side
        voxels = blocks[in_view, None] * BLOCK**3 + np.arange(BLOCK**3)
        return voxels.ravel(), (corners[in_view, None] + offsets).reshape(-1, 3)

    def _paint(self, view: View, voxels: np.ndarray, pixels: np.ndarray, share: np.ndarray) -> None:
        colours, labels, leads = (self._values(name) for name in ("color", "label", "label_lead"))
        colours[voxels] += share[:, None] * (view.colours.reshape(-1, 3)[pixels] - colours[voxels])
        # Boyer and Moore's majority vote, which needs no count for each class.
        votes = view.labels.take(pixels)
        lead = (1 - share) * leads[voxels] + np.where(labels[voxels] == votes, share, -share)
        labels[voxels[lead < 0]], leads[voxels] = votes[lead < 0], np.abs(lead)

    def _voxels_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest to each point, and whether it exists."""
        cells = np.rint(points / self._voxel_size).astype(np.int32, order="C")
        blocks, found = (each.numpy() for each in self._grid.hashmap().find(o3d.core.Tensor(cells // BLOCK)))
        return (blocks.astype(int) * BLOCK**3 + cells % BLOCK @ [1, BLOCK, BLOCK**2]) * found, found

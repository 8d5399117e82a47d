"""Fuses clouds into one labelled voxel map. Its memory grows with the space seen, and not with time."""

import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.cloud import POINT

VOXEL_M = 0.03
FARTHEST_M = 4.0
FUSE_EVERY = 30
LEAST_HITS = 3


class VoxelMap:
    def __init__(self) -> None:
        # A row for each voxel and label: its key, and its hits with their summed x, y, z, blue, green, red.
        self._keys, self._sums = [np.empty(0, np.int64)], [np.empty((0, 7), np.float32)]

    def add(self, cloud: np.ndarray, world_from_camera: np.ndarray) -> None:
        points = cloud[cloud["z"] < FARTHEST_M]
        xyz = rigid.apply(world_from_camera, np.column_stack([points[axis] for axis in "xyz"]))
        cells = np.floor(xyz / VOXEL_M).astype(np.int64) & 0x3FFFF
        self._keys.append(cells @ [1 << 44, 1 << 26, 1 << 8] | points["label"])
        colours = points["rgb"].copy().view(np.uint8).reshape(-1, 4)[:, :3]
        self._sums.append(np.column_stack([np.ones(len(xyz), np.float32), xyz, colours]))
        if len(self._keys) > FUSE_EVERY:
            self._fuse()

    def _fuse(self) -> None:
        keys, rows = np.unique(np.concatenate(self._keys), return_inverse=True)
        sums = [np.bincount(rows, column, len(keys)) for column in np.concatenate(self._sums).T]
        self._keys, self._sums = [keys], [np.column_stack(sums).astype(np.float32)]

    def cloud(self) -> np.ndarray:
        """A POINT for each voxel that was seen often enough, with the label that it was given most."""
        self._fuse()
        order = np.lexsort((-self._sums[0][:, 0], self._keys[0] >> 8))
        best = order[np.unique(self._keys[0][order] >> 8, return_index=True)[1]]
        best = best[self._sums[0][best, 0] >= LEAST_HITS]
        means = self._sums[0][best, 1:] / self._sums[0][best, :1]
        cloud = np.empty(len(best), POINT)
        cloud["x"], cloud["y"], cloud["z"] = means[:, :3].T
        cloud["rgb"] = (means[:, 3:].astype(np.uint32) @ np.array([1, 1 << 8, 1 << 16], np.uint32)).view(np.float32)
        cloud["label"] = self._keys[0][best] & 0xFF
        return cloud

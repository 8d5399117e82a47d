"""The true occupancy of a place, from its triangles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

CELL_M = 0.02
MARGIN_M = 0.2  # round the rooms, which takes in their walls


@dataclass(frozen=True)
class FloorPlan:
    """Grids whose rows run along y and whose columns run along x, as an OccupancyGrid's do."""

    origin: np.ndarray  # x and y of the first cell's outer corner
    cell: float
    occupied: np.ndarray  # a surface passes through the cell, between two heights. The inside of a solid has none
    drop: np.ndarray  # the floor goes down

    @classmethod
    def of(
        cls, triangles: np.ndarray, rooms: list[dict[str, Any]], lowest: float, highest: float, cell: float = CELL_M
    ) -> "FloorPlan":
        """From N x 3 x 3 corners, and the rooms as a place describes them."""
        boxes = np.array([room["box"] for room in rooms])
        origin = (boxes[:, :2] - boxes[:, 3:5] / 2).min(0) - MARGIN_M
        width, height = np.ceil(((boxes[:, :2] + boxes[:, 3:5] / 2).max(0) + MARGIN_M - origin) / cell).astype(int)
        occupied, drop = np.zeros((2, height, width), np.uint8)
        outlines = np.floor((_outlines_between(triangles, lowest, highest) - origin) / cell).astype(np.int32)
        cv2.polylines(occupied, outlines, True, 1)
        # Filling them in one call would leave holes where they overlap.
        for outline in outlines[np.ptp(outlines, axis=1).min(1) > 1]:
            cv2.fillConvexPoly(occupied, outline, 1)
        for pit in (np.array(room["pit"]) for room in rooms if room["pit"]):
            (left, near), (right, far) = np.rint((pit[:, :2] - origin) / cell).astype(int)
            drop[near:far, left:right] = 1
        return cls(origin, cell, occupied > 0, drop > 0)

    @cached_property
    def to_obstacle(self) -> np.ndarray:
        """Metres from each cell to the nearest occupied one."""
        return ndimage.distance_transform_edt(~self.occupied) * self.cell

    @cached_property
    def clearance(self) -> np.ndarray:
        """Metres from each cell to the nearest obstacle or drop."""
        return ndimage.distance_transform_edt(~self.occupied & ~self.drop) * self.cell

    def at(self, grid: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The grid's values at points (..., 2 or more), between its cells."""
        columns_and_rows = (points[..., :2] - self.origin) / self.cell - 0.5
        values = ndimage.map_coordinates(grid, columns_and_rows.reshape(-1, 2).T[::-1], order=1, mode="nearest")
        return values.reshape(points.shape[:-1])

    def centres(self, cells: np.ndarray) -> np.ndarray:
        """x and y of every cell of a mask."""
        return self.origin + (np.argwhere(cells)[:, ::-1] + 0.5) * self.cell

    def largest_space(self, radius: float) -> np.ndarray:
        """The largest connected set of cells where a disc fits."""
        parts, _ = ndimage.label(self.clearance > radius)
        sizes = np.bincount(parts.ravel())
        # The strip round the building belongs to no room.
        sizes[[0, *parts[[0, -1]].ravel(), *parts[:, [0, -1]].ravel()]] = -1
        return (parts == sizes.argmax()) & (sizes.max() > 0)


def _outlines_between(triangles: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """N x 6 x 2: seen from above, the part of each triangle that lies between the two heights."""
    starts = triangles[(triangles[..., 2].max(1) > lowest) & (triangles[..., 2].min(1) < highest)].astype(float)
    edges = np.roll(starts, -1, axis=1) - starts
    rises = np.where(edges[..., 2:] == 0, 1e-12, edges[..., 2:])
    shares = np.sort(([lowest, highest] - starts[..., 2:]) / rises, axis=2)
    ends = starts[:, :, None, :2] + shares.clip(0, 1)[..., None] * edges[:, :, None, :2]
    # At most one edge lies wholly outside. It shrinks to where the edge before it ends.
    outside = (shares[..., 0] > 1) | (shares[..., 1] < 0)
    return np.where(outside[..., None, None], np.roll(ends, 1, axis=1)[:, :, 1:], ends).reshape(-1, 6, 2)

"""An occupancy grid, with the values and the layout of nav_msgs/OccupancyGrid."""

from dataclasses import dataclass

import numpy as np

UNKNOWN, FREE, OCCUPIED = -1, 0, 100


@dataclass(frozen=True)
class Grid:
    cells: np.ndarray  # int8. Rows run along y, and columns along x
    origin: np.ndarray  # x and y of the first cell's outer corner
    resolution: float

    @property
    def far_corner(self) -> np.ndarray:
        return self.origin + np.array(self.cells.shape[::-1]) * self.resolution

    def centres(self, mask: np.ndarray) -> np.ndarray:
        """x and y of every cell of a mask."""
        return self.origin + (np.argwhere(mask)[:, ::-1] + 0.5) * self.resolution

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Which of N points are on the grid, and the rows and columns of those."""
        places = np.floor((points[:, :2] - self.origin) / self.resolution).astype(int)
        inside = ((places >= 0) & (places < self.cells.shape[::-1])).all(1)
        return inside, (places[inside, 1], places[inside, 0])

    def at(self, points: np.ndarray) -> np.ndarray:
        """The value under each of N points. Beyond the grid it is UNKNOWN."""
        inside, cells = self.locate(points)
        values = np.full(len(points), UNKNOWN, np.int8)
        values[inside] = self.cells[cells]
        return values

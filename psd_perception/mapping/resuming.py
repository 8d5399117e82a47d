"""Lays what has been seen since over a saved map."""

import numpy as np
from scipy.spatial import cKDTree

from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.objects import positions

SAME_SURFACE_M = 0.15


def merge_grids(saved: Grid, new: Grid, doubted: np.ndarray) -> Grid:
    """On the new grid's cells. `doubted` are those of them where something may be in the way, which are not free."""
    extents = np.array(
        [corner for each in (saved, new) if each.cells.size for corner in (each.origin, each.far_corner)]
    )
    first, last = np.rint(np.array([extents.min(0), extents.max(0)]) / new.resolution).astype(int)
    merged = Grid(np.empty((last - first)[::-1], np.int8), first * new.resolution, new.resolution)
    merged.cells.flat = saved.at(merged.centres(np.ones(merged.cells.shape, bool)))
    for value in (FREE, UNKNOWN, OCCUPIED):  # where the saved cells are finer, the least free one counts
        merged.cells[merged.locate(saved.centres(saved.cells == value))[1]] = value
    in_doubt = merged.locate(new.centres(doubted))[1]
    merged.cells[in_doubt] = np.where(merged.cells[in_doubt] == FREE, UNKNOWN, merged.cells[in_doubt])
    merged.cells[merged.locate(new.centres(new.cells != UNKNOWN))[1]] = new.cells[new.cells != UNKNOWN]
    return merged


def still_holds(saved: np.ndarray, saved_grid: Grid, cloud: np.ndarray, grid: Grid) -> np.ndarray:
    """Which points of the saved cloud have neither been seen again, nor stood on floor that has become free."""
    points = positions(saved)
    seen_again = cKDTree(positions(cloud)).query(points, distance_upper_bound=SAME_SURFACE_M)[0] < np.inf
    return ~seen_again & ~((saved_grid.at(points) == OCCUPIED) & (grid.at(points) == FREE))

"""Scores of a map against the truth. docs/mapping.md defines them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from psd_perception.mapping.grid import FREE, OCCUPIED, Grid
from psd_perception.simulation.floor_plan import FloorPlan

TOLERANCE_M = 0.1


@dataclass(frozen=True)
class Share:
    """How many count, out of a total. Those of several maps add up."""

    count: int = 0
    total: int = 0

    @classmethod
    def of(cls, counted: np.ndarray) -> "Share":
        return cls(int(counted.sum()), counted.size)

    def __add__(self, other: "Share") -> "Share":
        return Share(self.count + other.count, self.total + other.total)

    def __float__(self) -> float:
        return self.count / self.total if self.total else np.nan


def _near(points: np.ndarray, others: np.ndarray) -> Share:
    return Share.of(cKDTree(others).query(points, distance_upper_bound=TOLERANCE_M + 1e-6)[0] < np.inf)


def score_surface(points: np.ndarray, reference: np.ndarray) -> dict[str, Share]:
    return {"surface precision": _near(points, reference), "surface recall": _near(reference, points)}


def f_score(precision: Share, recall: Share) -> float:
    return 2 / (1 / float(precision) + 1 / float(recall)) if precision.count and recall.count else 0.0


def cells_of(points: np.ndarray, resolution: float) -> np.ndarray:
    """x and y of the centre of every cell that holds any of the points."""
    numbers = np.unique(np.floor(points[:, :2] / resolution) @ [1, 1j])
    return (np.column_stack([numbers.real, numbers.imag]) + 0.5) * resolution


def score_grid(
    grid: Grid, truth: FloorPlan, in_view: np.ndarray, in_near_view: np.ndarray, floor_in_view: np.ndarray
) -> dict[str, Share]:
    """The arrays are `cells_of` what the true depth shows: obstacles, obstacles from nearby, and floor."""
    occupied = grid.centres(grid.cells == OCCUPIED)
    solid, drop = (cells_of(truth.centres(mask), grid.resolution) for mask in (truth.occupied, truth.drop))
    # One that was never in view and is marked free counts too. The rest of the building would only flatter.
    at_stake = cells_of(np.concatenate([in_view, solid[grid.at(solid) == FREE]]), grid.resolution)
    open_floor = floor_in_view[truth.at(truth.clearance, floor_in_view) > TOLERANCE_M]
    return {
        "precision": _near(occupied, truth.centres(truth.occupied | truth.drop)),
        "recall": _near(in_view, occupied),
        "recall of what was near": _near(in_near_view, occupied),
        "occupied marked free": Share.of(grid.at(at_stake) == FREE),
        "drop marked free": Share.of(grid.at(drop) == FREE),
        "open floor marked free": Share.of(grid.at(open_floor) == FREE),
    }

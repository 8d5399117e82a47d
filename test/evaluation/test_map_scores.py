import numpy as np
import pytest

from psd_perception.evaluation.map_scores import Share, f_score, score_grid, score_surface
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.simulation.floor_plan import FloorPlan


def test_a_surface_counts_within_ten_centimetres_both_ways():
    scores = score_surface(np.array([[0.09, 0, 0], [0.11, 0, 0]]), np.array([[0, 0, 0], [0, 1, 0], [0, 2, 0.0]]))
    assert list(scores.values()) == [Share(1, 2), Share(1, 3)]
    assert f_score(*scores.values()) == pytest.approx(0.4)


def test_each_kind_of_mistake_in_a_grid_is_counted():
    solid, drop = np.zeros((2, 20, 20), bool)
    solid[:10, 10], solid[15, 2], solid[19, 19], drop[18, :4] = True, True, True, True
    grid = Grid(np.full((20, 20), UNKNOWN, np.int8), np.zeros(2), 0.05)
    grid.cells[:3, 11] = grid.cells[0, 0] = OCCUPIED
    grid.cells[9, 10] = grid.cells[15, 2] = grid.cells[18, 0] = grid.cells[5, 5] = FREE
    wall, floor = grid.centres(solid)[:10], np.array([[0.275, 0.275], [0.175, 0.275]])
    scores = score_grid(grid, FloorPlan(np.zeros(2), 0.05, solid, drop), wall, wall[:2], floor)
    assert list(scores.values()) == [Share(3, 4), Share(4, 10), Share(2, 2), Share(2, 11), Share(1, 4), Share(1, 2)]

"""What the views say of each cell of the floor: that it is bare, that something stands on it, or that it drops away."""

import cv2
import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.mapping.evidence import accumulate, weight_of
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.view import View
from psd_perception.pipeline.navigation import DROP_M, DROP_SLOPE, DROP_TOLERANCE, FLOOR_TOLERANCE

BARE, BLOCKED, DROP, WEIGHT = range(4)
TILE = 32  # the grid grows by so many cells at a time, because Nav2 resizes its costmap whenever it does
LARGEST_SIDE_CELLS = 4096
LEAST_POINTS = 3
BARE_SHARE, DROP_SHARE, BLOCKED_SHARE = 0.8, 0.6, 0.5
LEAST_WEIGHT = 1 / 0.2**2
ERODE = 3
MODE = 0
MARGIN = 0


class Ground:
    """In a level frame whose floor is z = 0."""

    def __init__(
        self, resolution: float, max_range: float, heights: tuple[float, float], floor_labels: list[int]
    ) -> None:
        self._resolution, self._max_range, self._heights, self._floor_labels = (
            resolution,
            max_range,
            heights,
            floor_labels,
        )
        self._first = np.zeros(2, int)  # the column and row of the first cell, counted from the frame's origin
        self._evidence = np.zeros((0, 0, 4), np.float32)

    def fuse(self, view: View, pose: np.ndarray, count: int = 1) -> None:
        points = rigid.apply(pose, view.points)
        x, y = view.spread
        rim = rigid.apply(pose, self._max_range * np.array([[0, 0, 0], [x, y, 1], [x, -y, 1], [-x, y, 1], [-x, -y, 1]]))
        patch = self._patch(rim[:, :2].min(0), rim[:, :2].max(0))
        window = Grid(patch[0][..., 0], patch[1], self._resolution)
        evidence = patch[0]
        is_bare, is_drop, in_the_way = self._sort(view, points, pose[2, 3])
        weights = weight_of(view.error)
        said = np.zeros((window.cells.size, 3), np.float32)

        cells = np.pad(window.centres(np.ones(window.cells.shape, bool)), ((0, 0), (0, 1)))
        places = rigid.apply(np.linalg.inv(pose), cells).astype(np.float32)
        seen, pixels = view.pixels_of(places)
        near = places[seen, 2] < self._max_range
        seen, pixels = seen[near], pixels[near]
        said[seen, BARE] = (is_bare * weights).take(pixels)
        said[seen, DROP] = (is_drop * weights).take(pixels)

        inside, (rows, columns) = window.locate(points[in_the_way])
        flat = rows * window.cells.shape[1] + columns
        hits = np.bincount(flat, minlength=len(said))
        sums = np.bincount(flat, weights[in_the_way][inside], len(said))
        blocked = hits >= LEAST_POINTS
        said[blocked] = 0
        said[blocked, BLOCKED] = sums[blocked] / hits[blocked]

        said = said.reshape(*window.cells.shape, 3)
        told = said.any(-1)
        held, weight = evidence[told], said[told].sum(1)
        share, held[:, WEIGHT] = accumulate(held[:, WEIGHT], weight, count)
        held[:, :WEIGHT] += share[:, None] * ((said[told] > 0) - held[:, :WEIGHT])
        evidence[told] = held

    def _sort(self, view, points, camera_height):
        heights, depth = points[..., 2], view.depth.astype(np.float32)
        lowest, highest = self._heights
        deepest = min(DROP_M, DROP_TOLERANCE * camera_height) + DROP_SLOPE * depth
        tolerance = FLOOR_TOLERANCE * camera_height
        is_floor = np.isin(view.labels, self._floor_labels)
        is_drop = heights < -deepest
        is_bare = ~is_drop & is_floor & (heights < tolerance)
        in_the_way = ~is_bare & (heights > lowest) & (heights < highest) & (depth < self._max_range)
        kernel = np.ones((ERODE, ERODE), np.uint8)
        return cv2.erode(is_bare.view(np.uint8), kernel), cv2.erode(is_drop.view(np.uint8), kernel), in_the_way

    def _patch(self, low, high):
        first, last = np.floor(low / self._resolution).astype(int), np.ceil(high / self._resolution).astype(int)
        if not self._evidence.size:
            self._first = first // TILE * TILE
        size = np.array(self._evidence.shape[1::-1])
        before, after = (
            -(-np.maximum(lack, 0) // TILE) * TILE for lack in (self._first - first, last - self._first - size)
        )
        if (size + before + after).max() > LARGEST_SIDE_CELLS:
            raise PsdError(f"the map would be more than {LARGEST_SIDE_CELLS * self._resolution:.0f} m across")
        if before.any() or after.any():
            self._evidence = np.pad(self._evidence, ((before[1], after[1]), (before[0], after[0]), (0, 0)))
            self._first = self._first - before
        (left, near), (right, far) = first - self._first, last - self._first
        return self._evidence[near:far, left:right], first * self._resolution

    def grid(self, cloud):
        bare, blocked, drop, weight = self._evidence.transpose(2, 0, 1)
        grid = Grid(np.full(weight.shape, UNKNOWN, np.int8), self._first * self._resolution, self._resolution)
        lowest, highest = self._heights
        standing = cloud[
            (cloud["z"] > lowest)
            & (cloud["z"] < highest)
            & ~(np.isin(cloud["label"], self._floor_labels) & (cloud["z"] < 2 * lowest))
        ]
        surface = np.zeros(weight.shape, bool)
        surface[grid.locate(np.column_stack([standing["x"], standing["y"]]))[1]] = True
        sure = weight > LEAST_WEIGHT
        flat = sure & (blocked > BLOCKED_SHARE)
        occupied = [surface, flat, surface & (bare < BARE_SHARE), surface & flat, surface & (blocked > 0.2)][MODE]
        free = sure & (bare > BARE_SHARE) & ~surface
        if MARGIN:
            free = cv2.erode(free.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
        grid.cells[free] = FREE
        grid.cells[occupied | (sure & (drop > DROP_SHARE))] = OCCUPIED
        return grid

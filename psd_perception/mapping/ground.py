"""What the views say of each cell of the floor: that a robot fits there, that something is in the way, or a drop."""

import cv2
import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.mapping.evidence import accumulate, weight_of
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.objects import positions
from psd_perception.mapping.view import View
from psd_perception.pipeline.navigation import DROP_M, DROP_SLOPE, DROP_TOLERANCE, FLOOR_TOLERANCE

CLEAR, BLOCKED, DROP, WEIGHT = range(4)  # the shares of a cell's evidence, and its weight
TILE = 32  # the grid grows by so many cells at a time, because Nav2 resizes its costmap whenever it does
LARGEST_SIDE_CELLS = 4096
LEAST_POINTS = 3
CLEAR_SHARE, DROP_SHARE, BLOCKED_SHARE = 0.8, 0.6, 0.5
FREE_WEIGHT, OCCUPIED_WEIGHT = 1 / 0.1**2, 1 / 0.2**2
MARGIN_ERRORS = 1.0
TILT_ERROR = 0.015
HEIGHT_STEP_M = 0.1
ERODE = 3
MODE = 0
MARGIN = 0
DOUBT = 0.0


class Ground:
    """In a level frame whose floor is z = 0. `heights` are those between which things are in the robot's way."""

    def __init__(self, resolution: float, max_range: float, heights: tuple[float, float], floor_labels: list[int]):
        self._resolution, self._max_range, self._floor_labels = resolution, max_range, floor_labels
        self._lowest, self._highest = heights
        self._first = np.zeros(2, int)  # the column and row of the first cell, counted from the frame's origin
        self._evidence = np.zeros((0, 0, 4), np.float32)

    def fuse(self, view: View, pose: np.ndarray, count: int = 1) -> None:
        """`pose` is the camera's. The view stands for `count` like it."""
        x, y = view.spread
        rim = self._max_range * np.array([[0, 0, 0], [x, y, 1], [x, -y, 1], [-x, y, 1], [-x, -y, 1]])
        evidence, window = self._window(rigid.apply(pose, rim)[:, :2])
        points, depth, camera_height = rigid.apply(pose, view.points), view.depth, pose[2, 3]
        heights = points[..., 2]
        is_drop = heights < -min(DROP_M, DROP_TOLERANCE * camera_height) - DROP_SLOPE * depth
        is_floor = ~is_drop & np.isin(view.labels, self._floor_labels) & (heights < FLOOR_TOLERANCE * camera_height)
        in_the_way = ~is_floor & (heights > self._lowest) & (heights < self._highest) & (depth < self._max_range)

        said = np.zeros((window.cells.size, 3), np.float32)  # the weight of the one thing that it says of each cell
        centres = np.pad(window.centres(np.ones(window.cells.shape, bool)), ((0, 0), (0, 1)))
        places = rigid.apply(np.linalg.inv(pose), centres).astype(np.float32)
        cells, pixels = view.pixels_of(places)
        z = places[cells, 2]
        weights = weight_of(z * z * TILT_ERROR / max(camera_height, 0.02)) * (z < self._max_range)
        kernel = np.ones((ERODE, ERODE), np.uint8)
        said[cells, DROP] = weights * cv2.erode(is_drop.view(np.uint8), kernel).take(pixels)
        bare = cv2.erode(is_floor.view(np.uint8), kernel).take(pixels) > 0
        cells, weights = cells[bare], weights[bare]
        said[cells, CLEAR] = weights * self._has_headroom(view, places[cells], pose[2, :3])

        inside, (rows, columns) = window.locate(points[in_the_way])
        cells = rows * window.cells.shape[1] + columns
        hits = np.bincount(cells, minlength=len(said))
        sums, blocked = np.bincount(cells, weight_of(view.error[in_the_way][inside]), len(said)), hits >= LEAST_POINTS
        said[blocked] = np.outer(sums[blocked] / hits[blocked], np.eye(3)[BLOCKED])

        said = said.reshape(*window.cells.shape, 3)
        held, new = evidence[told := said.any(-1)], said[told]
        share, held[:, WEIGHT] = accumulate(held[:, WEIGHT], new.sum(1), count)
        held[:, :WEIGHT] += share[:, None] * ((new > 0) - held[:, :WEIGHT])
        evidence[told] = held

    def _has_headroom(self, view, places, up):
        empty = view.surely_empty(MARGIN_ERRORS, ERODE)
        heights = np.linspace(self._lowest, self._highest, 2 + int((self._highest - self._lowest) / HEIGHT_STEP_M))
        above = (places[:, None] + heights[:, None] * up).reshape(-1, 3).astype(np.float32)
        seen, pixels = view.pixels_of(above)
        clear = np.ones(len(places), bool)
        clear[seen[empty.take(pixels) < above[seen, 2]] // len(heights)] = False
        return clear

    def _window(self, points: np.ndarray) -> tuple[np.ndarray, Grid]:
        """The part of the evidence that holds the points, which is added if need be, and where it lies."""
        first, last = np.floor(points.min(0) / self._resolution).astype(int), np.ceil(points.max(0) / self._resolution).astype(int)
        if not self._evidence.size:
            self._first = first // TILE * TILE
        size = np.array(self._evidence.shape[1::-1])
        before, after = (-(-np.maximum(lack, 0) // TILE) * TILE for lack in (self._first - first, last - self._first - size))
        if (size + before + after).max() > LARGEST_SIDE_CELLS:
            raise PsdError(f"the map would be more than {LARGEST_SIDE_CELLS * self._resolution:.0f} m across")
        if before.any() or after.any():
            self._evidence = np.pad(self._evidence, ((before[1], after[1]), (before[0], after[0]), (0, 0)))
            self._first = self._first - before
        (left, near), (right, far) = first - self._first, last - self._first
        evidence = self._evidence[near:far, left:right]
        return evidence, Grid(np.empty(evidence.shape[:2], np.int8), first * self._resolution, self._resolution)

    def grid(self, cloud):
        clear, blocked, drop, weight = self._evidence.transpose(2, 0, 1)
        grid = Grid(np.full(weight.shape, UNKNOWN, np.int8), self._first * self._resolution, self._resolution)
        lowest, highest = self._lowest, self._highest
        standing = cloud[(cloud["z"] > lowest - .01) & (cloud["z"] < highest) & ~(np.isin(cloud["label"], self._floor_labels) & (cloud["z"] < 2 * lowest))]
        surface = np.zeros(weight.shape, bool)
        surface[grid.locate(positions(standing))[1]] = True
        sure = weight > OCCUPIED_WEIGHT
        flat = sure & (blocked > BLOCKED_SHARE)
        occupied = [surface, flat, surface & (clear < CLEAR_SHARE), surface & flat, surface | flat][MODE]
        free = (weight > FREE_WEIGHT) & (clear > CLEAR_SHARE) & ~surface
        if MARGIN:
            free = cv2.erode(free.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
        grid.cells[free] = FREE
        grid.cells[occupied | (sure & (drop > DROP_SHARE))] = OCCUPIED
        return grid

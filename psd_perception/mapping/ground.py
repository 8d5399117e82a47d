"""What the views say of each cell of the floor: that a robot fits there, that something is in the way, or a drop."""

import cv2
import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.floor import LOWEST_CAMERA_M, Floor
from psd_perception.mapping.evidence import CHANGE_DECAY, accumulate, weight_of
from psd_perception.mapping.footing import floor_range_error
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.objects import positions
from psd_perception.mapping.view import View
from psd_perception.pipeline.navigation import DROP_M, DROP_SLOPE, DROP_TOLERANCE

CLEAR, BLOCKED, DROP, WEIGHT = range(4)  # the shares of a cell's evidence, and its weight
TILE = 32  # the grid grows by so many cells at a time, because Nav2 resizes its costmap whenever it does
LEAST_POINTS = 3
FREE_SHARE, OCCUPIED_SHARE, DOUBTED_SHARE = 0.9, 0.5, 0.2
FREE_WEIGHT, DROP_WEIGHT, BLOCKED_WEIGHT = 1 / 0.08**2, 1 / 0.2**2, 1 / 0.12**2  # from errors in metres
MARGIN_ERRORS, MARGIN_PIXELS = 1.5, 5  # how far a clear cell stays from what may be an obstacle
HEIGHT_STEP_M = 0.1


class Ground:
    """In a level frame whose floor is z = 0. `heights` are those between which things are in the robot's way."""

    def __init__(self, resolution: float, max_range: float, heights: tuple[float, float], floor_labels: list[int]):
        self._resolution, self._max_range, self._floor_labels = resolution, max_range, floor_labels
        self._lowest, self._highest = heights
        self._first = np.zeros(2, int)  # the column and row of the first cell, counted from the frame's origin
        self._evidence = np.zeros((0, 0, 4), np.float32)

    @property
    def doubted(self) -> np.ndarray:
        """The cells in which some views show an obstacle or a drop."""
        return self._evidence[..., BLOCKED] + self._evidence[..., DROP] > DOUBTED_SHARE

    def has_gone(self, points: np.ndarray) -> np.ndarray:
        """Whether each of N x 3 points would be in the way, on floor that has since been seen to be clear."""
        gone, cells = self._layout().locate(points)
        gone[gone] = _is_clear(self._evidence[cells])
        return gone & (points[:, 2] > self._lowest) & (points[:, 2] < self._highest)

    def _layout(self) -> Grid:
        return Grid(np.empty(self._evidence.shape[:2], np.int8), self._first * self._resolution, self._resolution)

    def fuse(self, view: View, pose: np.ndarray, count: int = 1) -> None:
        """`pose` is the camera's. The view stands for `count` like it."""
        if pose[2, 3] < LOWEST_CAMERA_M:
            return
        x, y = view.spread
        rim = self._max_range * np.array([[0, 0, 0], [x, y, 1], [x, -y, 1], [-x, y, 1], [-x, -y, 1]])
        evidence, window = self._window(rigid.apply(pose, rim)[:, :2])
        floor, points = Floor(pose[2, :3], pose[2, 3]), rigid.apply(pose, view.points)
        heights = points[..., 2]
        deepest = min(DROP_M, DROP_TOLERANCE * floor.camera_height) + DROP_SLOPE * view.depth
        is_floor = view.floor_pixels(self._floor_labels, floor) & (heights > -deepest)
        # The foot of a wall that is placed too far away seems to be below the floor too.
        is_drop = floor.heights(view.points * (view.surely_empty(MARGIN_ERRORS, 1) / view.depth)[..., None]) < -deepest
        in_the_way = ~is_floor & (heights > self._lowest) & (heights < self._highest) & (view.depth < self._max_range)

        # For each cell, the weight of the one thing that the view says of it.
        said = np.zeros((*window.cells.shape, WEIGHT), np.float32)
        said[..., CLEAR], said[..., DROP] = self._look_at_floor(view, pose, window, is_floor, is_drop)
        blocked = _mean_weights(window, points[in_the_way], weight_of(view.error[in_the_way]))
        said[blocked > 0], said[..., BLOCKED] = 0, blocked

        told = said.any(-1)
        held, new = evidence[told], said[told]
        held[(new[:, CLEAR] > 0) & (held[:, BLOCKED] > OCCUPIED_SHARE), WEIGHT] *= CHANGE_DECAY
        # What stood there in several views has come since, however long the floor was bare before.
        held[(new[:, BLOCKED] > BLOCKED_WEIGHT) & (held[:, CLEAR] > OCCUPIED_SHARE), WEIGHT] *= CHANGE_DECAY ** (
            count - 1
        )
        share, held[:, WEIGHT] = accumulate(held[:, WEIGHT], new.sum(1), count)
        held[:, :WEIGHT] += share[:, None] * ((new > 0) - held[:, :WEIGHT])
        evidence[told] = held

    def grid(self, cloud: np.ndarray) -> Grid:
        """With the fused surface, which places walls better than the single views do. It loses thin things, though."""
        if not self._evidence.size:
            return Grid(np.full((TILE, TILE), UNKNOWN, np.int8), np.zeros(2), self._resolution)
        clear, blocked, drop, weight = self._evidence.transpose(2, 0, 1)
        grid = self._layout()
        grid.cells[:] = UNKNOWN
        occupied = (weight > DROP_WEIGHT) & (drop > OCCUPIED_SHARE)
        occupied |= (weight > BLOCKED_WEIGHT) & (blocked > OCCUPIED_SHARE)
        # The floor is often placed a little too high, and must not become a wall for that.
        inside, (rows, columns) = grid.locate(positions(cloud))
        is_floor, heights = np.isin(cloud["label"][inside], self._floor_labels), cloud["z"][inside]
        standing = (heights >= np.where(is_floor | (clear[rows, columns] > OCCUPIED_SHARE), 2, 1) * self._lowest) & (
            heights < self._highest
        )
        occupied[rows[standing], columns[standing]] = True
        free = (_is_clear(self._evidence) & ~occupied).view(np.uint8)
        # Only a cell's centre was seen to be clear, so its neighbours' must be too.
        grid.cells[cv2.erode(free, np.ones((3, 3), np.uint8)) > 0] = FREE
        grid.cells[occupied] = OCCUPIED
        return grid

    def _look_at_floor(
        self, view: View, pose: np.ndarray, window: Grid, is_floor: np.ndarray, is_drop: np.ndarray
    ) -> np.ndarray:
        """For each cell, the weight with which the pixel where its floor should be shows it clear, and a drop."""
        centres = np.pad(window.centres(np.ones(window.cells.shape, bool)), ((0, 0), (0, 1)))
        places = rigid.apply(np.linalg.inv(pose), centres).astype(np.float32)
        cells, pixels = view.pixels_of(places)
        depth, square = places[cells, 2], np.ones((MARGIN_PIXELS, MARGIN_PIXELS), np.uint8)
        weights = weight_of(depth * floor_range_error(depth, pose[2, 3], view.camera.fy)) * (depth < self._max_range)
        clear, drop = (cv2.erode(each.view(np.uint8), square).take(pixels) > 0 for each in (is_floor, is_drop))
        clear[clear] = self._has_headroom(view, places[cells[clear]], pose[2, :3])
        said = np.zeros((2, window.cells.size), np.float32)
        said[:, cells] = weights * clear, weights * drop
        return said.reshape(2, *window.cells.shape)

    def _has_headroom(self, view: View, places: np.ndarray, up: np.ndarray) -> np.ndarray:
        """Whether the view sees past each place on the floor, at every height of the robot's that it takes in."""
        heights = np.linspace(self._lowest, self._highest, 2 + int((self._highest - self._lowest) / HEIGHT_STEP_M))
        above = (places[:, None] + heights[:, None] * up).reshape(-1, 3).astype(np.float32)
        seen, pixels = view.pixels_of(above)
        hidden = view.surely_empty(MARGIN_ERRORS, MARGIN_PIXELS).take(pixels) < above[seen, 2]
        return np.bincount(seen[hidden] // len(heights), minlength=len(places)) == 0

    def _window(self, points: np.ndarray) -> tuple[np.ndarray, Grid]:
        """The part of the evidence that holds the points, which is added if need be, and where it lies."""
        first, last = np.floor(np.array([points.min(0), points.max(0) + self._resolution]) / self._resolution).astype(
            int
        )
        if not self._evidence.size:
            self._first = first // TILE * TILE
        lack = np.array([self._first - first, last - self._first - self._evidence.shape[1::-1]])
        before, after = np.ceil(lack.clip(0) / TILE).astype(int) * TILE
        if before.any() or after.any():
            self._evidence = np.pad(self._evidence, ((before[1], after[1]), (before[0], after[0]), (0, 0)))
            self._first = self._first - before
        (left, near), (right, far) = first - self._first, last - self._first
        evidence = self._evidence[near:far, left:right]
        return evidence, Grid(np.empty(evidence.shape[:2], np.int8), first * self._resolution, self._resolution)


def _is_clear(evidence: np.ndarray) -> np.ndarray:
    return (evidence[..., WEIGHT] > FREE_WEIGHT) & (evidence[..., CLEAR] > FREE_SHARE)


def _mean_weights(window: Grid, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the points in each cell, or 0 where there are only strays."""
    inside, places = window.locate(points)
    cells = np.ravel_multi_index(places, window.cells.shape)
    counts, sums = (np.bincount(cells, each, window.cells.size) for each in (None, weights[inside]))
    return np.where(counts >= LEAST_POINTS, sums / np.maximum(counts, 1), 0).reshape(window.cells.shape)

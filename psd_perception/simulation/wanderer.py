"""A small driver for a round robot: it goes where its scans have shown the floor to be free, and nowhere else.

A planar pose is x, y and yaw, in the odometry's frame. A point is a complex number.
"""

import math

import cv2
import numpy as np

from psd_perception.pipeline.navigation import Scan
from psd_perception.pipeline.sightlines import BEARING_STEP
from psd_perception.simulation.dimensions import RADIUS_M, START_ROOM_M

CELL_M, HALF_CELLS = 0.025, 100  # the memory is a square that moves with the robot
BLOCKED, GLIMPSED, SEEN, VISITED = range(4)  # what is unknown counts as blocked
NEAR_M = 1.2  # floor that was seen from farther away is only glimpsed
THICKNESS_M = 0.1  # that an obstacle is taken to have
EDGE_BEARINGS = 3  # at each end of a scan, where a thing may be half out of view
ROUTE_MARGIN_M, BRAKING_MARGIN_M = 0.09, 0.05
SPEED, TURN_RATE = 0.5, 1.5
BRAKING_SECONDS = 0.8  # it goes no faster than would use up the free way in this time
BEARINGS = np.radians(np.arange(-180, 180, 5))
RUN = np.arange(0, 0.8, CELL_M)


class Wanderer:
    """`blind_range` is how near to the camera the floor, or a thing as high as the robot, can be out of view."""

    def __init__(self, blind_range: float, radius: float = RADIUS_M) -> None:
        self._blind_range, self._radius = blind_range, radius
        steps = np.arange(-HALF_CELLS, HALF_CELLS + 1, dtype=np.float32)
        self._offsets = CELL_M * (steps + 1j * steps[:, None])
        self._memory = np.where(np.abs(self._offsets) < START_ROOM_M, SEEN, BLOCKED).astype(np.uint8)
        self._centre: complex | None = None

    def steer(self, scan: Scan, scanner: np.ndarray, robot: np.ndarray) -> tuple[float, float]:
        """The speed ahead and the rate of turn, from a scan and the planar poses at which it was taken."""
        self._remember(scan, scanner, self._move_memory(complex(*robot[:2])))
        gaps = _distances_outside(self._memory > BLOCKED) - self._radius
        # From a tight spot, any way will do that widens.
        widening = gaps[HALF_CELLS, HALF_CELLS] - CELL_M / 2 + np.abs(self._offsets) / 10
        passable, clear = (gaps >= np.minimum(margin, widening) for margin in (ROUTE_MARGIN_M, BRAKING_MARGIN_M))
        # The goal is far, ahead, and away from where the robot has been.
        ways = _way_lengths(passable, (HALF_CELLS, HALF_CELLS))
        novelty = np.minimum(_distances_outside(self._memory != VISITED), 0.7)
        appeal = np.minimum(ways, 1.5) + 2 * novelty + 0.7 * np.cos(np.angle(self._offsets) - robot[2])
        if not (worthwhile := (ways > 0.3) & (ways < 2.2)).any():
            return 0.0, TURN_RATE
        to_goal = _way_lengths(passable, divmod(int(np.where(worthwhile, appeal, -np.inf).argmax()), len(ways)))
        rays = _cells(np.exp(1j * (robot[2] + BEARINGS))[:, None] * RUN)
        costs = np.where(np.logical_and.accumulate(passable[rays], 1), to_goal[rays] - gaps[rays].clip(0, 0.3), np.inf)
        bearing = float(BEARINGS[(costs.min(1) + 0.03 * np.abs(BEARINGS)).argmin()])
        # A curve crosses every heading from the present one to the new one.
        crossed = np.abs(BEARINGS - bearing / 2) < abs(bearing / 2) + 1e-6
        run = CELL_M * int(np.logical_and.accumulate(clear[rays][crossed], 1).all(0).sum())
        speed = min(SPEED, run / BRAKING_SECONDS) * max(0, 1 - bearing**2)
        return speed, math.copysign(min(2 * abs(bearing), TURN_RATE), bearing)

    def _move_memory(self, position: complex) -> complex:
        """By whole cells, to where the robot is. Returns its centre."""
        centre = complex(CELL_M * np.round(position / CELL_M))
        if self._centre is not None:
            shift = (self._centre - centre) / CELL_M
            self._memory = cv2.warpAffine(self._memory, np.rint([[1, 0, shift.real], [0, 1, shift.imag]]), (0, 0))
        self._centre = centre
        return centre

    def _remember(self, scan: Scan, scanner: np.ndarray, centre: complex) -> None:
        memory, origin, ranges = self._memory, complex(*scanner[:2]) - centre, scan.ranges.clip(scan.range_min, None)
        cells = (self._offsets - origin) * complex(np.exp(-1j * scanner[2]))
        distances, beams = np.abs(cells), np.rint((np.angle(cells) - scan.angle_min) / BEARING_STEP).astype(int)
        # Within the blind range a low thing or a drop may be out of view, so nothing there is ever cleared.
        in_view = (beams >= EDGE_BEARINGS) & (beams < len(ranges) - EDGE_BEARINGS) & (distances > self._blind_range)
        reach = ranges.take(beams, mode="clip")
        free = in_view & (distances < np.minimum(reach, scan.range_max))
        memory[free] = np.maximum(memory[free], np.where(distances[free] < NEAR_M, SEEN, GLIMPSED))
        memory[in_view & (distances >= reach) & (distances < reach + THICKNESS_M)] = BLOCKED
        # NaN may be a drop that did not show from afar.
        memory[in_view & np.isnan(reach) & (memory == GLIMPSED)] = BLOCKED
        returns = np.isfinite(ranges)
        memory[_cells(origin + ranges[returns] * np.exp(1j * (scanner[2] + scan.angles[returns])))] = BLOCKED
        memory[np.abs(self._offsets) < self._radius] = VISITED


def _cells(offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Rows and columns. What lies outside the memory lands on its rim."""
    cells = np.rint(np.array([offsets.imag, offsets.real]) / CELL_M).astype(int)
    return tuple(cells.clip(-HALF_CELLS, HALF_CELLS) + HALF_CELLS)


def _distances_outside(mask: np.ndarray) -> np.ndarray:
    return CELL_M * cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _way_lengths(passable: np.ndarray, start: tuple[int, int]) -> np.ndarray:
    """Roughly the metres from a cell to every other, by a wavefront. Inf where there is no short way."""
    reached, waves = np.zeros((2, *passable.shape), np.uint8)
    reached[start] = 1
    # Squares and crosses in turn spread as an octagon.
    kernels = [cv2.getStructuringElement(shape, (3, 3)) for shape in (cv2.MORPH_RECT, cv2.MORPH_CROSS)]
    for step in range(HALF_CELLS):
        waves += reached
        reached = cv2.dilate(reached, kernels[step % 2]) & passable.view(np.uint8)
    return np.where(waves > 0, CELL_M * (HALF_CELLS - waves), np.inf)

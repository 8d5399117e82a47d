"""Steers a robot that knows the true floor plan: through doors and rooms, with stops, turns and runs at walls."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from psd_perception.errors import PsdError
from psd_perception.simulation.dimensions import RADIUS_M
from psd_perception.simulation.floor_plan import FloorPlan
from psd_perception.simulation.robot import TICK_SECONDS, Base, advanced

ROUTE_CLEARANCE_M = RADIUS_M + 0.07
START_CLEARANCE_M = RADIUS_M + 0.2
LOOK_AHEAD_M = 0.25
TURN_RATE = 0.6
LEG_SECONDS = (4, 9)  # between one interlude and the next


def _draw_start(plan: FloorPlan, rng: Generator) -> np.ndarray:
    """A planar pose in the open, in the part of the place where a robot can go farthest."""
    spots = plan.centres(plan.largest_space(ROUTE_CLEARANCE_M) & (plan.clearance > START_CLEARANCE_M))
    if not len(spots):
        raise PsdError("the robot fits nowhere in this place; choose another seed")
    return np.array([*rng.choice(spots), rng.uniform(-math.pi, math.pi)])


class Tour:
    def __init__(self, plan: FloorPlan, speed: float, rng: Generator) -> None:
        self._plan, self._speed, self._rng = plan, speed, rng
        space = plan.largest_space(ROUTE_CLEARANCE_M)
        self._spots, costs = plan.centres(space), 1 + (0.5 / plan.clearance[space]) ** 3
        numbers = np.full(space.shape, -1)
        numbers[space] = np.arange(len(costs))
        self._graph = sparse.csr_matrix((len(costs),) * 2)
        for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
            beside = np.roll(numbers, shift, (0, 1))[space]
            (joined,) = np.nonzero(beside >= 0)
            self._graph += sparse.csr_matrix(
                (costs[joined] * math.hypot(*shift), (joined, beside[joined])), self._graph.shape
            )
        start = _draw_start(plan, rng)
        self._route = self._plan_route(start)
        self.base = Base(start, rng)
        self.base.pose = advanced(start, 0, self._bearing())

    def __iter__(self) -> Iterator[str]:
        """Moves the base one tick at a time, without end, and tells what it is doing."""
        interludes = {"stop": self._stop, "turn": self._turn, "approach": self._approach}
        while True:
            for interlude in map(str, self._rng.permutation(list(interludes))):
                for activity, commands in (("drive", self._drive), (interlude, interludes[interlude])):
                    for command in commands():
                        self.base.accelerate(np.array(command))
                        if self._plan.at(self._plan.clearance, self.base.next_pose) < RADIUS_M:
                            self.base.velocity[0] = 0
                        self.base.roll()
                        yield activity

    def _plan_route(self, start: np.ndarray) -> np.ndarray:
        """To somewhere far, which is mostly in another room."""
        first = np.linalg.norm(self._spots - start[:2], axis=1).argmin()
        costs, before = dijkstra(self._graph, directed=False, indices=first, return_predecessors=True)
        route = [self._rng.choice(np.flatnonzero(costs >= np.median(costs)))]
        while route[-1] != first:
            route.append(before[route[-1]])
        return self._spots[route[::-1]]

    def _bearing(self) -> float:
        """Of a point a little farther along the route, whose part behind the robot is dropped."""
        pose, ahead = self.base.pose, round(LOOK_AHEAD_M / self._plan.cell)
        self._route = self._route[np.linalg.norm(self._route[: 3 * ahead] - pose[:2], axis=1).argmin() :]
        if len(self._route) <= ahead:
            self._route = self._plan_route(pose)
        x, y = self._route[ahead // 2 : 2 * ahead].mean(0) - pose[:2] if len(self._route) > ahead else (1, 0)
        return math.remainder(math.atan2(y, x) - pose[2], math.tau)

    def _ticks(self, least: float, most: float) -> range:
        return range(round(self._rng.uniform(least, most) / TICK_SECONDS))

    def _drive(self) -> Iterator[tuple[float, float]]:
        for _ in self._ticks(*LEG_SECONDS):
            bearing = self._bearing()
            turning = float(np.clip(6 * self._speed * bearing, -TURN_RATE, TURN_RATE))
            yield self._speed * max(0, 1 - (bearing / 0.8) ** 2), turning

    def _stop(self) -> Iterator[tuple[float, float]]:
        return ((0, 0) for _ in self._ticks(1, 2))

    def _turn(self) -> Iterator[tuple[float, float]]:
        rate = TURN_RATE * self._rng.choice([-1, 1])
        return ((0, rate) for _ in self._ticks(1, 2))

    def _approach(self) -> Iterator[tuple[float, float]]:
        """Straight on until something is close, and then a stop."""
        near = RADIUS_M + self._rng.uniform(0.05, 0.15)
        for _ in self._ticks(6, 8):
            if self._plan.at(self._plan.clearance, advanced(self.base.pose, 0.2 + self._speed**2 / 2, 0)) < near:
                break
            yield self._speed, 0
        yield from self._stop()
        self._route = self._plan_route(self.base.pose)

"""A flat for a robot to drive in, with the spots where it can be put down."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from psd_perception.errors import PsdError
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.building import DROP_SHARE
from psd_perception.simulation.dimensions import CLIMB_M, RADIUS_M, START_ROOM_M
from psd_perception.simulation.floor_plan import FloorPlan
from psd_perception.simulation.furnished_place import FurnishedPlace
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.palette import Palette

HEADROOM_M = 2.0
STAIRS_DROP_SHARE = 0.6
TO_STAIRS_M = (1.2, 2.5)
ATTEMPTS = 50


@dataclass(frozen=True)
class Flat:
    place: FurnishedPlace
    spots: np.ndarray  # N x 2
    stairs: bool  # every start faces a drop

    @classmethod
    def draw(cls, assets: Assets, palette: Palette, number: int, stairs: bool) -> "Flat":
        # The last number keeps these apart from the places of `psd render`.
        shop = Workshop(assets, palette, np.random.default_rng([stairs, assets.split == "test", number, 2]))
        for _ in range(ATTEMPTS):
            place = FurnishedPlace(shop, STAIRS_DROP_SHARE if stairs else DROP_SHARE, "flat")
            plan = place.floor_plan(CLIMB_M, HEADROOM_M)
            spots = plan.centres(plan.largest_space(RADIUS_M) & (plan.clearance > START_ROOM_M))
            if len(spots := spots[_faces_a_drop(plan, spots)] if stairs else spots):
                return cls(place, spots, stairs)
        raise PsdError("no flat with this furniture has room for the robot")

    def draw_start(self, rng: Generator) -> np.ndarray:
        # Stairs go down towards +y.
        yaw = math.pi / 2 + rng.normal(0, 0.1) if self.stairs else rng.uniform(-math.pi, math.pi)
        return np.array([*rng.choice(self.spots), yaw])


def _faces_a_drop(plan: FloorPlan, spots: np.ndarray) -> np.ndarray:
    """Whether a robot that went along y from each spot would fall, after a run-up and before it met anything."""
    distances = np.arange(0, TO_STAIRS_M[1], 0.05)
    ahead = spots[:, None] + np.outer(distances, [0, 1])
    unhindered = np.logical_and.accumulate(plan.at(plan.to_obstacle, ahead) > RADIUS_M, axis=1)
    falls = unhindered & (plan.at(plan.drop.astype(float), ahead) > 0.5)
    return distances[falls.argmax(1)] > TO_STAIRS_M[0]

"""A robot in a flat: it obeys commands, takes pictures, and has its collisions and falls counted."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from psd_perception.geometry.camera import Camera
from psd_perception.settings import Settings
from psd_perception.simulation.dimensions import CLIMB_M, RADIUS_M, USUAL_CAMERA_HEIGHT_M
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.robot import TICK_SECONDS, Base, Rig
from psd_perception.simulation.sensor import VideoSensor

FIRST_STAMP_NS = 10**9  # a stamp of zero would mean that there is none
TICK_NS = round(TICK_SECONDS * 1e9)
WHEEL_REACH_M = 0.1  # the robot falls when a drop is this near to its centre
RELEASE_M = 0.03  # a touch is a new collision only if the robot has been this far from everything since the last


class RobotSettings(Settings):
    camera_height: float = Field(USUAL_CAMERA_HEIGHT_M, ge=0.05, le=1.7, description="Above the floor, in metres.")
    camera_pitch: float = Field(0.2, ge=-1.5, le=1.5, description="How far the camera looks down, in radians.")
    hfov_deg: float = Field(75.0, ge=20, le=140, description="The horizontal field of view.")
    width: int = Field(320, ge=64, le=1280, description="Of the images, which are 4:3.")
    rate: float = Field(5.0, ge=1, le=50, description="Frames in a simulated second.")

    @property
    def rig(self) -> Rig:
        camera = Camera.from_fov(self.width, round(0.75 * self.width), self.hfov_deg)
        return Rig(camera, self.camera_height, self.camera_pitch)

    @property
    def ticks_per_frame(self) -> int:
        return round(1 / self.rate / TICK_SECONDS)


class Simulator:
    def __init__(self, flat: Flat, rig: Rig, rng: Generator) -> None:
        self.place, self.rig, self.plan = flat.place, rig, flat.place.floor_plan(CLIMB_M, rig.robot_height)
        self.base, self._sensor = Base(flat.draw_start(rng), rng), VideoSensor(rng)
        self.stamp_ns, self.collisions, self.has_fallen = FIRST_STAMP_NS, 0, False
        self.last_hit = ""
        self._rays, self._is_touching = rig.camera.rays(), False

    @property
    def place_from_camera(self) -> np.ndarray:
        return self.base.place_from_base @ self.rig.base_from_camera

    def tick(self, command: np.ndarray) -> None:
        """`command` is a speed ahead and a rate of turn. What the robot hits stops it, and a fall does so for good."""
        base, plan = self.base, self.plan
        self.stamp_ns += TICK_NS
        if self.has_fallen:
            return
        base.accelerate(command)
        gap, next_gap = plan.at(plan.to_obstacle, np.array([base.pose, base.next_pose])) - RADIUS_M
        if next_gap < min(gap, 0):
            if not self._is_touching:
                self.collisions, self.last_hit = self.collisions + 1, self._name_nearest()
            self._is_touching, base.velocity[0] = True, 0
        elif gap > RELEASE_M:
            self._is_touching = False
        base.roll()
        # Obstacles never come this near, so it is a drop.
        if plan.at(plan.clearance, base.pose) < WHEEL_REACH_M:
            self.has_fallen, base.velocity[:] = True, 0

    def _name_nearest(self) -> str:
        cells = self.plan.centres(self.plan.occupied)
        spot = np.append(cells[np.linalg.norm(cells - self.base.pose[:2], axis=1).argmin()], 0)
        for item in sorted(self.place.objects, key=lambda item: item.box.size.prod()):
            box, (bottom, top) = item.box, item.box.limits[:, 2]
            beyond = ((np.abs(box.in_unit(spot)) - 0.5) * box.size)[:2]
            if beyond.max() < self.plan.cell and bottom < self.rig.robot_height and top > CLIMB_M:
                return f"{item.piece.label}, {top:.2f} m high"
        return "the building"

    def photograph(self) -> np.ndarray:
        """RGB bytes."""
        pose, seed = self.place_from_camera, self.stamp_ns // TICK_NS
        traced = self.place.tracer.render(self._rays, pose, self.place.lighting(pose[:3, 3], steady=True), seed)
        return self._sensor.photograph(np.nan_to_num(traced.radiance), self.stamp_ns / 1e9)

"""A round differential-drive robot with one camera. A planar pose is x, y and yaw."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from psd_perception.geometry.boxes import turn
from psd_perception.geometry.camera import Camera
from psd_perception.simulation.dimensions import ABOVE_CAMERA_M, RADIUS_M
from psd_perception.simulation.viewpoints import Viewpoint

TICK_SECONDS = 0.02
TOP_SPEEDS = np.array([1.0, 2.0])  # ahead, and turning
ACCELERATIONS = np.array([1.0, 4.0])
ROCKING = math.radians(0.3)
BUMP_SPACINGS_M = (0.3, 1.5)
# Wheel odometry's systematic errors, each with a random sign, and its noise after one metre or radian.
DISTANCE_ERROR, TURN_ERROR, DRIFT_PER_METRE = 0.02, 0.01, math.radians(1)
ODOMETRY_NOISE = 0.002


def advanced(pose: np.ndarray, distance: float, angle: float) -> np.ndarray:
    heading = pose[2] + angle / 2
    return pose + np.array([distance * math.cos(heading), distance * math.sin(heading), angle])


def as_transform(pose: np.ndarray) -> np.ndarray:
    transform = np.eye(4)
    transform[:3, :3], transform[:2, 3] = turn(pose[2]), pose[:2]
    return transform


@dataclass(frozen=True)
class Rig:
    """The camera on the base, whose origin is on the floor below the middle of the axle."""

    camera: Camera
    height: float
    pitch: float = 0.0
    ahead: float = 0.08
    left: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0

    @property
    def base_from_camera(self) -> np.ndarray:
        position = np.array([self.ahead, self.left, self.height])
        return Viewpoint(self.camera, position, self.yaw, self.pitch, self.roll).place_from_camera

    @property
    def robot_height(self) -> float:
        return self.height + ABOVE_CAMERA_M

    @property
    def blind_range(self) -> float:
        """From this far on, every column of the image shows both the floor and the height of the robot's top."""
        rays = self.camera.points(np.ones((self.camera.height, self.camera.width)))[[0, -1]]
        x, y, z = np.moveaxis(rays @ self.base_from_camera[:3, :3].T, -1, 0)
        slopes = (z / np.hypot(x, y) / [[ABOVE_CAMERA_M], [-self.height]]).min()
        return float(1 / slopes) if slopes > 0 else math.inf


class Base:
    """Where the robot is, and where its wheels say that it is."""

    def __init__(self, pose: np.ndarray, rng: Generator) -> None:
        self.pose, self.odometry, self.velocity, self.travelled = pose, np.zeros(3), np.zeros(2), 0.0
        self._rng = np.random.default_rng(rng.integers(2**31))
        self.errors = rng.choice([-1, 1], 3) * np.array([DISTANCE_ERROR, TURN_ERROR, DRIFT_PER_METRE])
        self._bump_spacings, self._bump_phases = rng.uniform(*BUMP_SPACINGS_M, (2, 2)), rng.random((2, 2))
        self._rolled = 0.0  # by a wheel, so that a turn on the spot rocks the robot too

    def accelerate(self, command: np.ndarray) -> None:
        """For one tick, towards a speed ahead and a rate of turn."""
        most = ACCELERATIONS * TICK_SECONDS
        self.velocity = self.velocity + (command.clip(-TOP_SPEEDS, TOP_SPEEDS) - self.velocity).clip(-most, most)

    @property
    def next_pose(self) -> np.ndarray:
        return advanced(self.pose, *self.velocity * TICK_SECONDS)

    def roll(self) -> None:
        """For one tick."""
        step, (distance_error, turn_error, drift) = self.velocity * TICK_SECONDS, self.errors
        distance, angle = step * [1 + distance_error, 1 + turn_error] + self._rng.normal(
            0, ODOMETRY_NOISE * np.sqrt(np.abs(step))
        )
        self.pose, self.odometry = self.next_pose, advanced(self.odometry, distance, angle + drift * step[0])
        self.travelled += abs(float(step[0]))
        self._rolled += np.abs(step) @ [1, RADIUS_M]

    @property
    def place_from_base(self) -> np.ndarray:
        """With the roll and pitch that an uneven floor gives, of which the odometry knows nothing."""
        angles = ROCKING * np.sin(math.tau * (self._rolled / self._bump_spacings + self._bump_phases)).sum(1)
        rocking = np.eye(4)
        rocking[:3, :3] = Rotation.from_rotvec([*angles, 0]).as_matrix()
        return as_transform(self.pose) @ rocking

"""Where the camera stands: most often low down, and often close to something."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import turn
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.simulation.place import Room

SIZE = (480, 360)  # a little more than the networks' input
HEIGHT_BANDS = {(0.05, 0.1): 0.06, (0.1, 0.3): 0.28, (0.3, 0.65): 0.28, (0.65, 1.2): 0.23, (1.2, 1.7): 0.15}
HFOV_BANDS = {(45, 56): 0.17, (56, 75): 0.6, (75, 95): 0.18, (95, 120): 0.05}


@dataclass(frozen=True)
class Mounting:
    """What is known of the camera. The rest is drawn anew for each frame."""

    camera: Camera | None = None
    height: float | None = None
    pitch: float | None = None


@dataclass(frozen=True)
class Viewpoint:
    camera: Camera
    position: np.ndarray
    yaw: float
    pitch: float
    roll: float

    @property
    def place_from_camera(self) -> np.ndarray:
        pose = np.eye(4)
        pose[:3, :3] = turn(self.yaw) @ camera_from_level(up_from_angles(self.pitch, self.roll))[:3, :3].T
        pose[:3, 3] = self.position
        return pose


def _from_bands(bands: dict, rng: Generator) -> float:
    return rng.uniform(*list(bands)[rng.choice(len(bands), p=list(bands.values()))])


def _subject(room: Room, height: float, rng: Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """A position, and a point to look at from there: the edge of a drop, a piece of furniture, or a wall."""
    draw, distance = rng.random(), math.exp(rng.uniform(math.log(0.15), math.log(2.2)))
    things = [item.box for item in room.items if not item.structural and item.position[2] < 0.1]
    if room.pit is not None and draw < 0.55:
        target = np.array([rng.uniform(*room.pit[:, 0]), room.pit[0, 1], 0])
        return target + turn(rng.normal(0, 0.5)) @ [0, -0.2 - distance, height], np.add(target, (0, 0.5, 0))
    if draw < 0.42 and things:
        # From table height a robot looks at what it could work on.
        odds = np.array([box.size.prod() ** 0.4 * (1 + 3 * (0.3 < box.size[2] < height)) for box in things])
        box, away = things[rng.choice(len(things), p=odds / odds.sum())], turn(rng.normal(0, 1.1))[:, 0]
        edge = away / np.max(np.abs(away[:2]) / (box.size[:2] / 2))
        position = rigid.apply(box.pose, edge + away * distance) * [1, 1, 0] + [0, 0, height]
        return position, np.array(
            [*box.centre[:2], min(box.size[2] * rng.uniform(0.4, 1), height * rng.uniform(0.6, 1.1))]
        )
    if draw < 0.46:
        wall = room.walls[rng.integers(4)]
        along = rng.uniform(-0.5, 0.5) * wall.length
        return wall.point(distance, along, height), wall.point(0, along + distance * rng.normal(0, 0.6), 0.9 * height)
    return None


def draw_viewpoint(room: Room, mounting: Mounting, rng: Generator) -> Viewpoint | None:
    """None if the robot could not stand there."""
    camera = mounting.camera or Camera.from_fov(*SIZE, _from_bands(HFOV_BANDS, rng))
    height = mounting.height or _from_bands(HEIGHT_BANDS, rng)
    if subject := _subject(room, height, rng):
        position, target = subject
        x, y, z = target - position
        yaw, pitch = math.atan2(y, x) + rng.normal(0, 0.2), math.atan2(-z, math.hypot(x, y)) + rng.normal(0, 0.1)
    else:
        position = np.array([*rng.uniform(room.low, room.high)[:2], height])
        x, y, _ = rng.uniform(room.low, room.high) - position
        yaw = math.atan2(y, x)
        pitch = rng.uniform(0.2, 0.6 + 0.5 * height) if rng.random() < 0.2 else rng.normal(0.04 + 0.15 * height, 0.12)
    pitch, roll = min(pitch, rng.uniform(0.5, 1.4)), rng.normal(0, 0.025)
    if mounting.pitch is not None:
        pitch = mounting.pitch + rng.normal(0, 0.02)  # a robot rocks
    inside = (position > np.add(room.low, (0.08, 0.08, 0))).all() and (position < room.high - 0.08).all()
    over_pit = room.pit is not None and ((position > room.pit[0] - 0.1) & (position < room.pit[1] + 0.1))[:2].all()
    # Under a table or a chair is a fine place for a small robot.
    solids = (item.box for item in room.items if not item.structural and item.piece.label not in ("table", "desk"))
    if not inside or over_pit or any((np.abs(box.in_unit(position)) < 0.5).all() for box in solids):
        return None
    return Viewpoint(camera, position, yaw, pitch, roll)

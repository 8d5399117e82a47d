"""Finds where a camera sits on a ground robot, from how it moves when the robot does (hand-eye calibration).

Motion in a plane gives all but the height. That comes from the points on the floor.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from psd_perception.calibration.reconstruction import TYPICAL_ERROR_PIXELS, Stretch
from psd_perception.calibration.travel import NEAR, metres_per_unit
from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.tilt import camera_from_level

STEP_KEYFRAMES = 3  # short, so that the odometry's heading has no time to drift
LEVEL_GAPS = (2, 4, 8, 16)  # in keyframes. A long turn shows its axis best, as the robot's rocking does not add up
LEAST_STEPS = 12
STEP_ERROR_M, STEP_ERROR_SHARE, ROCKING = 0.002, 0.03, math.radians(0.5)
LEAST_TURN_AXIS_SHARE = 0.9  # of the odometry's turning that is about its vertical
LARGEST_ERROR_M, LARGEST_ERROR_RAD = 0.005, math.radians(0.3)  # standard errors
FLOOR_TOLERANCE, TILT_ERROR = 0.04, math.radians(0.2)  # the first is a share of the height
LEAST_FLOOR_POINTS = 15
LEAST_FLOOR_WIDTH_M = 0.05  # as a standard deviation. Points along an edge lie at one height too
MOST_POINTS_BELOW = 0.1  # against the number on the floor
ADVICE = "drive a few metres, with straight runs and turns"


@dataclass(frozen=True)
class Mounting:
    """In the frame of the robot's base, which has x ahead and z up."""

    base_from_camera: np.ndarray  # the rotation, 3 x 3
    ahead: float
    left: float
    height: float | None  # above the floor, if enough of that was seen


def find_mounting(stretches: Sequence[Stretch], camera: Camera, odometry: np.ndarray) -> Mounting:
    """`odometry` has each keyframe's odom_from_base, or NaN. Raises PsdError if the motion leaves the mounting open."""
    base_from_camera = np.eye(4)
    # The scale goes by how far the camera travelled, which on a curve depends a little on the mounting.
    for _ in range(2):
        scales = [metres_per_unit(each, (odometry @ base_from_camera)[:, :3, 3], NEAR) for each in stretches]
        short, *long = (_steps(stretches, scales, odometry, gap) for gap in (STEP_KEYFRAMES, *LEVEL_GAPS))
        base_from_camera, spread = _hand_eye(*short, np.concatenate([seen for seen, _ in long]))
    if spread[:3].max() > LARGEST_ERROR_RAD or spread[3:].max() > LARGEST_ERROR_M:
        raise PsdError(
            f"it is uncertain by {200 * spread[3:].max():.1f} cm and {2 * math.degrees(spread[:3].max()):.1f}°, "
            f"from too little motion or from wheels that slipped; {ADVICE}"
        )
    rotation, (ahead, left) = base_from_camera[:3, :3], base_from_camera[:2, 3].tolist()
    points = [_points_around(each, scale, camera, rotation[2]) for each, scale in zip(stretches, scales, strict=True)]
    return Mounting(rotation, ahead, left, _floor_height(np.concatenate(points)))


def _steps(
    stretches: Sequence[Stretch], scales: Sequence[np.ndarray], odometry: np.ndarray, gap: int
) -> tuple[np.ndarray, np.ndarray]:
    """The camera's and the base's motions over that many keyframes, each N x 4 x 4 and in metres, or NaN."""
    seen, told = [], []
    for stretch, scale in zip(stretches, scales, strict=True):
        bases = odometry[stretch.keyframes]
        step = stretch.camera_from_world[:-gap] @ stretch.world_from_camera[gap:]
        step[:, :3, 3] *= (scale[:-gap, None] + scale[gap:, None]) / 2
        seen.append(step)
        told.append(np.linalg.inv(bases[:-gap]) @ bases[gap:])
    return np.concatenate(seen), np.concatenate(told)


def _turns(steps: np.ndarray) -> np.ndarray:
    return Rotation.from_matrix(steps[:, :3, :3]).as_rotvec()


def _hand_eye(seen: np.ndarray, told: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """base_from_camera at no height, and the standard errors of its three angles and its x and y.

    Of the camera's `level` motions, it is known only that they are level.
    """
    known = np.isfinite(seen + told).all((1, 2))
    seen, told = seen[known], told[known]
    if len(seen) < LEAST_STEPS:
        raise PsdError(f"the odometry shows too little travel that agrees with the images; {ADVICE}")
    if np.square(_turns(told)[:, 2]).sum() < LEAST_TURN_AXIS_SHARE * np.square(_turns(told)).sum():
        raise PsdError("the odometry is not that of a robot on a level floor, which turns only about its z axis")
    shifts, travels = seen[:, :3, 3], told[:, :3, 3]
    start = Rotation.align_vectors(np.vstack([travels, _turns(told)]), np.vstack([shifts, _turns(seen)]))[0]
    lengths, level_turns, level_shifts = np.linalg.norm(travels, axis=1), _turns(level), np.nan_to_num(level[:, :3, 3])
    # The scale's error shows only along the way.
    heading = np.exp(-1j * np.arctan2(travels[:, 1], travels[:, 0]))
    along_error, across_error = STEP_ERROR_M + STEP_ERROR_SHARE * lengths, STEP_ERROR_M + ROCKING * lengths
    rise_error = STEP_ERROR_M + ROCKING * np.linalg.norm(level_shifts, axis=1)

    def mounting(unknowns: np.ndarray) -> np.ndarray:
        return rigid.from_pose([*unknowns[3:], 0, *(Rotation.from_rotvec(unknowns[:3]) * start).as_quat()])

    def errors(unknowns: np.ndarray) -> np.ndarray:
        base_from_camera = mounting(unknowns)
        rotation = base_from_camera[:3, :3]
        # The turns are the camera's own, because wheels misjudge them.
        implied = (base_from_camera @ seen @ np.linalg.inv(base_from_camera))[:, :2, 3]
        misplaced = (implied - travels[:, :2]) @ [1, 1j] * heading
        planar = misplaced.real / along_error, misplaced.imag / across_error
        # Each keyframe is in a level motion of every length, and must not count as often.
        unlevel = (level_turns @ rotation[:2].T).ravel() / ROCKING, level_shifts @ rotation[2] / rise_error
        return np.concatenate([*planar, np.concatenate(unlevel) / math.sqrt(len(LEVEL_GAPS))])

    fit = least_squares(errors, np.zeros(5), loss="cauchy", f_scale=2.0, x_scale=0.01)
    spread = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac + 1e-6 * np.eye(5))))
    return mounting(fit.x), spread


def _points_around(stretch: Stretch, scale: np.ndarray, camera: Camera, up: np.ndarray) -> np.ndarray:
    """P x 4, from the cameras that saw each point: two level coordinates, its drop, and the drop's standard error."""
    # The robot rocks, so the vertical is the mean of what the keyframes say.
    world_up = (stretch.world_from_camera[:, :3, :3] @ up).mean(0)
    world_up /= np.linalg.norm(world_up)
    offsets = stretch.points[stretch.point] - stretch.world_from_camera[stretch.view, :3, 3]
    offsets *= scale[stretch.view, None]
    level = offsets @ camera_from_level(world_up)[:3, :3]
    x, y, rises, distances = (
        np.bincount(stretch.point, values) / np.bincount(stretch.point)
        for values in (*level.T, np.linalg.norm(offsets, axis=1))
    )
    errors = np.hypot(rises * TYPICAL_ERROR_PIXELS / camera.fx / stretch.parallax(), distances * TILT_ERROR)
    return np.column_stack([x, y, -rises, errors])


def _floor_height(points: np.ndarray) -> float | None:
    """How far down the most crowded level is that has width, and next to nothing beneath it."""
    drops, errors = points[:, 2:].T
    sure, best = errors < FLOOR_TOLERANCE * drops, np.zeros(len(points), bool)
    for level in drops[sure]:
        on = sure & (np.abs(drops / level - 1) < FLOOR_TOLERANCE)
        below = (drops - 2 * errors > level * (1 + 2 * FLOOR_TOLERANCE)).sum()
        if on.sum() > max(best.sum(), LEAST_FLOOR_POINTS) and below < MOST_POINTS_BELOW * on.sum():
            wide = np.linalg.eigvalsh(np.cov(points[on, :2].T))[0] > LEAST_FLOOR_WIDTH_M**2
            best = on if wide else best
    return float(np.average(drops[best], weights=errors[best] ** -2)) if best.any() else None

"""What the detector reads of each of the encoder's cells."""

import math

import cv2
import numpy as np

from psd_perception.geometry.boxes import turn
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

SIDE = 4  # of a cell, in the geometry's pixels
FARTHEST_M = 20.0


def by_cell(image: np.ndarray) -> np.ndarray:
    """Cells x each one's pixels."""
    height, width = image.shape
    return image.reshape(height // SIDE, SIDE, width // SIDE, SIDE).swapaxes(1, 2).reshape(-1, SIDE * SIDE)


def counts(values: np.ndarray, limit: int) -> np.ndarray:
    """For each row, how often it has each number below the limit."""
    places = values + limit * np.arange(len(values))[:, None]
    return np.bincount(places.ravel(), minlength=limit * len(values)).reshape(-1, limit)


def padded(values: np.ndarray, cells: int, filler: int = 0) -> np.ndarray:
    return np.pad(values, [(0, cells - len(values))] + [(0, 0)] * (values.ndim - 1), constant_values=filler)


def _typical_depths(depths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The median of each cell's wanted pixels, or of all if it has none."""
    wanted = wanted | ~wanted.any(1, keepdims=True)
    return np.take_along_axis(np.sort(np.where(wanted, depths, np.inf)), wanted.sum(1, keepdims=True) // 2, 1)


def cell_inputs(geometry: RoomGeometry, features: np.ndarray) -> dict[str, np.ndarray]:
    """In the room's frame. A cell that is out of view is all zeros."""
    spec, room, (rows, columns) = geometry.spec, geometry.room, features.shape[1:]
    camera_from_room = (geometry.camera_from_level[:3, :3] @ turn(room.yaw)).astype(np.float32)
    depths = by_cell(np.nan_to_num(geometry.depth, nan=FARTHEST_M).clip(0.05, FARTHEST_M))
    depth = _typical_depths(depths, by_cell(geometry.labelled(spec.kinds)))
    rays = geometry.camera.resized(columns, rows).points(np.ones((rows, columns), np.float32)).reshape(-1, 3)
    rays = rays @ camera_from_room
    points = rays * depth
    normals = cv2.resize(geometry.optical_normals, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
    normals = (normals @ camera_from_room).reshape(rows, 2, columns, 6).swapaxes(1, 2).reshape(-1, 12)
    low, high = room.limits
    has_floor = bool(geometry.camera_height) or geometry.is_seen(geometry.level_floor)
    whole = [1, has_floor, low[2], math.log(geometry.camera.fx / 80)]
    cues = [
        np.tanh(4 * np.log(depths / depth)),
        normals,
        rays,
        np.log(depth),
        points / 3,
        (points[:, 2:] - low[2]).clip(-1, 3),
        np.tanh(np.hstack([points[:, :2] - low[:2], high[:2] - points[:, :2]])),
        np.tile(whole, (len(points), 1)),
    ]
    labels = counts(by_cell(geometry.labels).clip(0, len(spec.classes) + 1), len(spec.classes) + 2)[:, 1:-1] / SIDE**2
    each = {"features": features.reshape(len(features), -1).T, "labels": labels, "cues": np.hstack(cues)}
    seen = by_cell(geometry.visible).any(1, keepdims=True)
    inputs = {f"cell_{name}": padded(values * seen, spec.cells) for name, values in (each | {"points": points}).items()}
    return inputs | {"camera_from_room": camera_from_room}

"""The scene networks' inputs, in the order that their `forward` takes them."""

import math
from functools import cache

import cv2
import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box, turn
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.tilt import angles_from_up, fit_up
from psd_perception.network.scene.spec import NEAREST_CENTRE_M, REGIONS, VOLUME_REACH, VOLUME_SHAPE, SceneSpec
from psd_perception.pipeline.scene.detection import Detection
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

Inputs = dict[str, np.ndarray]

HISTOGRAM_BINS = (4, 4, 3)
SURROUNDINGS = np.ones((7, 7), np.uint8)
DEPTH_BAND = 0.3  # of an object's size: how far before or behind its seen surface the volume tells distances apart


def _rectangle(mask: np.ndarray) -> np.ndarray:
    """Its top left corner, and its width and height."""
    return np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2))


def appearance(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The channels x height x width features, averaged over the mask and over each quarter of its rectangle."""
    (left, top), (width, height) = _rectangle(mask)
    regions = np.zeros((REGIONS, *mask.shape), np.float32)
    regions[0] = mask
    for region, (down, across) in zip(regions[1:], np.ndindex(2, 2), strict=True):
        row, column = top + down * (height // 2), left + across * (width // 2)
        region[row : row + (height + 1) // 2, column : column + (width + 1) // 2] = 1
    weights = np.array([cv2.resize(x, features.shape[:0:-1], interpolation=cv2.INTER_AREA).ravel() for x in regions])
    cells = np.flatnonzero(weights.any(0))
    return (
        weights[:, cells] / weights.sum(1, keepdims=True).clip(1e-6) @ features.reshape(len(features), -1)[:, cells].T
    )


def one_hot(spec: SceneSpec, kind: str) -> np.ndarray:
    return np.array([name == kind for name in spec.kinds], np.float32)


def room_inputs(geometry: RoomGeometry, features: np.ndarray) -> Inputs:
    tilt, known = np.array(angles_from_up(geometry.up)), geometry.known.sum()
    parts = (geometry.level_floor, geometry.walls, geometry.known & ~geometry.floor & ~geometry.walls)
    # What each part alone makes of the tilt, in degrees from what all do.
    opinions = [
        np.degrees(angles_from_up(fit_up(geometry.optical_normals[part][::3], geometry.up)) - tilt) for part in parts
    ]
    shares = [math.sqrt(part.sum() / known) for part in (*parts, geometry.labelled(geometry.spec.ceiling_classes))]
    return {
        "room_appearance": appearance(features, geometry.visible),
        "room_cues": np.array([*np.tanh(np.ravel(opinions) / 4), *shares, *geometry.walled.ravel()]),
        "room_guess": np.array([*tilt, *geometry.room.as_array()]),
    }


def _object_cues(geometry: RoomGeometry, detection: Detection, seen: Box, guess: Box) -> np.ndarray:
    spec, mask, room = geometry.spec, detection.mask, geometry.room
    usual, seen, distance = (
        spec.kinds[detection.kind].size,
        seen.facing_nearest(guess.yaw),
        np.linalg.norm(guess.centre),
    )
    histogram = np.histogramdd(guess.in_unit(geometry.points[mask]).clip(-0.5, 0.5), HISTOGRAM_BINS, [(-0.5, 0.5)] * 3)[
        0
    ]
    around = cv2.dilate(mask.view(np.uint8), SURROUNDINGS).view(bool) & ~mask
    neighbours = np.bincount(geometry.labels[around], minlength=256)[spec.labels(spec.kinds)] / max(around.sum(), 1)
    # Whether the view ends before the object does: at the left, the top, the right and the bottom.
    (corner, extent), (view_corner, view_extent) = _rectangle(mask), _rectangle(geometry.visible)
    cut_off = np.concatenate([corner - view_corner, view_corner + view_extent - corner - extent]) < 2
    ahead, aside, _ = turn(guess.yaw).T
    in_room = [np.abs(room.in_unit(guess.centre + 0.5 * way)[:2]).max() for way in (ahead, -ahead, aside, -aside)]
    return np.concatenate(
        [
            one_hot(spec, detection.kind),
            np.sqrt(neighbours),
            3 * np.sqrt(histogram.ravel() / mask.sum()),
            np.log(guess.size / usual),
            np.log(seen.size / usual) / 2,
            2 * guess.in_unit(seen.centre),
            guess.centre @ turn(guess.yaw) / distance,
            geometry.normals[mask].mean(0) @ turn(guess.yaw),
            ahead[:2],
            cut_off,
            4 * np.subtract(in_room, 0.5).clip(-0.5, 0.5),
            [math.cos(4 * (guess.yaw - room.yaw)), math.log(distance / 3)],
            [math.log(geometry.area(mask) / (usual[1] * usual[2])) / 2, math.log(mask.sum() / 200) / 2],
        ]
    )


def object_inputs(geometry: RoomGeometry, features: np.ndarray, detection: Detection, seen: Box, guess: Box) -> Inputs:
    centre = rigid.apply(geometry.camera_from_level, guess.centre)
    centre[2] = max(centre[2], NEAREST_CENTRE_M)
    corner, extent = _rectangle(detection.mask)
    rectangle = *geometry.camera.unproject(corner + (extent - 1) / 2), *(extent / geometry.camera.fx)
    return {
        "appearance": appearance(features, detection.mask),
        "cues": _object_cues(geometry, detection, seen, guess),
        "guesses": np.array([*centre[:2] / centre[2], np.linalg.norm(centre), *guess.size, guess.yaw, *rectangle]),
        "present": np.array(1.0),
    }


@cache
def _volume_cells() -> np.ndarray:
    steps = np.linspace(-VOLUME_REACH, VOLUME_REACH, VOLUME_SHAPE[1], dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), -1).reshape(len(steps), -1, 3)


def volume(camera: Camera, depth: np.ndarray, mask: np.ndarray, camera_from_unit: np.ndarray) -> np.ndarray:
    """For a grid in an object's box: whether the object is seen along each cell's ray, and how far behind the cell."""
    cells = rigid.apply(camera_from_unit, _volume_cells())
    pixels = camera.project(cells[..., :2] / cells[..., 2:].clip(1e-2))
    # What is out of view counts as hidden behind something.
    own, surface = (
        cv2.remap(x, pixels, None, cv2.INTER_LINEAR) for x in (mask.astype(np.float32), np.nan_to_num(depth))
    )
    band = DEPTH_BAND * np.linalg.norm(camera_from_unit[:3, :3], axis=0).mean()
    return (
        np.stack([2 * own - 1, ((surface - cells[..., 2]) / band).clip(-1, 1)]).astype(np.float32).reshape(VOLUME_SHAPE)
    )


def object_volume(geometry: RoomGeometry, detection: Detection, box: Box) -> np.ndarray:
    return volume(
        geometry.camera, geometry.depth * geometry.visible, detection.mask, geometry.camera_from_level @ box.from_unit
    )

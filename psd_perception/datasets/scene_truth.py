"""A frame's true objects, set against what the model made of the frame. For training and scoring."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from psd_perception.datasets.derived_boxes import true_survey
from psd_perception.datasets.reprojection import render
from psd_perception.datasets.sample import Sample
from psd_perception.datasets.shapes.shape_set import read_unit_mesh
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box, turn
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

Objects = list[tuple[str, Box]]

NOBODY = -1
# How far outside its box a pixel of an object may lie.
EXACT_MARGIN_M, MEASURED_MARGIN_M = 0.06, 0.15
# The least share of the picture, and of the box's largest side, at which an object counts as seen, and as well seen.
SEEN, WELL_SEEN = (0.0025, 0.08), (0.007, 0.2)


def as_seen(sample: Sample, found: Perception, spec: SceneSpec) -> RoomGeometry | None:
    """The truth, with the pixels of the model's geometry."""
    return true_survey(render(sample, found.estimate.camera, np.eye(3), truth_stride=1), spec, found.spec)


def owners(truth: RoomGeometry, objects: Objects, exact: bool) -> np.ndarray:
    """For each pixel, the index of the object of its class whose box it lies deepest in."""
    found = np.full(truth.labels.shape, NOBODY)
    for kind in {kind for kind, _ in objects}:
        pixels = (truth.labels == truth.spec.labels((kind,))[0]) & np.isfinite(truth.depth)
        indices, boxes = zip(*((index, box) for index, (own, box) in enumerate(objects) if own == kind), strict=True)
        points = truth.points[pixels]
        outside = np.array([(np.abs((points - x.centre) @ turn(x.yaw)) - x.size / 2).max(1) for x in boxes])
        near = outside.min(0) < (EXACT_MARGIN_M if exact else MEASURED_MARGIN_M)
        found[pixels] = np.where(near, np.array(indices)[outside.argmin(0)], NOBODY)
    return found


def is_seen(truth: RoomGeometry, mask: np.ndarray, box: Box, least: tuple[float, float] = SEEN) -> bool:
    return bool(mask.mean() >= least[0] and truth.area(mask) >= least[1] * box.size[2] * box.size[:2].max())


def split_by_sight(truth: RoomGeometry, objects: Objects) -> tuple[Objects, Objects]:
    """A render's objects that are seen, and those of which it shows too little to expect them to be found."""
    owner, parts = owners(truth, objects, exact=True), (Objects(), Objects())
    for index, (kind, box) in enumerate(objects):
        parts[not is_seen(truth, owner == index, box)].append((kind, box))
    return parts


def as_predicted(geometry: RoomGeometry, truth: RoomGeometry, mask: np.ndarray, box: Box) -> Box:
    """The true box, moved and scaled to where the predicted depth and tilt put the object's pixels."""
    ratio = float(np.median(np.nan_to_num(geometry.depth[mask] / truth.depth[mask], nan=1)))
    centre = rigid.apply(geometry.camera_from_level.T @ truth.camera_from_level, box.centre)
    return Box(ratio * centre, ratio * box.size, box.yaw)


@lru_cache(maxsize=512)
def true_surface(path: Path, count: int) -> np.ndarray:
    """Points on a rendered object, in the unit box."""
    return read_unit_mesh(path, np.eye(3))[0].sample(count, np.random.default_rng(0))

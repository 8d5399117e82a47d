"""All that one frame leaves for the next: the scale, the landmarks, the camera's tilt, drops and the last result."""

import math
from dataclasses import replace

import numpy as np

from psd_perception.pipeline.drops import DropMemory
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.mounting import Mounting
from psd_perception.pipeline.novelty import Novelty
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scale.anchors import ERROR_LEFT, Anchor, range_anchor
from psd_perception.pipeline.scale.filter import NETWORK_ERROR, Scale, ScaleFilter
from psd_perception.pipeline.scale.floor import LevelSurfaces
from psd_perception.pipeline.scale.landmarks import Landmarks
from psd_perception.pipeline.scale.parallax import Parallax
from psd_perception.pipeline.scale.stabiliser import Stabiliser

LONGEST_GAP_SECONDS = 2.0


class Sequence:
    def __init__(self) -> None:
        self._novelty, self._filter, self._mounting = Novelty(), ScaleFilter(), Mounting()
        self._landmarks, self._stabiliser = Landmarks(), Stabiliser()
        self._parallax, self._drops = Parallax(), DropMemory()
        self._height: float | None = None
        self._given: tuple | None = None

    def refine(self, found: Perception, seconds: float) -> Perception:
        """`seconds` have passed since the last frame."""
        in_sequence = bool(found.frame.stamp_ns and not found.warning)
        is_steadied = in_sequence and found.settings.stabilise
        is_tracked = is_steadied or (in_sequence and found.frame.odometry is not None)
        if seconds >= LONGEST_GAP_SECONDS or not is_tracked:
            self._landmarks = Landmarks()
        if seconds >= LONGEST_GAP_SECONDS or not is_steadied:
            self._stabiliser = Stabiliser()
        self._notice_new_mounting(found)
        views = self._novelty.of(found.network_input, found.frame.odometry) if in_sequence else 0.0
        estimate, scale = found.estimate, Scale()
        if "depth" in found.tasks:
            floor, tilt_conflicts = self._mounting.see(found, views, seconds)
            found = replace(found, seen_floor=floor) if floor else found
            if not found.warning:
                estimate, scale = self._measure(found, views, seconds, is_tracked)
            scale = replace(scale, conflicts=(*tilt_conflicts, *scale.conflicts))
        if is_steadied:
            estimate, eased_factor = self._stabiliser.steady(found.network_input, estimate, scale, seconds)
            scale = replace(scale, factor=eased_factor)
        else:
            estimate = estimate.scaled(scale.factor)
        found = replace(found, estimate=estimate, scale=scale)
        return self._drops.recall(found, seconds) if in_sequence else found

    def _notice_new_mounting(self, found: Perception) -> None:
        """When the height changes, the camera has moved, or else the old height and the scale from it were wrong."""
        if found.floor:
            self._filter.doubt(math.log(found.floor.camera_height / (self._height or found.floor.camera_height)))
            self._height = found.floor.camera_height
        if (given := (found.settings.camera_pitch, found.settings.base_frame)) != self._given:
            self._filter.doubt(0 if self._given is None else NETWORK_ERROR)
            self._mounting, self._given = Mounting(), given

    def _measure(self, found: Perception, views: float, seconds: float, is_tracked: bool) -> tuple[Estimate, Scale]:
        """The estimate with its shape corrected, and the scale that it needs."""
        landmarks = self._landmarks
        change = landmarks.track(found, seconds) if is_tracked else None
        measurements = []
        if pairs := landmarks.pairs():
            travelled, local = self._parallax.measure(
                found.estimate, pairs, found.estimate.labelled("person", found.spec)
            )
            measurements.append(travelled)
            found = replace(found, estimate=replace(found.estimate, depth=found.estimate.depth * np.exp(local)))
        anchors = _find_anchors(found)
        self._filter.advance(views, change)
        scale, believed = self._filter.update([*anchors, *measurements])
        if is_tracked:
            landmarks.settle(math.log(scale.factor))
        anchor = next((anchor for anchor in anchors if any(anchor is each for each in believed)), None)
        return _corrected(found.estimate, anchor, scale), scale


def _find_anchors(found: Perception) -> list[Anchor]:
    """Measured ranges if enough of them are in view; and the floor, or else a worktop."""
    anchors = [None if found.frame.ranges is None else range_anchor(found.estimate, found.frame.ranges)]
    if found.floor and found.settings.floor_scale:
        surfaces = LevelSurfaces(found.estimate, found.floor, found.spec)
        anchors.append(surfaces.floor_anchor() or surfaces.worktop_anchor())
    return [anchor for anchor in anchors if anchor]


def _corrected(estimate: Estimate, anchor: Anchor | None, scale: Scale) -> Estimate:
    """Takes out the part of the anchor's error that holds only near where it was measured, and lessens the doubt."""
    if anchor:
        return replace(
            estimate, depth=estimate.depth * np.exp(anchor.local), depth_error=estimate.depth_error * anchor.error_left
        )
    error_left = math.sqrt(ERROR_LEFT**2 + (1 - ERROR_LEFT**2) * min(scale.error / NETWORK_ERROR, 1) ** 2)
    return replace(estimate, depth_error=estimate.depth_error * np.float32(error_left))

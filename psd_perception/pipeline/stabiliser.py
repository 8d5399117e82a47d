"""Keeps depth and labels steady from frame to frame, using only the frames that have already come."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.motion import Motion, Tracker, tracking_image

DEPTH_SECONDS = 0.6
# A pixel whose new depth is this far from its old one, as a log ratio, has changed and is not noisy.
DEPTH_CHANGE = 0.12
LABEL_VOTES = 4  # the most frames for which an old label outvotes a new one


@dataclass(frozen=True)
class _Memory:
    image: np.ndarray
    estimate: Estimate
    votes: np.ndarray


class Stabiliser:
    """For each frame call `track`, and then `blend` with the estimate at its final scale."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._memory: _Memory | None = None
        self._motion: Motion | None = None

    def forget(self) -> None:
        self._memory = None

    def track(self, network_input: np.ndarray, estimate: Estimate) -> float | None:
        """The log scale at which this frame agrees with the last one, if they can be compared."""
        self._image = tracking_image(network_input, estimate.camera, estimate.visible)
        memory, self._motion = self._memory, None
        if memory and memory.estimate.camera == estimate.camera:
            self._motion = self._tracker.track(
                memory.image, self._image, memory.estimate.depth, estimate.camera, estimate.visible
            )
        if not self._motion:
            return None
        ratios = (self._motion.depth / estimate.depth)[::2, ::2]
        ratios = ratios[ratios > 0]
        return math.log(np.median(ratios)) if len(ratios) > estimate.visible.sum() / 40 else None

    def blend(self, estimate: Estimate, seconds: float, rescale: float) -> Estimate:
        """`rescale` is the factor by which the scale was just changed, which applies to the old depth too."""
        votes = np.zeros(estimate.labels.shape, np.int8)
        if self._memory and self._motion:
            with np.errstate(invalid="ignore", divide="ignore"):
                change = np.log(self._motion.depth * rescale / estimate.depth)
            pull = np.nan_to_num(
                change * math.exp(-seconds / DEPTH_SECONDS) * np.exp(-np.square(np.square(change / DEPTH_CHANGE)))
            )
            old_labels, old_votes = (self._motion.fetch(x) for x in (self._memory.estimate.labels, self._memory.votes))
            votes = np.minimum(old_votes + np.where(old_labels == estimate.labels, 1, -1), LABEL_VOTES).astype(np.int8)
            # Texture can match by chance. A new thing also shows in the depth.
            leap = np.log(self._motion.fetch(self._memory.estimate.depth) * rescale / estimate.depth)
            stays = self._motion.matched & (votes >= 0) & ~(np.abs(leap) > 2 * DEPTH_CHANGE)
            votes *= stays
            labels = np.where(stays, old_labels, estimate.labels)
            estimate = replace(estimate, depth=estimate.depth * np.exp(cv2.blur(pull, (3, 3))), labels=labels)
        self._memory = _Memory(self._image, estimate, votes)
        return estimate

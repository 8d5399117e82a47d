"""Keeps depth and labels steady from frame to frame, using only the frames that have already come."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from psd_perception.geometry.median import median
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scale.filter import Scale
from psd_perception.pipeline.scale.motion import Motion, Tracker, tracking_image

SCALE_SECONDS = 0.25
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
    def __init__(self) -> None:
        self._tracker = Tracker()
        self._memory: _Memory | None = None

    def steady(
        self, network_input: np.ndarray, estimate: Estimate, scale: Scale, seconds: float
    ) -> tuple[Estimate, float]:
        """The estimate, scaled and blended with the one before; and the factor, which is eased unless measured."""
        image, memory = tracking_image(network_input, estimate.camera, estimate.visible), self._memory
        motion, factor, rescale = None, scale.factor, 1.0
        if memory and memory.estimate.camera == estimate.camera:
            motion = self._tracker.track(memory.image, image, memory.estimate.depth, estimate.camera, estimate.visible)
        if motion and (carried := _carried_factor(motion, estimate)):
            share = 1 if scale.is_measured else 1 - math.exp(-seconds / SCALE_SECONDS)
            rescale = (scale.factor / carried) ** share
            factor = carried * rescale
        estimate, votes = estimate.scaled(factor), np.zeros(estimate.labels.shape, np.int8)
        if memory and motion:
            estimate, votes = _blend(estimate, memory, motion, seconds, rescale)
        self._memory = _Memory(image, estimate, votes)
        return estimate, factor


def _carried_factor(motion: Motion, estimate: Estimate) -> float | None:
    """The factor at which this frame agrees with the last one, if they can be compared."""
    ratios = (motion.depth / estimate.depth)[::2, ::2]
    ratios = ratios[ratios > 0]
    return median(ratios) if len(ratios) > np.count_nonzero(estimate.visible) / 40 else None


def _blend(
    estimate: Estimate, memory: _Memory, motion: Motion, seconds: float, rescale: float
) -> tuple[Estimate, np.ndarray]:
    """`rescale` is the factor by which the scale was just changed, which applies to the old depth too."""
    with np.errstate(invalid="ignore", divide="ignore"):
        change = np.log(motion.depth * rescale / estimate.depth)
    is_noise = np.exp(-np.square(np.square(change / DEPTH_CHANGE)))
    pull = cv2.patchNaNs(change * is_noise * math.exp(-seconds / DEPTH_SECONDS), 0)
    old_labels, old_votes = motion.fetch(memory.estimate.labels), motion.fetch(memory.votes)
    votes = np.minimum(old_votes + 2 * (old_labels == estimate.labels).view(np.int8) - 1, LABEL_VOTES)
    # Texture can match by chance. A new thing also shows in the depth.
    leap = np.log(motion.fetch(memory.estimate.depth) * rescale / estimate.depth)
    stays = motion.matched & (votes >= 0) & ~(np.abs(leap) > 2 * DEPTH_CHANGE)
    labels = np.where(stays, old_labels, estimate.labels)
    return replace(estimate, depth=estimate.depth * np.exp(cv2.blur(pull, (3, 3))), labels=labels), votes * stays

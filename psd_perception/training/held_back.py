"""Judges a trial run by the depth that was measured in frames which it did not train on."""

import math
from collections.abc import Sequence

import numpy as np

from psd_perception.calibration.correction import compare
from psd_perception.data.frame import Frame
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.training.recipe import Recipe

TRIAL_SHARE = 0.5  # of the run's steps and minutes
PARTS = 3  # of the held-back frames, each of which gives a gain of its own
CELLS_ACROSS = 4
UNKNOWN = "too little could be measured for a trial on its end, so it is not known whether the model is better"
HeldBack = Sequence[tuple[Frame, np.ndarray]]  # with N x 3 points in the optical frame


def trial_recipe(recipe: Recipe) -> Recipe:
    steps, minutes = recipe.schedule.steps, recipe.schedule.minutes
    shorter = {"steps": math.ceil(TRIAL_SHARE * steps), "minutes": minutes and TRIAL_SHARE * minutes}
    return recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update=shorter)})


def abs_rel(depth: np.ndarray, camera: Camera, points: np.ndarray) -> float:
    """Each part of the picture has one say, through its points' median.

    Corners crowd on a few things and on their edges, and some are wrong. Their plain mean is not the picture's error.
    """
    pixels, ratios = compare(depth, camera, points)
    rows, columns = np.array(np.divmod(pixels, camera.width)) * CELLS_ACROSS // camera.width
    cells = rows * CELLS_ACROSS + columns
    return float(np.mean([abs(np.median(ratios[cells == cell]) - 1) for cell in np.unique(cells)]))


def _errors(held_back: HeldBack, pipeline: Pipeline) -> np.ndarray:
    """Of each single image, with no help from the robot."""
    found = ((pipeline.infer(Frame(frame.image, frame.camera)), points) for frame, points in held_back)
    return np.array([abs_rel(each.depth, each.mapping.output_camera, points) for each, points in found])


def verdict(held_back: HeldBack, start: Pipeline, trial: Pipeline) -> str:
    before, after = _errors(held_back, start), _errors(held_back, trial)
    # The gain differs much from one place to the next, and one figure would hide that.
    gains = [part.mean() for part in np.array_split(before - after, PARTS)]
    advice = "Expect no gain in other rooms"
    if after.mean() >= before.mean():
        advice = "It is no better: keep the start model, or record for longer"
    return (
        f"AbsRel {before.mean():.3f} before and {after.mean():.3f} after a trial, on {len(held_back)} frames that it "
        f"did not train on. The gain is from {min(gains):.3f} to {max(gains):.3f} in {PARTS} parts of them. {advice}"
    )

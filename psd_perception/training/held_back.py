"""Judges a model by the depth that was measured in frames which it did not train on."""

from collections.abc import Sequence

import numpy as np

from psd_perception.calibration.correction import compare
from psd_perception.data.frame import Frame
from psd_perception.pipeline.pipeline import Pipeline

LEAST_FRAMES = 3
HeldBack = Sequence[tuple[Frame, np.ndarray]]  # with N x 3 points in the optical frame


def abs_rel(held_back: HeldBack, pipeline: Pipeline) -> float:
    """Of single images, with no help from the robot."""
    errors = []
    for frame, points in held_back:
        found = pipeline.infer(Frame(frame.image, frame.camera))
        errors.append(np.abs(compare(found.depth, found.mapping.output_camera, points)[1] - 1).mean())
    return float(np.mean(errors))


def verdict(held_back: HeldBack, start: Pipeline, trained: Pipeline) -> str:
    if len(held_back) < LEAST_FRAMES:
        return "too little could be measured in its held-back end, so it is not known whether the model is better"
    before, after = abs_rel(held_back, start), abs_rel(held_back, trained)
    points = sum(len(each) for _, each in held_back)
    return (
        f"AbsRel {before:.3f} before and {after:.3f} after, at {points} measured points in {len(held_back)} held-back "
        f"frames{'' if after < before else '. It is no better: keep the start model, or record for longer'}"
    )

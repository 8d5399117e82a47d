"""Evaluates the pipeline on a data set's single frames: from the image alone, and with the camera's pose."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.sample import Sample
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Confusion, Figures, Means, depth_errors, is_scored, normal_errors
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.evaluation.robot import Edges, error_coverage, near_error, score_scan
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline

SCAN_STRIDE = 4
POSED_FIGURES = ("abs_rel", "delta1", "near_abs_rel", "within_expected_error")


def evaluate_labelled(pipeline: Pipeline, samples: Iterable[tuple[str, Sample]]) -> EvaluationResult:
    result, means, gaps = EvaluationResult(), Means(), Means()
    confusion, edges, frames = Confusion(pipeline.spec.classes), Edges(), 0
    for name, truth in samples:
        frames += 1
        found = pipeline.infer(Frame(truth.image, truth.camera, name=name))
        if "labels" in found.tasks:
            confusion.add(found.labels, truth.labels)
        if "normals" in found.tasks:
            means.add(normal_errors(found.normals, truth.normals))
        if "depth" in found.tasks and (errors := _depth_figures(found, truth)):
            means.add(errors | {"confidence_gain": 1 - _confident_rmse(found, truth) / errors["rmse"]})
            edges.add(found.depth, truth.depth)
            result.add_errors(found.depth, truth.depth)
            result.offer_as_worst(errors["abs_rel"], found, truth.depth)
            if truth.up is not None and truth.camera_height:
                posed = _refined(pipeline, found, floor=Floor(truth.up, truth.camera_height))
                figures = _depth_figures(posed, truth)
                means.add({f"posed_{key}": figures[key] for key in POSED_FIGURES if key in figures})
                score_scan(posed, truth.depth, means, truth.measured)
                gaps.add({"raw": errors["abs_rel"], "floor": figures["abs_rel"]})
                gaps.add(_other_scales(pipeline, found, truth))
    if not frames:
        raise PsdError("no frame can give this view; a low one needs frames with a camera height")
    summary, result.class_iou = confusion.figures()
    result.figures = {"frames": frames, **means.figures(), **edges.figures(), **summary}
    if gap := gaps.figures():
        for anchor in ("floor", "scan"):
            result.figures[f"scale_gap_closed_by_{anchor}"] = (gap["raw"] - gap[anchor]) / (gap["raw"] - gap["best"])
    return result


def _depth_figures(found: Perception, truth: Sample) -> Figures:
    errors = depth_errors(found.depth, truth.depth)
    return errors and errors | near_error(found.depth, truth.depth) | error_coverage(found, truth.depth)


def _refined(
    pipeline: Pipeline, found: Perception, floor: Floor | None = None, ranges: np.ndarray | None = None
) -> Perception:
    return pipeline.refine(replace(found, frame=replace(found.frame, floor=floor, ranges=ranges)))


def _other_scales(pipeline: Pipeline, found: Perception, truth: Sample) -> Figures:
    """abs_rel with the frame's best scale, and with the one that a row of true ranges gives."""
    row = truth.camera.points(truth.depth)[truth.camera.height // 2, 1::SCAN_STRIDE]
    # Of the pixels that are known: most of a very wide lens's are not.
    ratios = (found.depth / truth.depth)[::SCAN_STRIDE, ::SCAN_STRIDE]
    scale = np.median(ratios[ratios > 0]) if (ratios > 0).any() else 1.0
    versions = {"best": found.depth / scale, "scan": _refined(pipeline, found, ranges=row).depth}
    return {name: depth_errors(depth, truth.depth)["abs_rel"] for name, depth in versions.items()}


def _confident_rmse(found: Perception, truth: Sample) -> float:
    """Without the least confident fifth of the pixels."""
    scored = is_scored(truth.depth)
    kept = np.argsort(found.confidence[scored], kind="stable")[scored.sum() // 5 :]
    return depth_errors(found.depth[scored][kept], truth.depth[scored][kept])["rmse"]

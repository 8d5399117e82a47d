"""Evaluates the pipeline on a data set's single frames: the three tasks, the scale anchors, and obstacles."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.sample import Sample
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Confusion, Means, depth_errors, is_scored, normal_errors
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.navigation import BEARING_STEP, bearings_and_ranges, kth_nearest
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline

SCAN_STRIDE, NEAR_M = 4, (0.3, 0.7)
OBSTACLE_HEIGHTS_M, OBSTACLE_RANGE_M, FALSE_RANGE_M, RANGE_TOLERANCE = (0.1, 1.5), 3.0, 2.5, 1.15


def evaluate_labelled(pipeline: Pipeline, samples: Iterable[tuple[str, Sample]]) -> EvaluationResult:
    outcome, means, gaps, confusion = EvaluationResult(), Means(), Means(), Confusion(pipeline.spec.classes)
    frames = 0
    for name, truth in samples:
        frames += 1
        found = pipeline.infer(Frame(truth.image, truth.camera, name=name))
        if "labels" in found.tasks:
            confusion.add(found.labels, truth.labels)
        if "normals" in found.tasks:
            means.add(normal_errors(found.normals, truth.normals))
        if "depth" in found.tasks and (errors := depth_errors(found.depth, truth.depth)):
            means.add(errors | {"confidence_gain": 1 - _confident_rmse(found, truth) / errors["rmse"]})
            near = (truth.depth > NEAR_M[0]) & (truth.depth < NEAR_M[1])
            means.add_each("near_abs_rel", np.abs(np.nan_to_num(found.depth[near]) / truth.depth[near] - 1))
            outcome.add_errors(found.depth, truth.depth)
            outcome.offer_as_worst(errors["abs_rel"], found, truth.depth)
            if truth.up is not None and truth.camera_height:
                floor = Floor(truth.up, truth.camera_height)
                on_floor = pipeline.refine(replace(found, frame=replace(found.frame, floor=floor)))
                points = truth.camera.points(truth.depth)
                scan_line = points[truth.camera.height // 2, 1::SCAN_STRIDE]
                on_scan = pipeline.refine(replace(found, frame=replace(found.frame, ranges=scan_line)))
                versions = {"best": found.depth / errors["scale"], "floor": on_floor.depth, "scan": on_scan.depth}
                gaps.add({"raw": errors["abs_rel"]})
                gaps.add({key: depth_errors(x, truth.depth)["abs_rel"] for key, x in versions.items()})
                _score_obstacles(on_floor, truth, points, floor, means)
    if not frames:
        raise PsdError("no frame can give this view; a low one needs frames with a camera height")
    summary, outcome.class_iou = confusion.figures()
    outcome.figures = {"frames": frames, **means.figures(), **summary}
    if gap := gaps.figures():
        for anchor in ("floor", "scan"):
            outcome.figures[f"scale_gap_closed_by_{anchor}"] = (gap["raw"] - gap[anchor]) / (gap["raw"] - gap["best"])
    return outcome


def _confident_rmse(found: Perception, truth: Sample) -> float:
    """Without the least confident fifth of the pixels."""
    scored = is_scored(truth.depth)
    kept = np.argsort(found.confidence[scored], kind="stable")[scored.sum() // 5 :]
    return depth_errors(found.depth[scored][kept], truth.depth[scored][kept])["rmse"]


def _score_obstacles(found: Perception, truth: Sample, points: np.ndarray, floor: Floor, means: Means) -> None:
    """Compares the scan with one made from the true depth, bearing by bearing, where there is true depth."""
    known = np.isfinite(truth.depth)
    seen = (
        cv2.resize(found.mapping.to_network(np.dstack([known.view(np.uint8)] * 3))[..., 0], None, fx=0.5, fy=0.5) == 1
    )
    scan = replace(found, estimate=replace(found.estimate, visible=seen)).scan

    points, is_floor = points[known], truth.labels[known] == found.estimate.floor_label
    (bearings, ranges), heights = bearings_and_ranges(points, floor), floor.heights(points)
    bins, count = bearings - round(scan.angle_min / BEARING_STEP), len(scan.ranges)
    in_scan = (bins >= 0) & (bins < count)
    blocking = in_scan & (heights > OBSTACLE_HEIGHTS_M[0]) & (heights < OBSTACLE_HEIGHTS_M[1])
    true_ranges = kth_nearest(bins[blocking], ranges[blocking], count)
    blocked = true_ranges < OBSTACLE_RANGE_M
    open_floor = ~blocked & (np.bincount(bins[in_scan & is_floor], minlength=count) > 0)
    means.add_each("obstacle_recall", (scan.ranges <= RANGE_TOLERANCE * true_ranges)[blocked])
    means.add_each("obstacles_unknown", np.isnan(scan.ranges)[blocked])
    means.add_each("obstacles_called_free", np.isposinf(scan.ranges)[blocked])
    means.add_each("false_obstacles", (scan.ranges < FALSE_RANGE_M)[open_floor])
    means.add_each("open_floor_unknown", np.isnan(scan.ranges)[open_floor])

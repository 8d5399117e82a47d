"""The figures that matter to a robot: near depth, depth edges, how honest the expected error is, and the scan."""

import math
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from psd_perception.evaluation.metrics import Figures, Means, is_scored
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.navigation import Scan, bearings_and_ranges, kth_nearest
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.sightlines import BEARING_STEP

NEAR_M, LEAST_NEAR_SHARE = 0.7, 0.01
EDGE_WIDTH, EDGE_STEP, EDGE_REACH = 640, 0.1, 3  # pixels, log depth, pixels
OBSTACLE_HEIGHTS_M, FLOOR_THICKNESS_M = (0.1, 1.5), 0.05
BLOCKED_M, OPEN_M, FREE_M = 3.0, 3.4, 2.5
TOO_NEAR, TOO_FAR, SLACK_M = 0.7, 1.15, 0.03
DROP_M = 0.145  # 0.15, less what millimetres of depth can be out
PIXELS_PER_STRAY = 10_000  # a depth sensor has stray points, which are no obstacles


def near_error(predicted: np.ndarray, true: np.ndarray) -> Figures:
    scored = is_scored(true)
    near = scored & (true < NEAR_M)
    if near.sum() <= LEAST_NEAR_SHARE * scored.sum():
        return {}
    return {"near_abs_rel": float(np.abs(np.nan_to_num(predicted[near]) / true[near] - 1).mean())}


def error_coverage(found: Perception, true: np.ndarray) -> Figures:
    scored = is_scored(true)
    expected = found.mapping.to_output(found.estimate.depth_error, math.nan)[scored]
    return {"within_expected_error": float(np.mean(np.abs(np.log(found.depth[scored] / true[scored])) < expected))}


class Edges:
    """Precision and recall of depth edges, pooled over frames."""

    def __init__(self) -> None:
        self._means = Means()

    def add(self, predicted: np.ndarray, true: np.ndarray) -> None:
        found, real = _edges(predicted, cv2.INTER_LINEAR), _edges(_filled(true), cv2.INTER_NEAREST_EXACT)
        reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * EDGE_REACH + 1,) * 2)
        self._means.add_each("edge_precision", cv2.dilate(real.view(np.uint8), reach)[found])
        self._means.add_each("edge_recall", cv2.dilate(found.view(np.uint8), reach)[real])

    def figures(self) -> Figures:
        figures = self._means.figures()
        if "edge_recall" in figures:
            precision, recall = figures.get("edge_precision", 0), figures["edge_recall"]
            figures["edge_f1"] = 2 * precision * recall / max(precision + recall, 1e-9)
        return figures


def _filled(depth: np.ndarray) -> np.ndarray:
    if not (holes := np.isnan(depth)).any():
        return depth
    return depth[tuple(distance_transform_edt(holes, return_distances=False, return_indices=True))]


def _edges(depth: np.ndarray, interpolation: int) -> np.ndarray:
    size = (EDGE_WIDTH, round(EDGE_WIDTH * depth.shape[0] / depth.shape[1]))
    log_depth = np.log(cv2.resize(depth, size, interpolation=interpolation))
    across, down = (np.abs(cv2.Sobel(log_depth, -1, *axis, ksize=1)) for axis in ((1, 0), (0, 1)))
    return (across > EDGE_STEP) | (down > EDGE_STEP)


def scan_verdicts(scan: Scan, points: np.ndarray, floor: Floor) -> dict[str, np.ndarray]:
    """For each figure, whether it holds on each bearing that it is about. `points` is an image of the true ones."""
    strays, points = points[..., 0].size // PIXELS_PER_STRAY, points[points[..., 2] > 0.1]
    if not len(points):
        return {}
    (bearings, ranges), heights = bearings_and_ranges(points, floor), floor.heights(points)
    bins, count = bearings - bearings.min(), np.ptp(bearings) + 1
    # The outermost bearings are only grazed by the image's corners.
    judged = np.flatnonzero(np.bincount(bins))[2:-2]
    places = judged + bearings.min() - round(scan.angle_min / BEARING_STEP)
    beams = np.pad(scan.ranges, 1, constant_values=np.nan)[(places + 1).clip(0, len(scan.ranges) + 1)]

    def nearest(chosen: np.ndarray, distances: np.ndarray, rank: int = strays + 1) -> np.ndarray:
        return kth_nearest(bins[chosen], distances[chosen], count, rank)[judged]

    true = nearest((heights > OBSTACLE_HEIGHTS_M[0]) & (heights < OBSTACLE_HEIGHTS_M[1]), ranges)
    floor_reach = -nearest(np.abs(heights) < FLOOR_THICKNESS_M, -ranges, rank=1)
    # Where a ray to something below the floor passes the floor's level, the floor has ended.
    brink = nearest(heights < -DROP_M, ranges * floor.camera_height / np.maximum(floor.camera_height - heights, 1e-6))
    blocked, is_open = true < BLOCKED_M, (true > OPEN_M) & (floor_reach > OPEN_M)
    told = np.where(np.isneginf(beams), np.minimum(scan.range_min, 1.16 * true), beams)
    too_far, too_near, unknown = told > TOO_FAR * true + SLACK_M, told < TOO_NEAR * true - SLACK_M, np.isnan(beams)
    return {
        "obstacles_found": ~(too_far | too_near | unknown)[blocked],
        "obstacles_too_near": too_near[blocked],
        "obstacles_too_far": too_far[blocked],
        "obstacles_unknown": unknown[blocked],
        "obstacle_recall": ~(too_far | unknown)[blocked],
        "obstacles_called_free": np.isposinf(beams)[blocked],
        "open_floor_free": (beams >= FREE_M)[is_open],
        "false_obstacles": (beams < FREE_M)[is_open],
        "open_floor_unknown": unknown[is_open],
        "drops_called_free": (beams > TOO_FAR * brink + SLACK_M)[brink < np.minimum(true, BLOCKED_M)],
    }


def score_scan(found: Perception, true_depth: np.ndarray, means: Means, within: np.ndarray | None = None) -> None:
    """`within` is the part of the image that the scan is to be made from, if not all."""
    floor, camera = found.floor, found.camera
    if not (floor and camera):
        return
    if within is not None:
        shown = found.mapping.to_network(np.dstack([within.view(np.uint8)] * 3))[::2, ::2, 0] == 1
        found = replace(found, estimate=replace(found.estimate, visible=shown))
    for name, verdicts in scan_verdicts(found.scan, camera.points(true_depth), floor).items():
        means.add_each(name, verdicts)

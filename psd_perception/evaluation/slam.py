"""Runs ORB-SLAM3 on each kind of depth and on none, scores its paths with evo, and maps along the pipeline's."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from evo.core import metrics, trajectory
from evo.core.geometry import GeometryException

from psd_perception.data.recordings.truth import Truth
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Figures
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.view import View
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.slam.tracker import Tracker

PIPELINE, SINGLE_FRAMES, SENSOR, NO_DEPTH = "pipeline", "single frames", "sensor", "no depth"
PREFIXES = {PIPELINE: "", SINGLE_FRAMES: "", SENSOR: "sensor_", NO_DEPTH: "monocular_"}
LEAST_POSES = 3

Poses = dict[int, np.ndarray]


def score_path(poses: Poses, true_poses: Poses, fit_scale: bool = False) -> tuple[float, dict[str, list]] | None:
    """The absolute trajectory error, and both paths' positions after they are aligned."""
    stamps = sorted(poses.keys() & true_poses.keys())
    if len(stamps) < LEAST_POSES:
        return None
    path, true_path = (
        trajectory.PosePath3D(poses_se3=[each[stamp] for stamp in stamps]) for each in (poses, true_poses)
    )
    try:
        path.align(true_path, correct_scale=fit_scale)
    except GeometryException:  # a straight path leaves the alignment open
        if fit_scale:
            return None
        path.align_origin(true_path)
    error = metrics.APE(metrics.PoseRelation.translation_part)
    error.process_data((true_path, path))
    positions = {"path": path.positions_xyz.round(4).tolist(), "true": true_path.positions_xyz.round(4).tolist()}
    return float(error.get_statistic(metrics.StatisticsType.rmse)), positions


class SlamComparison:
    """No run is given the odometry, so they differ in their depth alone."""

    def __init__(self, pipeline: Pipeline, vocabulary: Path | None) -> None:
        with ExitStack() as opened:
            self._trackers = {name: opened.enter_context(Tracker(vocabulary, name == NO_DEPTH)) for name in PREFIXES}
            self._mapper = Mapper(pipeline.spec.classes, robot=pipeline.settings)
            self.close = opened.pop_all().close
        self._true_poses: Poses = {}
        self._frames, self._failures = 0, list[str]()

    def add(self, found: Perception, single: Perception, truth: Truth) -> None:
        stamp_ns = found.frame.stamp_ns
        if truth.world_from_camera is not None:
            self._true_poses[stamp_ns] = truth.world_from_camera
        depths = {PIPELINE: found.rgbd_depth, SINGLE_FRAMES: single.rgbd_depth, NO_DEPTH: None}
        if truth.depth is not None:
            depths[SENSOR] = found.mapping.rectify(truth.depth, smooth=False)
        for name in depths.keys() & self._trackers.keys():
            try:
                track = self._trackers[name].track(
                    found.rgbd_image, depths[name], found.rgbd_camera, stamp_ns, found.floor
                )
            except PsdError as error:
                if not self._frames:
                    raise
                del self._trackers[name]  # and the rest of a long evaluation is kept
                self._failures.append(f"SLAM on '{name}', at {found.frame.name}: {error}")
                continue
            if name == PIPELINE and track.pose is not None:
                self._mapper.add(View.from_perception(found), track.pose)
        self._frames += 1

    def report_to(self, result: EvaluationResult) -> None:
        result.skipped += self._failures
        for name, tracker in self._trackers.items():
            if not tracker.camera:  # there was no true depth
                continue
            poses = tracker.trajectory()
            figures: Figures = {"lost_frames": self._frames - len(poses)}
            if scored := score_path(poses, self._true_poses):
                figures["ate"], result.paths[name] = scored
            if name == NO_DEPTH and (scored := score_path(poses, self._true_poses, fit_scale=True)):
                figures["scaled_ate"] = scored[0]
            column = result.single_frame if name == SINGLE_FRAMES else result.figures
            column |= {PREFIXES[name] + figure: value for figure, value in figures.items()}
            if name == PIPELINE and poses:
                self._mapper.keyframes.place(poses)
                self._mapper.rebuild()
                result.map_cloud = self._mapper.map().cloud

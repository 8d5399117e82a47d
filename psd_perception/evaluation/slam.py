"""Runs Open3D's RGB-D odometry on a depth stream, and scores its path with evo."""

import contextlib
from typing import Any

import cv2
import numpy as np
import open3d
from evo.core import metrics, trajectory
from evo.core.geometry import GeometryException

from psd_perception.evaluation.metrics import Figures
from psd_perception.geometry.camera import Camera

WIDTH = 320
FARTHEST_M = 5.0
ITERATIONS = (12, 8, 5, 3)  # from the coarsest level to the finest
LEAST_FITNESS = 0.05
LARGEST_STEP_M = 0.5

_odometry = open3d.t.pipelines.odometry


class Odometry:
    """Each frame is aligned with the one before. A lost frame is given no motion, and counted."""

    def __init__(self) -> None:
        self.pose, self.lost = np.eye(4), 0
        self._previous: Any = None
        self._path: list[np.ndarray] = []
        self._true_path: list[np.ndarray] = []

    def add(self, image: np.ndarray, depth: np.ndarray | None, camera: Camera, true_pose: np.ndarray | None) -> bool:
        """Whether the frame was tracked. The camera must have no distortion."""
        tracked = depth is not None and self._track(image, depth, camera)
        self.lost += not tracked
        if true_pose is not None:
            self._path.append(self.pose)
            self._true_path.append(true_pose)
        return tracked

    def _track(self, image: np.ndarray, depth: np.ndarray, camera: Camera) -> bool:
        size = (WIDTH, round(camera.height * WIDTH / camera.width))
        colour = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        metres = np.nan_to_num(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT))
        current = open3d.t.geometry.RGBDImage(
            *(open3d.t.geometry.Image(open3d.core.Tensor(x)) for x in (colour, metres))
        )
        previous, self._previous = self._previous, current
        if previous is None:
            return True
        with contextlib.suppress(RuntimeError):  # raised when the two frames give nothing to solve for
            result = _odometry.rgbd_odometry_multi_scale(
                current,
                previous,
                open3d.core.Tensor(camera.resized(*size).matrix),
                depth_scale=1.0,
                depth_max=FARTHEST_M,
                criteria_list=[_odometry.OdometryConvergenceCriteria(count) for count in ITERATIONS],
                method=_odometry.Method.Hybrid,
                params=_odometry.OdometryLossParams(depth_outlier_trunc=0.15),
            )
            step = result.transformation.numpy()
            if result.fitness > LEAST_FITNESS and np.linalg.norm(step[:3, 3]) < LARGEST_STEP_M:
                self.pose = self.pose @ step
                return True
        return False

    def score(self) -> tuple[Figures, dict[str, list]]:
        """The figures, and the positions of the path and the true path after a rigid alignment without scale."""
        figures: Figures = {"lost_frames": self.lost}
        if len(self._path) < 3:
            return figures, {}
        path, true_path = (trajectory.PosePath3D(poses_se3=poses) for poses in (self._path, self._true_path))
        try:
            path.align(true_path, correct_scale=False)
        except GeometryException:  # a straight path leaves the alignment open
            path.align_origin(true_path)
        error = metrics.APE(metrics.PoseRelation.translation_part)
        error.process_data((true_path, path))
        figures["ate"] = float(error.get_statistic(metrics.StatisticsType.rmse))
        return figures, {
            "path": path.positions_xyz.round(4).tolist(),
            "true": true_path.positions_xyz.round(4).tolist(),
        }

"""How much the results change between neighbouring frames, beyond what the camera's motion explains."""

from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.data.recordings.truth import Truth
from psd_perception.evaluation.metrics import Figures
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import land
from psd_perception.pipeline.estimate import Estimate, unit_depth_points
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scale.motion import Tracker, tracking_image

WIDTH = 320  # the figures with true poses are taken at this width at most
SAME_SURFACE = 0.05


@dataclass(frozen=True)
class _Seen:
    camera: Camera
    depth: np.ndarray
    labels: np.ndarray | None
    true_depth: np.ndarray | None
    pose: np.ndarray | None
    estimate: Estimate
    grey: np.ndarray

    def carry(self, depth: np.ndarray, other: "_Seen") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.pose is not None
        assert other.pose is not None
        return land(
            unit_depth_points(self.camera) * depth[..., None], other.camera, np.linalg.inv(other.pose) @ self.pose
        )


def _mean(name: str, values: np.ndarray) -> Figures:
    values = values[np.isfinite(values)]
    return {name: float(values.mean())} if len(values) else {}


class Steadiness:
    def __init__(self) -> None:
        self._previous: _Seen | None = None
        self._tracker = Tracker()

    def add(self, found: Perception, truth: Truth) -> Figures:
        """The figures between this frame and the one before."""
        full = found.mapping.output_camera
        camera = full.resized(WIDTH, round(full.height * WIDTH / full.width)) if full.width > WIDTH else full

        def shrink(values: np.ndarray) -> np.ndarray:
            return cv2.resize(values, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)

        seen = _Seen(
            camera,
            shrink(found.depth),
            shrink(found.labels) if "labels" in found.tasks else None,
            None if truth.depth is None else shrink(truth.depth),
            truth.world_from_camera,
            found.estimate,
            tracking_image(found.network_input, found.estimate.camera, found.estimate.visible),
        )
        previous, self._previous = self._previous, None if found.warning else seen
        if not previous or found.warning or previous.camera != camera:
            return {}
        has_poses = previous.pose is not None and seen.pose is not None
        return self._by_flow(previous, seen) | (self._by_poses(previous, seen) if has_poses else {})

    def _by_flow(self, previous: _Seen, seen: _Seen) -> Figures:
        old, new = previous.estimate, seen.estimate
        motion = self._tracker.track(previous.grey, seen.grey, old.depth, new.camera, new.visible)
        if not motion:
            return {}
        changed = (motion.fetch(old.labels) != new.labels)[motion.matched]
        figures = _mean("depth_jitter", np.abs(motion.depth / new.depth - 1))
        return figures | ({} if seen.labels is None else _mean("label_jitter", changed))

    def _by_poses(self, previous: _Seen, seen: _Seen) -> Figures:
        each_way: list[float] = []
        for source, target in ((previous, seen), (seen, previous)):
            _, pixels, depths = source.carry(source.depth, target)
            each_way += _mean("error", np.abs(depths / target.depth.ravel()[pixels] - 1)).values()
        figures = _mean("reprojection_error", np.array(each_way))
        if previous.true_depth is None or seen.true_depth is None or previous.labels is None or seen.labels is None:
            return figures
        origins, pixels, depths = previous.carry(previous.true_depth, seen)
        in_sight = np.abs(depths / seen.true_depth.ravel()[pixels] - 1) < SAME_SURFACE
        return figures | _mean(
            "label_flicker", (previous.labels.ravel()[origins] != seen.labels.ravel()[pixels])[in_sight]
        )

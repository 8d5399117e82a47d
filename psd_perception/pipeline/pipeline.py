"""The pipeline that the node, the command line and the evaluation all run."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.blindness import blindness
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.input_mapping import InputMapping, make_input_mapping
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scale.anchors import Anchor, floor_anchor, range_anchor
from psd_perception.pipeline.scale.filter import Scale, ScaleFilter
from psd_perception.pipeline.scale.landmarks import Landmarks
from psd_perception.pipeline.scale.stabiliser import Stabiliser
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import DEFAULT_MODEL, Checkpoint
from psd_perception.runtime.selection import open_backend

# Only decides how an uncalibrated image is resized. No depth is ever based on it.
NOMINAL_HFOV_DEG = 63.0
LONGEST_GAP_SECONDS = 2.0

_cached_mapping = lru_cache(maxsize=4)(make_input_mapping)


def input_mapping_of(frame: Frame, spec: NetworkSpec, max_width: int) -> InputMapping:
    camera = frame.camera or Camera.from_fov(frame.image.shape[1], frame.image.shape[0], NOMINAL_HFOV_DEG)
    return _cached_mapping(camera, spec, max_width)


class Pipeline:
    """Frames whose stamps follow one another form a sequence. A frame without a stamp stands alone."""

    def __init__(self, backend: Backend, settings: PipelineSettings | None = None) -> None:
        self.backend, self.spec, self.settings = backend, backend.checkpoint.spec, settings or PipelineSettings()
        self._landmarks, self._stabiliser, self._scale_filter = Landmarks(), Stabiliser(), ScaleFilter()
        self._previous_ns = 0

    @classmethod
    def open(
        cls,
        model: str | Path = DEFAULT_MODEL,
        backend: str = "auto",
        precision: str = "auto",
        features: bool = False,
        **settings: object,
    ) -> "Pipeline":
        """`settings` are those of PipelineSettings. A scene needs `features`."""
        parsed = PipelineSettings.parse(settings, "settings")
        return cls(open_backend(Checkpoint.open(model), backend, precision, features), parsed)

    def run(self, frame: Frame) -> Perception:
        return self.refine(self.infer(frame))

    def infer(self, frame: Frame) -> Perception:
        """What the network makes of this image alone."""
        settings = self.settings
        mapping = input_mapping_of(frame, self.spec, settings.max_width)
        network_input = mapping.to_network(frame.image)
        outputs = self.backend.run(network_input)
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise PsdError(f"backend {self.backend.name} returned NaN or infinite values")
        estimate = Estimate.from_outputs(outputs, mapping, self.spec)
        warning, features = blindness(frame.image), outputs.get("features")
        return Perception(frame, self.spec, settings, mapping, network_input, estimate, warning, features=features)

    @one_blas_thread()
    def refine(self, inferred: Perception) -> Perception:
        """Corrects the scale from what the robot knows, and steadies the result with the frames before."""
        frame, estimate, warning = inferred.frame, inferred.estimate, inferred.warning
        seconds = self._advance_to(frame.stamp_ns)
        anchor = None if warning else self._anchor(inferred)
        if anchor:
            estimate = replace(estimate, depth=estimate.depth * np.exp(anchor.local))
        if not (self.settings.stabilise and frame.stamp_ns) or warning:
            self._forget()
            scale = Scale() if warning else self._scale_filter.update(anchor, None, seconds)
            return replace(inferred, estimate=estimate.scaled(scale.factor), scale=scale)
        scale = Scale()
        if "depth" in inferred.tasks:
            mapped = self._landmarks.track(inferred.network_input, inferred.mapping.network_camera, estimate, seconds)
            scale = self._scale_filter.update(anchor, mapped, seconds)
            self._landmarks.settle(math.log(scale.factor))
        estimate, factor = self._stabiliser.steady(inferred.network_input, estimate, scale.factor, seconds)
        return replace(inferred, estimate=estimate, scale=replace(scale, factor=factor))

    def _forget(self) -> None:
        self._landmarks, self._stabiliser = Landmarks(), Stabiliser()

    def _advance_to(self, stamp_ns: int) -> float:
        """The time since the last frame. Forgets what a jump in time has made meaningless."""
        seconds = (stamp_ns - self._previous_ns) / 1e9
        if seconds <= 0 or not self._previous_ns:
            self._scale_filter = ScaleFilter()
        if not 0 < seconds < LONGEST_GAP_SECONDS or not self._previous_ns:
            self._forget()
        self._previous_ns = stamp_ns
        return max(seconds, 0.0)

    def _anchor(self, inferred: Perception) -> Anchor | None:
        frame, estimate, floor = inferred.frame, inferred.estimate, inferred.floor
        if not frame.camera:
            return None
        if frame.ranges is not None and (anchor := range_anchor(estimate, frame.ranges)):
            return anchor
        return floor_anchor(estimate, floor) if floor and self.settings.floor_scale else None

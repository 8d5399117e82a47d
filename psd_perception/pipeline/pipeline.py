"""The pipeline that the node, the command line and the evaluation all run."""

import math
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError, check_type
from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.blindness import blindness
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.input_mapping import InputMapping, make_input_mapping
from psd_perception.pipeline.options import PipelineOptions
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scale.anchors import Anchor, range_anchor
from psd_perception.pipeline.scale.filter import Scale, ScaleFilter
from psd_perception.pipeline.scale.floor import LevelSurfaces
from psd_perception.pipeline.scale.landmarks import Landmarks
from psd_perception.pipeline.scale.stabiliser import Stabiliser
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.pipeline.upright import quarter_turns, run_upright
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import DEFAULT_MODEL, Checkpoint
from psd_perception.runtime.selection import open_backend

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Only decides how an uncalibrated image is resized. No depth is ever based on it.
NOMINAL_HFOV_DEG = 63.0
LONGEST_GAP_SECONDS = 2.0

_cached_mapping = lru_cache(maxsize=4)(make_input_mapping)


def input_mapping_of(frame: Frame, spec: NetworkSpec, max_width: int) -> InputMapping:
    camera = frame.camera or Camera.from_fov(frame.image.shape[1], frame.image.shape[0], NOMINAL_HFOV_DEG)
    return _cached_mapping(camera, spec, max_width, sideways=quarter_turns(frame.floor) % 2 == 1)


class Pipeline:
    """Frames whose stamps follow one another form a sequence. A frame without a stamp stands alone.

    `infer` remembers nothing, and `refine` alone keeps the sequence's state. So one thread may infer the next frame
    while another refines this one.
    """

    def __init__(self, backend: Backend, settings: PipelineSettings | None = None) -> None:
        check_type(backend, Backend, "Pipeline() takes a Backend, and Pipeline.open() a model")
        _check_settings(settings)
        self.backend = backend
        self.spec = backend.checkpoint.spec
        self.settings = settings or PipelineSettings()
        self.reset()

    @classmethod
    def open(
        cls,
        model: str | Path = DEFAULT_MODEL,
        backend: str = "auto",
        precision: str = "auto",
        features: bool = False,
        **settings: "Unpack[PipelineOptions]",
    ) -> "Pipeline":
        """Loads a model. The first time on a machine this builds an engine for it, which is then cached.

        Args:
            model: "standard", "fast", or a model file.
            backend: "tensorrt", "cuda", "compiled" or "cpu". "auto" takes the first of them that works.
            precision: The encoder's, "int8" or "float". "auto" takes int8 on a processor that is good at it.
            features: Keep the encoder's features in each Perception, which a scene needs.
            settings: The node's parameters of the same names, such as camera_height and camera_pitch.
        """
        check_type(model, str | PathLike, "a model is a name or a path")
        parsed = PipelineSettings.parse(settings, "settings")
        return cls(open_backend(Checkpoint.open(model), backend, precision, features), parsed)

    def reset(self) -> None:
        """Forgets the frames so far and the scale that they gave, so that the next frame starts a new sequence."""
        self._previous_ns = 0
        self._scale_filter = ScaleFilter()
        self._lose_track()

    def run(self, frame: Frame) -> Perception:
        """Everything that the pipeline finds in the next frame."""
        return self.refine(self.infer(frame))

    def infer(self, frame: Frame, settings: PipelineSettings | None = None) -> Perception:
        """What the network makes of this image alone. `settings` replace the pipeline's own for this frame."""
        check_type(frame, Frame, "the pipeline takes a Frame(image, camera)")
        _check_settings(settings)
        settings = settings or self.settings
        mapping = input_mapping_of(frame, self.spec, settings.max_width)
        network_input = mapping.to_network(frame.image)
        outputs = run_upright(self.backend, network_input, quarter_turns(frame.floor))
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise PsdError(f"backend {self.backend.name} returned NaN or infinite values")
        estimate = Estimate.from_outputs(outputs, mapping, self.spec)
        warning, features = blindness(frame.image), outputs.get("features")
        return Perception(frame, self.spec, settings, mapping, network_input, estimate, warning, features=features)

    @one_blas_thread()
    def refine(self, inferred: Perception) -> Perception:
        """Corrects the scale from what the robot knows, and steadies the result with the frames before."""
        check_type(inferred, Perception, "refine takes the Perception that infer returns")
        seconds = self._advance_to(inferred)
        anchor = _find_anchor(inferred)
        corrected = _correct_locally(inferred, anchor)
        scale = self._estimate_scale(corrected, anchor, seconds)
        return self._scale_and_stabilise(corrected, scale, seconds)

    def _advance_to(self, found: Perception) -> float:
        """The time since the last frame. Forgets what a break in the sequence has made meaningless."""
        seconds = (found.frame.stamp_ns - self._previous_ns) / 1e9
        if seconds <= 0 or not self._previous_ns:
            self.reset()
        elif seconds >= LONGEST_GAP_SECONDS or not _is_tracked(found):
            self._lose_track()
        self._previous_ns = found.frame.stamp_ns
        return max(seconds, 0.0)

    def _lose_track(self) -> None:
        self._landmarks = Landmarks()
        self._stabiliser = Stabiliser()

    def _estimate_scale(self, found: Perception, anchor: Anchor | None, seconds: float) -> Scale:
        """Weighs the anchor against the scale at which this frame agrees with the landmarks of the last ones."""
        if found.warning or "depth" not in found.tasks:
            return Scale()
        if not _is_tracked(found):
            return self._scale_filter.update(anchor, None, seconds)
        mapped = self._landmarks.track(found.network_input, found.mapping.network_camera, found.estimate, seconds)
        scale = self._scale_filter.update(anchor, mapped, seconds)
        self._landmarks.settle(math.log(scale.factor))
        return scale

    def _scale_and_stabilise(self, found: Perception, scale: Scale, seconds: float) -> Perception:
        if not _is_tracked(found):
            return replace(found, estimate=found.estimate.scaled(scale.factor), scale=scale)
        estimate, eased_factor = self._stabiliser.steady(found.network_input, found.estimate, scale.factor, seconds)
        return replace(found, estimate=estimate, scale=replace(scale, factor=eased_factor))


def _check_settings(settings: object) -> None:
    check_type(settings, PipelineSettings | None, "settings are a PipelineSettings")


def _is_tracked(found: Perception) -> bool:
    """Whether this frame is compared with its neighbours in the sequence."""
    return bool(found.settings.stabilise and found.frame.stamp_ns and not found.warning)


def _find_anchor(found: Perception) -> Anchor | None:
    """Measured ranges if enough of them are in view, or else the floor, or else a worktop."""
    if found.warning or not found.frame.camera:
        return None
    if found.frame.ranges is not None and (anchor := range_anchor(found.estimate, found.frame.ranges)):
        return anchor
    if not (found.floor and found.settings.floor_scale):
        return None
    surfaces = LevelSurfaces(found.estimate, found.floor, found.spec.classes)
    return surfaces.floor_anchor() or surfaces.worktop_anchor()


def _correct_locally(found: Perception, anchor: Anchor | None) -> Perception:
    """Takes out the part of the anchor's error that holds only near where it was measured, and lessens the doubt."""
    if not anchor:
        return found
    depth, error = found.estimate.depth * np.exp(anchor.local), found.estimate.depth_error * anchor.error_left
    return replace(found, estimate=replace(found.estimate, depth=depth, depth_error=error))

"""The pipeline that the node, the command line and the evaluation all run."""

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
from psd_perception.pipeline.sequence import LONGEST_GAP_SECONDS, Sequence
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.pipeline.upright import quarter_turns, run_upright
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import DEFAULT_MODEL, Checkpoint
from psd_perception.runtime.selection import open_backend

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Only decides how an uncalibrated image is resized. No depth is ever based on it.
NOMINAL_HFOV_DEG = 63.0

_cached_mapping = lru_cache(maxsize=16)(make_input_mapping)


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
        self._sequence = Sequence()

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
        if not all(np.isfinite(output).all() for output in outputs.values() if output.dtype.kind == "f"):
            raise PsdError(f"backend {self.backend.name} returned NaN or infinite values")
        estimate = Estimate.from_outputs(outputs, mapping, self.spec)
        warning, features = blindness(frame.image), outputs.get("features")
        return Perception(frame, self.spec, settings, mapping, network_input, estimate, warning, features=features)

    @one_blas_thread()
    def refine(self, inferred: Perception) -> Perception:
        """Corrects the scale from what the robot knows, and steadies the result with the frames before."""
        check_type(inferred, Perception, "refine takes the Perception that infer returns")
        if not (stamp_ns := inferred.frame.stamp_ns):
            return Sequence().refine(inferred, 0.0)
        # A stamp that is repeated or a little early is a driver's slip. A long way back, a bag has started again.
        seconds = (stamp_ns - (self._previous_ns or stamp_ns)) / 1e9
        if seconds <= -LONGEST_GAP_SECONDS:
            self.reset()
        self._previous_ns = stamp_ns
        return self._sequence.refine(inferred, max(seconds, 0.0))


def _check_settings(settings: object) -> None:
    check_type(settings, PipelineSettings | None, "settings are a PipelineSettings")

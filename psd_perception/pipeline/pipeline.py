"""The pipeline that the node, the command line and the benchmark all run."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.view import make_view
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.checkpoint import DEFAULT_MODEL, Checkpoint
from psd_perception.runtime.selection import open_backend

NO_WIDTH_LIMIT = 1 << 30
# Only decides how an uncalibrated image is resized. No depth is ever based on it.
NOMINAL_HFOV_DEG = 63.0

_cached_view = lru_cache(maxsize=4)(make_view)


def blindness(image: np.ndarray) -> str | None:
    """Says why an image shows nothing, if it does. The network would still imagine a room in it."""
    # Averaging takes out the sensor's noise, which a covered lens has plenty of.
    samples = cv2.resize(image, (128, 96), interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(cv2.resize(samples, (32, 24), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    darkest, brightest = np.sort(grey, axis=None)[[8, -9]]
    if brightest < 10:
        return "the image is black; is the lens covered, or the light off?"
    if darkest > 245:
        return "the image is saturated; check the exposure"
    if brightest - darkest < 10:
        return "the image is featureless; is the lens covered, or up against something?"
    return None


class Pipeline:
    def __init__(self, backend: Backend, max_width: int = NO_WIDTH_LIMIT) -> None:
        """`max_width` caps the results' width in pixels."""
        self.backend, self.spec, self.max_width = backend, backend.checkpoint.spec, max_width

    @classmethod
    def open(
        cls, model: str | Path = DEFAULT_MODEL, backend: str = "auto", max_width: int = NO_WIDTH_LIMIT
    ) -> "Pipeline":
        return cls(open_backend(Checkpoint.open(model), backend), max_width)

    def run(self, frame: Frame) -> Perception:
        camera = frame.camera or Camera.from_fov(frame.image.shape[1], frame.image.shape[0], NOMINAL_HFOV_DEG)
        view = _cached_view(camera, self.spec, self.max_width)
        outputs = self.backend.run(view.to_network(frame.image))
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise PsdError(f"backend {self.backend.name} returned NaN or infinite values")
        return Perception(frame, self.spec, view, outputs, blindness(frame.image))

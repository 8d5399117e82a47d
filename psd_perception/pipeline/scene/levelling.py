"""Takes the camera's tilt from the room, where its height is given and its pitch is not."""

from dataclasses import replace

import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scene.reconstructor import Reconstructor


class TiltEstimator:
    """Goes between `Pipeline.infer` and `Pipeline.refine`, which corrects the scale from the floor."""

    def __init__(self, reconstructor: Reconstructor, gain: float = 1.0) -> None:
        """`gain` is the weight of each new measurement. A camera that is bolted on gains from less than 1."""
        self._reconstructor = reconstructor
        self._gain = gain
        self._up: np.ndarray | None = None

    def with_floor(self, inferred: Perception, measure: bool = True) -> Perception:
        """Gives the frame a floor if it lacks one. Without `measure`, the tilt of earlier frames does, if any."""
        if inferred.frame.floor or not inferred.settings.lacks_tilt:
            return inferred
        if measure or self._up is None:
            self._measure(inferred)
        if self._up is None:
            return inferred
        return replace(inferred, frame=replace(inferred.frame, floor=Floor(self._up, inferred.settings.camera_height)))

    def _measure(self, inferred: Perception) -> None:
        if (measured := self._reconstructor.up(inferred)) is not None:
            up = measured if self._up is None else self._up + self._gain * (measured - self._up)
            self._up = up / np.linalg.norm(up)

"""One image from a camera."""

from dataclasses import dataclass

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor


@dataclass(frozen=True)
class Frame:
    image: np.ndarray  # height x width x 3 RGB bytes
    camera: Camera | None = None  # without one there is no depth
    stamp_ns: int = 0  # 0: not part of a sequence
    name: str = ""
    floor: Floor | None = None
    ranges: np.ndarray | None = None  # N x 3 measured points, in the optical frame

    def __post_init__(self) -> None:
        if self.image.dtype != np.uint8 or self.image.shape[2:] != (3,) or not self.image.size:
            raise PsdError(f"an image is height x width x 3 of uint8, not {self.image.shape} of {self.image.dtype}")
        height, width = self.image.shape[:2]
        if self.camera and (self.camera.width, self.camera.height) != (width, height):
            raise PsdError(f"the camera is {self.camera.width}x{self.camera.height}, but the image is {width}x{height}")

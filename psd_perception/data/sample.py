"""One training example."""

from dataclasses import dataclass

import numpy as np

from psd_perception.geometry.camera import Camera


@dataclass(frozen=True)
class Sample:
    """An image with its ground truth. The truth may have fewer pixels, over the same view."""

    image: np.ndarray  # RGB bytes
    camera: Camera  # of the image
    depth: np.ndarray  # float32 metres, NaN unknown
    labels: np.ndarray  # uint8 ids from 1, 0 unknown
    normals: np.ndarray  # float32 unit vectors, NaN unknown
    up: np.ndarray | None = None  # against gravity, in the optical frame
    camera_height: float | None = None

    @property
    def truth_camera(self) -> Camera:
        return self.camera.resized(self.depth.shape[1], self.depth.shape[0])

"""How near to the camera a low obstacle drops out of the image."""

import math

import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.estimate import Estimate, unit_depth_points


def blind_range(estimate: Estimate, floor: Floor, height: float) -> float:
    """The distance along the floor within which a thing of this height may pass under the bottom of the image.

    A costmap spares one radius on every bearing, so this is the worst across the image, which is at a corner.
    """
    rays = unit_depth_points(estimate.camera)
    falls = -(rays @ floor.up)
    runs = np.sqrt(np.maximum(np.einsum("ijk,ijk->ij", rays, rays) - falls**2, 1e-12))
    steepest = np.where(estimate.visible, falls / runs, 0).max(axis=0)[estimate.visible.any(axis=0)]
    gentlest = float(steepest.min())
    return max(floor.camera_height - height, 0) / gentlest if gentlest > 0 else math.inf

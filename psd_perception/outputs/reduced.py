"""A result at a smaller size, made from the network's outputs and never from the large images."""

import math
from dataclasses import replace

from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import input_mapping_of

MOST_NORMALS = 1920 * 1200  # at 12 bytes each, and already far more than the network predicts


def reduced(found: Perception, width: int) -> Perception:
    if width >= found.mapping.output_camera.width:
        return found
    return replace(found, mapping=input_mapping_of(found.frame, found.spec, width))


def normals_step(found: Perception) -> int:
    """How many pixels each way share one normal in a file."""
    camera = found.mapping.output_camera
    return math.ceil(math.sqrt(camera.width * camera.height / MOST_NORMALS))

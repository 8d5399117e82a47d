"""Shows the network an upright picture, however the camera is mounted. It has learned from no others."""

import math

import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays

# Nearer the vertical a picture has no top, and the slightest sway would swing its roll about.
STEEPEST_PITCH = math.radians(80)


def quarter_turns(floor: Floor | None) -> int:
    """How many quarter turns anticlockwise, from 0 to 3, bring the image nearest to upright."""
    if not floor:
        return 0
    pitch, roll = angles_from_up(floor.up)
    return round(-roll / (math.pi / 2)) % 4 if abs(pitch) < STEEPEST_PITCH else 0


def run_upright(backend: Backend, image: np.ndarray, turns: int) -> OutputArrays:
    """Runs the network on the turned image, and turns its outputs back, so that no later stage need know."""
    if not turns:
        return backend.run(image)
    outputs = backend.run(np.rot90(image, turns).copy())
    return {name: _turned_back(name, output, turns) for name, output in outputs.items()}


def _turned_back(name: str, output: np.ndarray, turns: int) -> np.ndarray:
    if name == "normals":
        quarter_turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], output.dtype)  # about the optical axis
        output = output @ np.linalg.matrix_power(quarter_turn, turns)
    return np.rot90(output, -turns, axes=(1, 2) if name == "features" else (0, 1)).copy()

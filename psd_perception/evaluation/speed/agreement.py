"""How far a backend's outputs are from those of FP32 torch on the processor."""

from collections.abc import Callable

import numpy as np
import torch

from psd_perception.geometry.normals import unit
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.graph import InferenceGraph


def run_eagerly(graph: InferenceGraph, image: np.ndarray) -> OutputArrays:
    outputs = graph(torch.from_numpy(image[None]).to(graph.network.mean.device))
    return {name: output[0].cpu().numpy() for name, output in outputs.items()}


def disagreement(outputs: OutputArrays, expected: OutputArrays) -> dict[str, float]:
    """For each task: depth's mean relative difference, the share of other labels, and the normals' angle in radians."""
    measures: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
        "depth": lambda a, b: np.abs(a / b - 1),
        "labels": np.not_equal,
        "normals": lambda a, b: np.linalg.norm(unit(a) - unit(b), axis=-1),
    }
    return {task: float(measures[task](outputs[task], expected[task]).mean()) for task in measures if task in expected}

"""How far a backend's outputs are from those of FP32 torch on the processor."""

from typing import get_args

import numpy as np
import torch

from psd_perception.network.spec import Task
from psd_perception.runtime.agreement import differences
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.graph import InferenceGraph


def run_eagerly(graph: InferenceGraph, image: np.ndarray) -> OutputArrays:
    outputs = graph(torch.from_numpy(image[None]).to(graph.network.mean.device))
    return {name: output[0].cpu().numpy() for name, output in outputs.items()}


def disagreement(outputs: OutputArrays, expected: OutputArrays) -> dict[str, float]:
    """For each of the three tasks, as `differences` measures it."""
    return differences(outputs, {task: expected[task] for task in get_args(Task) if task in expected})

"""The `cuda` backend: torch in half precision, under a CUDA graph."""

from collections.abc import Iterable

import numpy as np
import timm  # noqa: F401  (the networks need it, and a backend that lacks it must say so before it is chosen)
import torch

from psd_perception.runtime.backends.checked import CheckedBackend
from psd_perception.runtime.backends.gpu import GraphRunner, describe_gpu
from psd_perception.runtime.batching import Runner
from psd_perception.runtime.graph_spec import GraphSpec


class CudaBackend(CheckedBackend):
    name, takes_batches = "cuda", True

    @staticmethod
    def probe() -> str:
        return f"torch {torch.__version__}, FP16, on {describe_gpu()}"

    @staticmethod
    def runner(module: torch.nn.Module, examples: Iterable[np.ndarray]) -> Runner:
        return GraphRunner(examples, module.cuda())

    def _load_unchecked(self, graph: GraphSpec) -> Runner:
        return self.runner(graph.module(half=True), graph.examples().values())

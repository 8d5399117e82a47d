"""The `cuda` backend: torch in half precision, under a CUDA graph."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import timm  # noqa: F401  (the networks need it, and a backend that lacks it must say so before it is chosen)
import torch

from psd_perception.runtime.agreement import sample
from psd_perception.runtime.backends.checked import CheckedBackend
from psd_perception.runtime.backends.gpu import GraphRunner, describe_gpu
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.graph_spec import GraphSpec
from psd_perception.runtime.weights_file import read_graphs


class CudaBackend(CheckedBackend):
    name, takes_batches = "cuda", True

    @staticmethod
    def probe() -> str:
        return f"torch {torch.__version__}, FP16, on {describe_gpu()}"

    @staticmethod
    def runner(module: torch.nn.Module, examples: Iterable[np.ndarray]) -> Runner:
        return GraphRunner(examples, module.cuda())

    def _reference(self, graph: GraphSpec) -> OutputArrays:
        """This backend reads no ONNX, so a model file without graphs need not be traced just for its reference."""
        if read_graphs(Path(graph.model)):
            return super()._reference(graph)
        outputs = graph.module(half=False)(*map(torch.from_numpy, graph.examples().values()))
        return sample({name: outputs[name].numpy() for name in graph.outputs})

    def _load_unchecked(self, graph: GraphSpec) -> Runner:
        return self.runner(graph.module(half=True), graph.examples().values())

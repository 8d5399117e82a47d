"""The `cuda` backend: torch in half precision, under a CUDA graph."""

import numpy as np
import torch

from psd_perception.network.spec import Shape
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import Runner
from psd_perception.runtime.gpu import GraphRunner, describe_gpu
from psd_perception.runtime.graph import InferenceGraph


class CudaBackend(Backend):
    name, takes_batches = "cuda", True

    @staticmethod
    def probe() -> str:
        return f"torch {torch.__version__}, FP16, on {describe_gpu()}"

    def _prepare(self, shape: Shape) -> Runner:
        graph = InferenceGraph(self.checkpoint, shape, half=True, features=self.features).cuda()
        return GraphRunner(np.zeros((self.batch, *shape, 3), np.uint8), graph)

"""The `compiled` backend: `cuda`, with its kernels fused by torch.compile. It is faster, and much slower to start."""

import importlib.metadata
from collections.abc import Iterable

import numpy as np
import torch

from psd_perception.errors import PsdError
from psd_perception.runtime.backends.cuda import CudaBackend
from psd_perception.runtime.backends.gpu import GraphRunner
from psd_perception.runtime.batching import Runner


class CompiledBackend(CudaBackend):
    name = "compiled"

    @staticmethod
    def probe() -> str:
        described = CudaBackend.probe()
        try:
            return f"{described}, with Triton {importlib.metadata.version('triton')}"
        except importlib.metadata.PackageNotFoundError as error:
            raise PsdError("torch.compile needs Triton; pip install triton") from error

    @staticmethod
    def runner(module: torch.nn.Module, examples: Iterable[np.ndarray]) -> Runner:
        return GraphRunner(examples, torch.compile(module.cuda(), dynamic=False))

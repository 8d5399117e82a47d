"""Buffers, stream and CUDA graph, for both GPU backends."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from psd_perception.errors import PsdError
from psd_perception.runtime.batching import OutputArrays

WARM_UP_RUNS = 3


def describe_gpu() -> str:
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            raise PsdError(f"torch {torch.__version__} is a CPU build; install one with CUDA (JetPack's, on a Jetson)")
        raise PsdError(f"torch {torch.__version__} sees no GPU; check the driver and CUDA_VISIBLE_DEVICES")
    major, minor = torch.cuda.get_device_capability()
    return f"{torch.cuda.get_device_name()} (sm_{major}{minor})"


class GraphRunner:
    """Records `compute` as a CUDA graph once, and replays it for each batch between pinned buffers.

    `compute` must only queue work on the current stream, and must not wait for it.
    """

    def __init__(self, examples: Iterable[np.ndarray], compute: Callable[..., dict[str, Tensor]]) -> None:
        self._compute = compute  # the graph points into memory that this owns
        self._stream = torch.cuda.Stream()
        self._host_inputs = [torch.from_numpy(example).pin_memory() for example in examples]
        self._inputs = [values.cuda() for values in self._host_inputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        # Libraries allocate and choose their kernels in the first runs, which a capture forbids.
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_RUNS):
                compute(*self._inputs)
        self._stream.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._outputs = compute(*self._inputs)
        self._host_outputs = {name: output.cpu().pin_memory() for name, output in self._outputs.items()}

    def __call__(self, *inputs: np.ndarray) -> OutputArrays:
        with torch.cuda.stream(self._stream):
            for values, on_host, on_device in zip(inputs, self._host_inputs, self._inputs, strict=True):
                np.copyto(on_host.numpy(), values)
                on_device.copy_(on_host, non_blocking=True)
            self._graph.replay()
            for name, output in self._outputs.items():
                self._host_outputs[name].copy_(output, non_blocking=True)
        self._stream.synchronize()
        # Copies, because the next batch overwrites the buffers while this one is being published.
        return {name: output.numpy().copy() for name, output in self._host_outputs.items()}

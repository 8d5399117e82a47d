"""A graph as torch traced it, and the form in which a model file carries these."""

import lzma
from dataclasses import dataclass

import numpy as np
import safetensors
import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.runtime.batching import OutputArrays

MOST_UNPACKED_BYTES = 256 << 20
ONNX = "onnx"


@dataclass(frozen=True)
class Trace:
    """What is needed, beside the weights, to build an engine and to check it without torch."""

    onnx: bytes
    """Each weight is an input, under its name in the model file. FP64 stands for the engine's own floats."""
    reference: OutputArrays
    """Samples of what torch makes of the graph's examples, in FP32 on the processor."""


def pack_traces(traces: dict[str, Trace]) -> bytes:
    """Together, since those of one network differ in little but their sizes."""
    tensors = {f"{part}/{ONNX}": np.frombuffer(trace.onnx, np.uint8) for part, trace in traces.items()}
    tensors |= {f"{part}/{name}": each for part, trace in traces.items() for name, each in trace.reference.items()}
    return lzma.compress(safetensors.numpy.save(tensors))


def unpack_traces(packed: bytes) -> dict[str, Trace]:
    parts: dict[str, OutputArrays] = {}
    try:
        content = lzma.LZMADecompressor(memlimit=MOST_UNPACKED_BYTES).decompress(packed, MOST_UNPACKED_BYTES)
        for path, values in safetensors.numpy.load(content).items():
            part, _, name = path.partition("/")
            parts.setdefault(part, {})[name] = values
        return {part: Trace(tensors.pop(ONNX).tobytes(), tensors) for part, tensors in parts.items()}
    except (lzma.LZMAError, safetensors.SafetensorError, KeyError) as error:
        raise PsdError(f"its graphs are damaged, or over {MOST_UNPACKED_BYTES >> 20} MB: {error}") from error

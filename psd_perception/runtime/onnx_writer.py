"""Writes the inference graph as ONNX. `export_onnx` runs this file as a program of its own."""

import gc
import json
import sys
from pathlib import Path

import torch

from psd_perception.errors import PsdError
from psd_perception.network.spec import Shape
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import InferenceGraph
from psd_perception.runtime.int8 import quantise

OPSET = 18  # the exporter's own, and within what TensorRT 10.3 reads


def write_graph(
    graph: torch.nn.Module, batch: int, shape: Shape, outputs: list[str], path: Path, simplify: bool
) -> None:
    """Exports a module that takes batch x height x width x 3 bytes."""
    # Tracing makes millions of objects, and searching them for cycles only costs time.
    gc.disable()
    try:
        torch.onnx.export(
            graph,
            (torch.zeros(batch, *shape, 3, dtype=torch.uint8),),
            path,
            input_names=["image"],
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            optimize=simplify,
            external_data=False,
            verbose=False,
        )
    finally:
        gc.enable()


def main(
    model: str, out: str, shape: Shape, half: bool, int8: bool, features: bool, batch: int, simplify: bool
) -> None:
    checkpoint = Checkpoint.open(Path(model)).in_int8(int8)
    graph = InferenceGraph(checkpoint, shape, half, features)
    quantise(graph.network, checkpoint.input_peaks())
    write_graph(graph, batch, shape, graph.output_names, Path(out), simplify)


if __name__ == "__main__":
    try:
        main(**json.loads(sys.argv[1]))
    except PsdError as error:
        sys.exit(str(error))

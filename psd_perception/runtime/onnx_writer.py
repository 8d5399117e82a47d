"""Writes a graph as ONNX. `export_onnx` runs this file as a program of its own."""

import gc
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from psd_perception.errors import PsdError
from psd_perception.runtime.graph_spec import GraphSpec

OPSET = 18  # the exporter's own, and within what TensorRT 10.3 reads


def write_graph(
    graph: torch.nn.Module, examples: dict[str, np.ndarray], outputs: list[str], path: Path, simplify: bool
) -> None:
    # Tracing makes millions of objects, and searching them for cycles only costs time.
    gc.disable()
    try:
        torch.onnx.export(
            graph,
            tuple(map(torch.from_numpy, examples.values())),
            path,
            input_names=list(examples),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            optimize=simplify,
            external_data=False,
            verbose=False,
        )
    finally:
        gc.enable()


def main(graph: dict[str, Any], out: str, half: bool, simplify: bool) -> None:
    described = GraphSpec(**graph)
    write_graph(described.module(half), described.examples(), described.outputs, Path(out), simplify)


if __name__ == "__main__":
    try:
        main(**json.loads(sys.argv[1]))
    except PsdError as error:
        sys.exit(str(error))

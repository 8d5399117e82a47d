"""Writes a graph as ONNX, and its reference outputs. export.py runs this file as a program of its own."""

import gc
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from psd_perception.errors import PsdError
from psd_perception.runtime.graph_spec import GraphSpec

# Torch's tracing exporter is five times as fast as its successor, and is the only one that works in JetPack 6's torch.
# It is deprecated, so it is used only up to the last release that is known to have it.
LAST_TORCH_THAT_TRACES = (2, 13)
TRACED_OPSET, DYNAMO_OPSET = 17, 18  # both within what TensorRT 10.3 reads


class _PlainSizes(torch.overrides.TorchFunctionMode):
    """The tracer makes each size a tensor, in case shapes vary. Ours are fixed, and the networks need numbers."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Size):
            return torch.Size([int(size) for size in result])
        return int(result) if function is Tensor.size else result


class _FixedShapes(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _PlainSizes():
            return tuple(self.module(*inputs).values())


def _int8_operator(name: str) -> Callable[..., Any]:
    """Translates one of the two operators in int8.py, whose zero point is always 0."""

    @torch.onnx.symbolic_helper.parse_args("v", "f", "none", "none", "none", "none", "none")
    def translate(graph: Any, values: Any, step: float, *_: object) -> Any:
        constants = torch.tensor(step), torch.tensor(0, dtype=torch.int8)
        return graph.op(name, values, *(graph.op("Constant", value_t=constant) for constant in constants))

    return translate


def _matrix_transpose(graph: Any, matrices: Any) -> Any:
    *batch, rows, columns = range(matrices.type().dim())
    return graph.op("Transpose", matrices, perm_i=[*batch, columns, rows])


@torch.onnx.symbolic_helper.parse_args("v", "v", "v", "f")
def _add_product(graph: Any, total: Any, first: Any, second: Any, factor: float = 1) -> Any:
    """Torch's own translation makes the factor an FP32 tensor, which turns all that follows in FP16 into FP32."""
    product = graph.op("Mul", first, second)
    if factor != 1:
        product = graph.op("Mul", product, graph.op("Constant", value_t=torch.tensor(factor)))
    return graph.op("Add", total, product)


def _register_operators() -> None:
    translations: dict[str, Callable[..., Any]] = {
        "quantized_decomposed::quantize_per_tensor": _int8_operator("QuantizeLinear"),
        "quantized_decomposed::dequantize_per_tensor": _int8_operator("DequantizeLinear"),
        "aten::addcmul": _add_product,
        "aten::mT": _matrix_transpose,
    }
    for operator, translate in translations.items():
        torch.onnx.register_custom_op_symbolic(operator, translate, TRACED_OPSET)  # type: ignore[attr-defined]


def write_graph(module: nn.Module, examples: dict[str, np.ndarray], outputs: list[str], path: Path) -> None:
    """The module returns a dictionary of those outputs, in that order."""
    options: dict[str, Any] = {"input_names": list(examples), "output_names": outputs, "verbose": False}
    if tuple(map(int, torch.__version__.split(".")[:2])) <= LAST_TORCH_THAT_TRACES:
        _register_operators()
        module = _FixedShapes(module).eval()
        options |= {"dynamo": False, "opset_version": TRACED_OPSET}
    else:
        options |= {"dynamo": True, "opset_version": DYNAMO_OPSET, "external_data": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the fixed shapes, and of torch's own deprecated code
        torch.onnx.export(module, tuple(map(torch.from_numpy, examples.values())), str(path), **options)


def main(description: dict[str, Any], half: bool, onnx: str = "", reference: str = "") -> None:
    graph = GraphSpec(**description)
    if reference:
        outputs = graph.in_full_precision().module(half=False)(*map(torch.from_numpy, graph.examples().values()))
        safetensors.numpy.save_file({name: values.contiguous().numpy() for name, values in outputs.items()}, reference)
    if onnx:
        write_graph(graph.module(half), graph.examples(), graph.outputs, Path(onnx))


if __name__ == "__main__":
    gc.disable()  # tracing makes millions of objects, and searching them for cycles only costs time
    try:
        main(**json.loads(sys.argv[1]))
    except PsdError as error:
        sys.exit(str(error))

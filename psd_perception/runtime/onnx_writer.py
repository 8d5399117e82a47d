"""Traces a torch module to ONNX, without its weights. export.py also runs this file as a program of its own."""

import copy
import gc
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from psd_perception.errors import PsdError
from psd_perception.runtime.agreement import sample
from psd_perception.runtime.graph_spec import GraphSpec
from psd_perception.runtime.traces import Trace, pack_traces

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


class _WeightsAsInputs(nn.Module):
    """Takes the module's tensors of those names after its own inputs, so that no exporter can copy or fold them."""

    def __init__(self, module: nn.Module, names: Iterable[str], tracing: bool) -> None:
        super().__init__()
        self.compute, self.tracing = module.forward, tracing  # as a submodule, its tensors would be exported
        self.places = [(module.get_submodule(path), leaf) for path, _, leaf in (name.rpartition(".") for name in names)]
        self.weights = tuple(getattr(*place).detach() for place in self.places)
        for place in self.places:
            delattr(*place)

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        count = len(values) - len(self.places)
        for place, weight in zip(self.places, values[count:], strict=True):
            setattr(*place, weight)
        with _PlainSizes() if self.tracing else torch.no_grad():
            return tuple(self.compute(*values[:count]).values())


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
    translations: dict[str, Callable[..., Any]] = {"aten::addcmul": _add_product, "aten::mT": _matrix_transpose}
    for operator, translate in translations.items():
        torch.onnx.register_custom_op_symbolic(operator, translate, TRACED_OPSET)  # type: ignore[attr-defined]


def _with_constant_nodes(model: onnx.ModelProto) -> bytes:
    """In the place of initializers, and without the notes on where each node came from, which name files."""
    graph, make_node = model.graph, onnx.helper.make_node
    nodes = [make_node("Constant", [], [each.name], value=each) for each in graph.initializer]
    for node in graph.node:
        nodes.append(make_node(node.op_type, node.input, node.output, domain=node.domain or None))
        nodes[-1].attribute.extend(node.attribute)
    plain = onnx.helper.make_graph(nodes, "psd", graph.input, graph.output)
    return onnx.helper.make_model_gen_version(plain, opset_imports=model.opset_import).SerializeToString()


def write_graph(
    module: nn.Module, examples: dict[str, np.ndarray], outputs: list[str], names: dict[str, str], precise: bool = False
) -> bytes:
    """The ONNX of a `Trace`. The module, in FP32, returns a dictionary of those outputs, in that order.

    `names` has the input's name for each of the module's tensors that is a weight. Unless the graph is `precise`, it
    is traced in FP64, which sets apart what the module itself casts to FP32. So one trace serves for FP16 and FP32.
    """
    tracing = tuple(map(int, torch.__version__.split(".")[:2])) <= LAST_TORCH_THAT_TRACES
    module = copy.deepcopy(module).to(torch.float32 if precise else torch.float64)
    function = _WeightsAsInputs(module, names, tracing).eval()
    options: dict[str, Any] = {"input_names": [*examples, *names.values()], "output_names": outputs, "verbose": False}
    if tracing:
        _register_operators()
        options |= {"dynamo": False, "opset_version": TRACED_OPSET}
    else:
        options |= {"dynamo": True, "opset_version": DYNAMO_OPSET, "external_data": False}
    with warnings.catch_warnings(), tempfile.NamedTemporaryFile() as file:
        warnings.simplefilter("ignore")  # of the fixed shapes, and of torch's own deprecated code
        torch.onnx.export(
            function, (*map(torch.from_numpy, examples.values()), *function.weights), file.name, **options
        )
        return _with_constant_nodes(onnx.ModelProto.FromString(Path(file.name).read_bytes()))


def trace(graph: GraphSpec) -> Trace:
    """With every output that the network has, whichever the graph asks for."""
    module, examples = graph.module(half=False, traceable=True), graph.examples()
    outputs = {name: each.numpy() for name, each in module(*map(torch.from_numpy, examples.values())).items()}
    return Trace(write_graph(module, examples, list(outputs), module.stored_names(), graph.precise), sample(outputs))


if __name__ == "__main__":
    gc.disable()  # tracing makes millions of objects, and searching them for cycles only costs time
    described = GraphSpec(**json.loads(sys.argv[1]))
    try:
        Path(sys.argv[2]).write_bytes(pack_traces({described.part: trace(described)}))
    except PsdError as error:
        sys.exit(str(error))

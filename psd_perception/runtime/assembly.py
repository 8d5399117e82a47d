"""Joins a traced graph and its weights into an ONNX model that a backend can compile. It needs no torch."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from psd_perception.errors import PsdError
from psd_perception.runtime import int8
from psd_perception.runtime.weights_file import Tensors

TYPE_ATTRIBUTES = ("to", "dtype")
PLAIN_ATTRIBUTES = {getattr(AttributeProto, kind) for kind in ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "TENSOR")}


def _plain_copy(node: NodeProto, floats: int) -> NodeProto:
    """With those floats in the place of FP64. It is made anew, so that nothing but these fields gets through."""
    if node.domain or not onnx.defs.has(node.op_type):
        raise PsdError(f"its graph has the operator {node.domain}:{node.op_type}, which is not standard ONNX")
    copy = helper.make_node(node.op_type, node.input, node.output, node.name)
    for attribute in node.attribute:
        if attribute.type not in PLAIN_ATTRIBUTES:
            raise PsdError(f"its graph has a {node.op_type} whose '{attribute.name}' is not plain data")
        value = helper.get_attribute_value(attribute)
        if attribute.type == AttributeProto.TENSOR:
            if value.data_location != TensorProto.DEFAULT or value.external_data:
                raise PsdError("its graph refers to another file")
            value = numpy_helper.from_array(_as_type(numpy_helper.to_array(value), _own_type(value.data_type, floats)))
        elif attribute.name in TYPE_ATTRIBUTES:
            value = _own_type(value, floats)
        copy.attribute.append(helper.make_attribute(attribute.name, value, attr_type=attribute.type))
    return copy


def _own_type(traced: int, floats: int) -> int:
    return floats if traced == TensorProto.DOUBLE else traced


def _as_type(values: np.ndarray, kind: int) -> np.ndarray:
    return values.astype(helper.tensor_dtype_to_np_dtype(kind), copy=False)


def _shape_of(declared: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(side.dim_value for side in declared.type.tensor_type.shape.dim)


def _needed(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> tuple[list[NodeProto], set[str]]:
    """The nodes that lead to those outputs, and all that they read."""
    kept, read = [], set(outputs)
    for node in reversed(nodes):
        if read.intersection(node.output):
            kept.append(node)
            read.update(node.input)
    return kept[::-1], read


def _checked_model(traced: bytes, outputs: Sequence[str], floats: int) -> onnx.ModelProto:
    """A model file is untrusted. What leaves here can only compute, on its inputs and its own constants."""

    def declare(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        kind = _own_type(value.type.tensor_type.elem_type, floats)
        return helper.make_tensor_value_info(value.name, kind, _shape_of(value))

    try:
        source = onnx.ModelProto.FromString(traced)
        nodes, _ = _needed([_plain_copy(node, floats) for node in source.graph.node], outputs)
        declared = {value.name: declare(value) for value in source.graph.output}
        graph = helper.make_graph(nodes, "psd", list(map(declare, source.graph.input)), [declared[n] for n in outputs])
        standard = [helper.make_opsetid("", opset.version) for opset in source.opset_import if not opset.domain]
        model = helper.make_model_gen_version(graph, opset_imports=standard)
        # This also refuses attributes that the standard lacks, such as those that make TensorRT look for a plugin.
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError, KeyError, TypeError, ValueError) as error:
        raise PsdError(f"its graph is not valid: {error}") from error
    return model


def assemble(
    traced: bytes,
    weights: Mapping[str, np.ndarray],
    inputs: Mapping[str, tuple[int, ...]],
    outputs: Sequence[str],
    peaks: Tensors,
    half: bool = False,
    as_convolutions: bool = False,
) -> bytes:
    """`inputs` has the shapes of those that are not weights. The layers that have `peaks` are to run in INT8."""
    floats = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    model = _checked_model(traced, outputs, floats)
    declared = {value.name: value for value in model.graph.input}
    given = {name: values.shape for name, values in weights.items()} | dict(inputs)
    for name in sorted(declared.keys() | inputs):
        if name not in declared or _shape_of(declared[name]) != given.get(name):
            raise PsdError(f"its graph does not fit its recipe and weights, in '{name}'")
    nodes, constants = int8.quantise(model.graph.node, weights, peaks, floats, as_convolutions)
    nodes, read = _needed(nodes, outputs)
    for name in sorted(read & declared.keys() - inputs.keys()):
        constants[name] = _as_type(weights[name], declared[name].type.tensor_type.elem_type)
    graph = helper.make_graph(nodes, model.graph.name, [declared[name] for name in inputs], model.graph.output)
    model.graph.CopyFrom(graph)
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model.SerializeToString()

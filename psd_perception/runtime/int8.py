"""INT8 arithmetic for the layers that take most of a network's time on a processor.

A calibrated model file holds the largest value that each of their input channels took. An exported graph then has
ONNX's quantise and dequantise operators round these layers, which both OpenVINO and TensorRT turn into INT8.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, helper

from psd_perception.errors import PsdError
from psd_perception.runtime.weights_file import Tensors

LIMIT = 127
# How much of the spread between input channels is moved into the weights (SmoothQuant; Xiao et al., 2023).
SMOOTHING = 0.6
ZERO, ONE = np.array(0, np.int8), np.array(1, np.float32)


@dataclass(frozen=True)
class _Rounded:
    """A layer's weight, which is outputs x inputs x any further axes."""

    smoothing: np.ndarray  # a factor for each input channel
    input_step: np.ndarray
    codes: np.ndarray
    steps: np.ndarray  # one for each output channel

    @classmethod
    def of(cls, weight: np.ndarray, peaks: np.ndarray) -> "_Rounded":
        kernels = weight.reshape(*weight.shape[:2], -1)
        peaks, weight_peaks = peaks.clip(min=1e-3), np.abs(kernels).max((0, 2)).clip(min=1e-4)
        spread = (peaks**SMOOTHING / weight_peaks ** (1 - SMOOTHING)).astype(np.float32)
        kernels = kernels * spread[:, None]
        # A processor without VNNI adds the products of two neighbouring inputs, each up to 255, in 16 bits. So that
        # this cannot saturate, the sum of their weights stays within the limit too, which costs a fraction of a bit.
        pairs = np.abs(kernels[:, :-1:2] + kernels[:, 1::2]).max((1, 2), initial=1e-8)
        steps = np.maximum(np.abs(kernels).max((1, 2)), pairs) / np.float32(LIMIT)
        codes = np.rint(kernels / steps[:, None, None]).astype(np.int8).reshape(weight.shape)
        return cls(1 / spread, np.array((peaks / spread).max() / LIMIT, np.float32), codes, steps)


class _Rewriter:
    def __init__(self, floats: int, as_convolutions: bool) -> None:
        self.floats, self.as_convolutions = floats, as_convolutions
        self.nodes: list[NodeProto] = []
        self.constants: Tensors = {}

    def replace(self, node: NodeProto, layer: _Rounded) -> None:
        """`node` is a convolution, or a product with the transposed weight."""
        x = self._add("Cast", node.input[0], to=TensorProto.FLOAT)
        result = self._convolve(x, layer, node) if node.op_type == "Conv" else self._multiply(x, layer)
        result = self._add("Cast", result, to=self.floats)
        for bias in node.input[2:]:
            result = self._add("Add", result, self._add("Reshape", bias, np.array([-1, 1, 1])))
        self.nodes[-1].output[0] = node.output[0]

    def _convolve(self, x: str, layer: _Rounded, node: NodeProto) -> str:
        x = self._add("Mul", x, layer.smoothing[:, None, None])
        product = self._add("Conv", *self._operands(x, layer, layer.codes))
        self.nodes[-1].attribute.extend(node.attribute)
        return self._add("Mul", product, layer.steps[:, None, None])

    def _multiply(self, x: str, layer: _Rounded) -> str:
        smoothed = self._add("Mul", x, layer.smoothing)
        if not self.as_convolutions:
            return self._add("Mul", self._add("MatMul", *self._operands(smoothed, layer, layer.codes.T)), layer.steps)
        row = self._add("Reshape", smoothed, np.array([1, 1, -1, len(layer.smoothing)]))
        image = self._add("Transpose", row, perm=[0, 3, 1, 2])  # free, as OpenVINO keeps the channels last
        product = self._add("Conv", *self._operands(image, layer, layer.codes[..., None, None]))
        row = self._add("Transpose", self._add("Mul", product, layer.steps[:, None, None]), perm=[0, 2, 3, 1])
        return self._add("Reshape", row, self._add("Concat", self._add("Shape", x, end=-1), np.array([-1]), axis=0))

    def _operands(self, x: str, layer: _Rounded, codes: np.ndarray) -> tuple[str, str]:
        x = self._add(
            "DequantizeLinear", self._add("QuantizeLinear", x, layer.input_step, ZERO), layer.input_step, ZERO
        )
        return x, self._add("DequantizeLinear", codes, ONE, ZERO)

    def _add(self, operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        output, names = f"int8/{len(self.nodes)}", []
        for index, each in enumerate(inputs):
            names.append(each if isinstance(each, str) else f"{output}/{index}")
            if not isinstance(each, str):
                self.constants[names[-1]] = each
        self.nodes.append(helper.make_node(operator, names, [output]))
        self.nodes[-1].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        return output


def quantise(
    nodes: Sequence[NodeProto], weights: Mapping[str, np.ndarray], peaks: Tensors, floats: int, as_convolutions: bool
) -> tuple[list[NodeProto], Tensors]:
    """The nodes with those layers in INT8, and the constants that they need. `floats` is the type of the rest.

    `as_convolutions` writes linear layers as 1x1 convolutions, for a library whose INT8 products are slower.
    """
    transposed = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Transpose"}
    rewriter = _Rewriter(floats, as_convolutions)
    for node in nodes:
        name = transposed.get(node.input[1], node.input[1]) if node.op_type in ("MatMul", "Conv") else ""
        if name not in weights or (layer := name.removesuffix(".weight")) not in peaks:
            rewriter.nodes.append(node)
        elif peaks[layer].ndim != 1 or peaks[layer].shape != weights[name].shape[1:2]:
            raise PsdError(f"its INT8 calibration does not fit the layer {layer}")
        else:
            rewriter.replace(node, _Rounded.of(weights[name], peaks[layer]))
    return rewriter.nodes, rewriter.constants

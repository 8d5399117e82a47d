"""INT8 arithmetic for the encoder's linear layers, which are half of a transformer's time on a processor.

A calibrated model file holds the largest value that each of their input channels took. An exported graph then has
ONNX's quantise and dequantise operators round these layers, which both OpenVINO and TensorRT turn into INT8.
"""

from collections.abc import Iterable

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # registers the operators that the exporter knows
from torch import Tensor, nn

LIMIT = 127
# How much of the spread between input channels is moved into the weights (SmoothQuant; Xiao et al., 2023).
SMOOTHING = 0.6


def calibrate(network: nn.Module, images: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """For each of the linear layers, its input channels' peaks over these inputs of the network."""
    names = {layer: name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    peaks = {name: np.zeros(layer.in_features, np.float32) for layer, name in names.items()}

    def watch(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        peaks[names[layer]] = np.maximum(peaks[names[layer]], inputs[0].abs().flatten(0, -2).amax(0).float().numpy())

    hooks = [layer.register_forward_pre_hook(watch) for layer in names]
    for image in images:
        network(torch.from_numpy(image[None]))
    for hook in hooks:
        hook.remove()
    return peaks


class Int8Linear(nn.Module):
    smoothing: Tensor
    codes: Tensor
    steps: Tensor

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        weight, peaks = layer.weight.float(), peaks.clamp(min=1e-3)
        spread = peaks**SMOOTHING / weight.abs().amax(0).clamp(min=1e-4) ** (1 - SMOOTHING)
        weight = (weight * spread).T
        steps = weight.abs().amax(0).clamp(min=1e-8) / LIMIT
        self.input_step, self.bias = float((peaks / spread).max()) / LIMIT, layer.bias
        self.register_buffer("smoothing", 1 / spread)
        self.register_buffer("codes", (weight / steps).round().to(torch.int8).contiguous())
        self.register_buffer("steps", steps)

    def forward(self, x: Tensor) -> Tensor:
        operators, limits = torch.ops.quantized_decomposed, (0, -LIMIT - 1, LIMIT, torch.int8)
        codes = operators.quantize_per_tensor(x.float() * self.smoothing, self.input_step, *limits)
        inputs = operators.dequantize_per_tensor(codes, self.input_step, *limits)
        product = (inputs @ operators.dequantize_per_tensor(self.codes, 1.0, *limits) * self.steps).to(x.dtype)
        return product if self.bias is None else product + self.bias


def quantise(network: nn.Module, peaks: dict[str, np.ndarray]) -> None:
    for name, values in peaks.items():
        parent, _, child = name.rpartition(".")
        holder = network.get_submodule(parent)
        setattr(holder, child, Int8Linear(getattr(holder, child), torch.from_numpy(values)))

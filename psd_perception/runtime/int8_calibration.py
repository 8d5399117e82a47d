"""Chooses the layers that are to run in INT8, and measures the range of their inputs."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

FEWEST_CHANNELS = 16


def _gains_from_int8(layer: nn.Module) -> bool:
    """The other convolutions are cheap, or read the image or give the outputs, where rounding would show."""
    if isinstance(layer, nn.Conv2d):
        return layer.kernel_size == (3, 3) and layer.groups == 1 and min(layer.weight.shape[:2]) >= FEWEST_CHANNELS
    return isinstance(layer, nn.Linear)


def calibrate(network: nn.Module, images: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """For each such layer, its input channels' peaks over these inputs of the network."""
    names = {layer: name for name, layer in network.named_modules() if _gains_from_int8(layer)}
    peaks: dict[str, np.ndarray] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
        peaks[names[layer]] = np.maximum(
            peaks.get(names[layer], 0), values.abs().flatten(0, -2).amax(0).float().numpy()
        )

    hooks = [layer.register_forward_pre_hook(watch) for layer in names]
    for image in images:
        network(torch.from_numpy(image[None]))
    for hook in hooks:
        hook.remove()
    return peaks

"""The two window operations of diffusion, on images flattened to pixels x channels.

Flattened, a neighbour lies a fixed number of rows away, so every shifted image is a view and not a
copy. A view wraps round at an image's edge; the caller gives those neighbours no weight.
The backward passes are written out because autograd would allocate a gradient for each view.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def window_offsets(window: int, width: int) -> list[int]:
    """The distance in flattened pixels to each position of the window, in reading order."""
    steps = range(-(window // 2), window // 2 + 1)
    return [down * width + across for down in steps for across in steps]


def shifted(x: Tensor, offsets: list[int]) -> list[Tensor]:
    """For each offset, a view whose row i is row i + offset of a zero-padded copy of x."""
    reach = max(map(abs, offsets)) + 1
    padded = F.pad(x, (0, 0, reach, reach))
    # OpenVINO copies for a slice, but not for a split.
    return [padded.split([reach + offset, len(x), reach - offset])[1] for offset in offsets]


def _weighted_sum(weights: Tensor, x: Tensor, offsets: list[int]) -> Tensor:
    (weight, neighbour), *others = zip(weights.split(1), shifted(x, offsets), strict=True)
    total: Tensor = neighbour * weight.view(-1, 1)
    for weight, neighbour in others:
        total.addcmul_(neighbour, weight.view(-1, 1))
    return total


def _mean_squares(x: Tensor, offsets: list[int]) -> Tensor:
    return torch.stack([(x - other).square().mean(1) for other in shifted(x, offsets)])


class _Diffuse(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, x: Tensor, offsets: list[int]) -> Tensor:
        context.save_for_backward(weights, x)
        context.offsets = offsets
        return _weighted_sum(weights, x, offsets)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, x = context.saved_tensors
        for_x, scratch = shifted(torch.zeros_like(x), context.offsets), torch.empty_like(x)
        for weight, view in zip(weights, for_x, strict=True):
            view.addcmul_(gradient, weight[:, None])
        for_weights = [torch.mul(gradient, other, out=scratch).sum(1) for other in shifted(x, context.offsets)]
        return torch.stack(for_weights), for_x[context.offsets.index(0)], None


class _SquaredDistances(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, offsets: list[int]) -> Tensor:
        context.save_for_backward(x)
        context.offsets = offsets
        return _mean_squares(x, offsets)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (x,) = context.saved_tensors
        differences = (x - other for other in shifted(x, context.offsets))
        centre, *others = shifted(torch.zeros_like(x), [0, *context.offsets])
        weights = gradient[..., None] * (2 / centre.shape[1])
        for weight, difference, other in zip(weights, differences, others, strict=True):
            centre.addcmul_(difference, weight)
            other.addcmul_(difference, weight, value=-1)
        return centre, None


def diffuse(weights: Tensor, x: Tensor, offsets: list[int]) -> Tensor:
    """A·X, where `weights` is offsets x pixels: every pixel becomes the weighted sum of its window."""
    return (_Diffuse.apply if weights.requires_grad or x.requires_grad else _weighted_sum)(weights, x, offsets)


def squared_distances(x: Tensor, offsets: list[int]) -> Tensor:
    """Offsets x pixels: the mean over channels of (x_i - x_j)², with j = i + offset."""
    return (_SquaredDistances.apply if x.requires_grad else _mean_squares)(x, offsets)

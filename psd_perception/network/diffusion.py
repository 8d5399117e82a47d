"""The pattern-structure diffusion layer (Zhou et al., CVPR 2020), in a fast form.

The layer takes and returns tasks x batch x height x width x channels. Inside it, features are
pixels x channels and an affinity is window positions x pixels, with the pixels of all tasks in one run.
"""

from math import comb

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.spec import DiffusionSpec
from psd_perception.network.stencil import diffuse, shifted, squared_distances, window_offsets

INITIAL_ACROSS_BETA = 0.25


def series_order(spec: DiffusionSpec) -> int:
    """The highest power of A to keep from the binomial expansion of (I + βA)^steps.

    The rows of A sum to 1, so no power of it enlarges a feature, and the terms that are left out
    are bounded by their coefficients' share of (1 + β)^steps.
    """
    terms = [comb(spec.steps, k) * spec.beta**k for k in range(spec.steps + 1)]
    return next(k for k in range(1, spec.steps + 1) if sum(terms[k + 1 :]) <= spec.tolerance * sum(terms))


def normalise(weights: Tensor) -> Tensor:
    # The centre's weight is never zero, so neither is the sum.
    return weights / weights.sum(0, keepdim=True)


def affinity(x: Tensor, spec: DiffusionSpec) -> Tensor:
    """The weights exp(-|x_i - x_j|² / σ²) of each pixel's window, normalised within the image."""
    height, width, channels = x.shape[-3:]
    # a_ij = a_ji, so only the half of the window before the centre is measured.
    radius, half = spec.window // 2, spec.window**2 // 2
    offsets = window_offsets(spec.window, width)[:half]
    image = F.pad(x.new_ones(height, width), (radius,) * 4)
    corners = (divmod(position, spec.window) for position in range(half))
    inside = torch.stack([image[top : top + height, left : left + width] for top, left in corners])
    weights = torch.exp(squared_distances(x.reshape(-1, channels), offsets) / -spec.sigma_squared)
    before = (weights.view(half, -1, height * width) * inside.view(half, 1, -1)).view(half, -1)
    after = [
        shifted(row.view(-1, 1), [-offset])[0].view(1, -1) for row, offset in zip(before.split(1), offsets, strict=True)
    ]
    return normalise(torch.cat([before, torch.ones_like(after[0]), *reversed(after)])).to(x.dtype)


def mix(features: list[Tensor], weights: Tensor, bias: Tensor) -> Tensor:
    """Concatenation, then each task's own 1x1 convolution and ReLU."""
    joined = torch.cat(features, 1).unflatten(0, (len(weights), -1))
    return F.relu(torch.baddbmm(bias[:, None], joined, weights.flatten(1, 2))).flatten(0, 1)


class PatternStructureDiffusion(nn.Module):
    """Diffuses each task's features along its own local structure, then along the others'."""

    binomials: Tensor

    def __init__(self, tasks: int, channels: int, spec: DiffusionSpec) -> None:
        super().__init__()
        self.spec = spec
        self.across_tasks = spec.across_tasks and tasks > 1
        identity = torch.eye(channels)
        if spec.within_task:
            # Θ_t is within_weights[:, t - 1] / steps: the states are nearly equal, and undivided
            # weights would learn `steps` times as fast as the rest of the network.
            self.within_weights = nn.Parameter(identity.repeat(tasks, spec.steps, 1, 1))
            self.within_bias = nn.Parameter(torch.zeros(tasks, channels))
            binomials = [
                [comb(t, k) * spec.beta**k / spec.steps for t in range(1, spec.steps + 1)]
                for k in range(series_order(spec) + 1)
            ]
            self.register_buffer("binomials", torch.tensor(binomials), persistent=False)
        if self.across_tasks:
            self.across_betas = nn.Parameter(torch.full((tasks, tasks - 1), INITIAL_ACROSS_BETA))
            self.across_weights = nn.Parameter(identity.repeat(tasks, 2, 1, 1) / 2)
            self.across_bias = nn.Parameter(torch.zeros(tasks, channels))

    def forward(self, x: Tensor) -> Tensor:
        if not (self.spec.within_task or self.across_tasks):
            return x
        structure, offsets = affinity(x, self.spec), window_offsets(self.spec.window, x.shape[-2])
        pixels = x.flatten(0, -2)
        if self.spec.within_task:
            pixels = self._within_task(pixels, structure, offsets)
        if self.across_tasks:
            pixels = self._across_tasks(pixels, structure, offsets)
        return pixels.view(x.shape)

    def _within_task(self, x: Tensor, structure: Tensor, offsets: list[int]) -> Tensor:
        # A commutes with a 1x1 convolution, so Σ_t Θ_t (I + βA)^t X = Σ_k Φ_k A^k X.
        powers = [x]
        for _ in range(1, len(self.binomials)):
            powers.append(diffuse(structure, powers[-1], offsets))
        phi = self.binomials @ self.within_weights.flatten(2)
        return mix(powers, phi.unflatten(2, self.within_weights.shape[2:]), self.within_bias)

    def _across_tasks(self, x: Tensor, structure: Tensor, offsets: list[int]) -> Tensor:
        # Summing the joint affinities first takes one pass over the features, not one a task.
        # Column i of across_betas belongs to the task i + 1 places further on, cyclically.
        own = structure.unflatten(1, (len(self.across_betas), -1))
        joint = [
            self.across_betas[:, i - 1, None] * normalise(own * torch.cat([own[:, i:], own[:, :i]], 1))
            for i in range(1, len(self.across_betas))
        ]
        borrowed = x + diffuse(sum(joint[1:], joint[0]).flatten(1).to(x.dtype), x, offsets)
        return mix([borrowed, x], self.across_weights, self.across_bias)

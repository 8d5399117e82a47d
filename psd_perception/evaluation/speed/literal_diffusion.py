"""The diffusion layer as its equations read, to time the fast form against."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.diffusion import PatternStructureDiffusion


class LiteralDiffusion(nn.Module):
    """Takes every step, on unfolded windows, with the weights of a fast layer."""

    def __init__(self, layer: PatternStructureDiffusion) -> None:
        super().__init__()
        self.layer, self.spec = layer, layer.spec

    def _windows(self, x: Tensor) -> Tensor:
        """Batch x channels x window positions x height x width."""
        unfolded = F.unfold(x, self.spec.window, padding=self.spec.window // 2)
        return unfolded.view(*x.shape[:2], -1, *x.shape[2:])

    def _affinity(self, x: Tensor) -> Tensor:
        distances = (self._windows(x) - x[:, :, None]).square().mean(1, keepdim=True)
        weights = torch.exp(-distances / self.spec.sigma_squared) * self._windows(torch.ones_like(x[:, :1]))
        return weights / weights.sum(2, keepdim=True)

    def _diffuse(self, affinity: Tensor, x: Tensor) -> Tensor:
        return (affinity * self._windows(x)).sum(2)

    def forward(self, stacked: Tensor) -> Tensor:
        def mix(features: list[Tensor], weights: Tensor, bias: Tensor) -> Tensor:
            return F.conv2d(torch.cat(features, 1), weights.flatten(0, 1).T[..., None, None], bias).relu()

        layer, spec, tasks = self.layer, self.spec, stacked.permute(0, 1, 4, 2, 3).unbind()
        affinities, results = [self._affinity(x) for x in tasks], []
        for task, (x, own) in enumerate(zip(tasks, affinities, strict=True)):
            if spec.within_task:
                states = [x]
                for _ in range(spec.steps):
                    states.append(states[-1] + spec.beta * self._diffuse(own, states[-1]))
                x = mix(states[1:], layer.within_weights[task] / spec.steps, layer.within_bias[task])
            if layer.across_tasks:
                borrowed = x
                for step, beta in enumerate(layer.across_betas[task], 1):
                    joint = own * affinities[(task + step) % len(tasks)]
                    borrowed = borrowed + beta * self._diffuse(joint / joint.sum(2, keepdim=True), x)
                x = mix([borrowed, x], layer.across_weights[task], layer.across_bias[task])
            results.append(x)
        return torch.stack(results).permute(0, 1, 3, 4, 2)

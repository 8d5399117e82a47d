"""Layers that the scene networks share."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from psd_perception.network.scene.spec import REGIONS

APPEARANCE_WIDTH = REGIONS * 24
# Where appearance is always there, it tells which frame this is, and its boxes are learned by heart.
WITHHELD_FROM_BOXES = 0.6
BIN_PRIOR = 4.0  # the logit that a bin loses for each bin width between it and the guess


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers)


def silent_head(inputs: int, outputs: int) -> nn.Linear:
    """Gives zero until it is trained."""
    head = nn.Linear(inputs, outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


def turned(points: Tensor, yaw: Tensor) -> Tensor:
    x, y, z = points.unbind(-1)
    return torch.stack([yaw.cos() * x - yaw.sin() * y, yaw.sin() * x + yaw.cos() * y, z], -1)


class Appearance(nn.Module):
    """From regions x channels of the encoder's features. In training it is withheld from a share of the examples."""

    def __init__(self, channels: int, withheld_share: float = 0.0) -> None:
        super().__init__()
        self.withheld_share = withheld_share
        self.narrow = nn.Sequential(nn.Dropout(0.3), nn.Linear(channels, APPEARANCE_WIDTH // REGIONS))

    def forward(self, features: Tensor) -> Tensor:
        code: Tensor = self.narrow(features).flatten(-2).tanh()
        return code * (torch.rand_like(code[..., :1]) >= self.withheld_share) if self.training else code


class Bins(NamedTuple):
    logits: Tensor
    values: Tensor  # what each bin's residual makes of it
    centres: Tensor
    width: float

    @property
    def value(self) -> Tensor:
        return self.values.gather(-1, self.logits.argmax(-1, keepdim=True))[..., 0]


class Binned(nn.Module):
    """A quantity as a bin and a residual. Untrained, it gives the guess that geometry has made."""

    centres: Tensor

    def __init__(self, inputs: int, low: float, high: float, count: int, usual_correction: float) -> None:
        super().__init__()
        self.head, self.width, self.unit = silent_head(inputs, 2 * count), (high - low) / count, usual_correction
        self.register_buffer("centres", low + (torch.arange(count) + 0.5) * self.width, persistent=False)

    def forward(self, x: Tensor, guess: Tensor, guess_in_each_bin: Tensor | None = None) -> Bins:
        logits, corrections = self.head(x).chunk(2, -1)
        logits = logits - BIN_PRIOR * (guess - self.centres).abs() / self.width
        values = (guess if guess_in_each_bin is None else guess_in_each_bin) + self.unit * corrections
        return Bins(logits, values, self.centres, self.width)

"""What the two architectures have in common."""

from abc import ABC, abstractmethod

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from psd_perception.network.encoders.encoder import Encoder
from psd_perception.network.spec import NetworkSpec, Task

Prediction = dict[Task, Tensor]
"""Batch x channels x height x width maps for the canonical camera.

depth: log depth, and the log of its expected absolute error. labels: logits. normals: any length.
"""

# Where training starts: surfaces 2.7 m away that face the camera.
TYPICAL_ROOM = {"depth": [1.0, -1.5], "normals": [0.0, 0.0, -1.0]}


class Network(nn.Module, ABC):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: NetworkSpec, encoder: Encoder) -> None:
        super().__init__()
        self.spec, self.encoder = spec, encoder
        for name, values in (("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD)):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)

    def forward(self, images: Tensor) -> list[Prediction]:
        return self.decode(self.encode(images))

    def encode(self, images: Tensor) -> list[Tensor]:
        """From batch x height x width x 3 RGB bytes to the encoder's features, coarse to fine."""
        normalised = (images.to(self.mean.dtype) - self.mean) / self.std
        pyramid: list[Tensor] = self.encoder(normalised.permute(0, 3, 1, 2))
        return pyramid

    @abstractmethod
    def decode(self, pyramid: list[Tensor]) -> list[Prediction]:
        """A prediction at each scale, coarse to fine."""

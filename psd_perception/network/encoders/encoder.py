"""What the decoders and the trainer need of an encoder."""

from abc import ABC, abstractmethod
from typing import Any

import timm
from torch import nn

from psd_perception.errors import PsdError
from psd_perception.network.spec import Shape


def create_backbone(name: str, pretrained: bool, **options: object) -> Any:
    # timm would fetch a name with a hub prefix, and a checkpoint must not be able to ask that.
    if ":" in name or not timm.is_model(name):
        raise PsdError(f"encoder '{name}' is not one of timm's models")
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)


class Encoder(nn.Module, ABC):
    """Maps a normalised batch x 3 x height x width image to features, coarse to fine."""

    channels: tuple[int, ...]

    @abstractmethod
    def layers(self) -> list[list[nn.Parameter]]:
        """The pretrained parameters, grouped from the input upwards."""

    def fix_input_shape(self, shape: Shape, keep_weights: bool = False) -> None:
        """Computes now what depends on the shape alone. What also depends on the weights is left, on request."""

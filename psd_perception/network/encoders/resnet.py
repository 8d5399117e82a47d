"""A ResNet, as the PSD paper uses it: features at strides 16, 8 and 4."""

import torch
from torch import Tensor, nn

from psd_perception.network.blocks import upsample
from psd_perception.network.encoders.encoder import Encoder, create_backbone
from psd_perception.network.spec import NetworkSpec


class ResNetEncoder(Encoder):
    def __init__(self, spec: NetworkSpec, pretrained: bool) -> None:
        super().__init__()
        self.resnet = create_backbone(spec.encoder, pretrained, features_only=True, out_indices=(1, 2, 3, 4))
        fine, middle, coarse, coarsest = self.resnet.feature_info.channels()
        self.channels = (coarsest + coarse, middle, fine)

    def layers(self) -> list[list[nn.Parameter]]:
        stem = [*self.resnet.conv1.parameters(), *self.resnet.bn1.parameters()]
        return [stem, *(list(self.resnet[f"layer{stage}"].parameters()) for stage in (1, 2, 3, 4))]

    def forward(self, image: Tensor) -> list[Tensor]:
        fine, middle, coarse, coarsest = self.resnet(image)
        # Every decoder would begin with this same step.
        return [torch.cat([upsample(coarsest), coarse], 1), middle, fine]

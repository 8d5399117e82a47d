"""Swin stages beside convolutions (Liu, Ding and Dou, 2024): features at strides 32, 16, 8, 4 and 2."""

import torch
import torch.nn.functional as F
from timm.models.swin_transformer import PatchMerging
from torch import Tensor, nn

from psd_perception.network.blocks import conv_norm
from psd_perception.network.encoders.encoder import Encoder, create_backbone
from psd_perception.network.spec import NetworkSpec, Shape


class ConvolutionBranch(nn.Module):
    """A residual bottleneck of constant width, and the 1x1 convolution that joins it to the Swin blocks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(
            conv_norm(width, width, 1), nn.ReLU(), conv_norm(width, width, 3), nn.ReLU(), conv_norm(width, width, 1)
        )
        self.join = nn.Conv2d(2 * width, width, 1, bias=False)
        # At first only the Swin blocks get through, so that the next stage sees what it was pretrained on.
        nn.init.dirac_(self.join.weight)

    def forward(self, x: Tensor, attended: Tensor) -> Tensor:
        return self.join(torch.cat([attended, F.relu(x + self.bottleneck(x))], 1))


class HybridEncoder(Encoder):
    def __init__(self, spec: NetworkSpec, pretrained: bool) -> None:
        super().__init__()
        swin = create_backbone(spec.encoder, pretrained, strict_img_size=False)
        widths = [swin.embed_dim << stage for stage in range(4)]
        self.stem = nn.Sequential(conv_norm(3, widths[0] // 2, 3, stride=2), nn.ReLU())
        self.first_merging = PatchMerging(widths[0] // 2)
        self.swin = swin.layers
        self.branches = nn.ModuleList(ConvolutionBranch(width) for width in widths if spec.convolution_branch)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths)
        self.channels = (*reversed(widths), widths[0] // 2)

    def layers(self) -> list[list[nn.Parameter]]:
        return [list(stage.parameters()) for stage in self.swin]

    def fix_input_shape(self, shape: Shape, keep_weights: bool = False) -> None:
        for index, stage in enumerate(self.swin):
            for block in stage.blocks:
                block.dynamic_mask = False
                block.set_input_size(tuple(side // (4 << index) for side in shape), block.window_size, True)

    def forward(self, image: Tensor) -> list[Tensor]:
        pyramid = [self.stem(image)]
        x = self.first_merging(pyramid[0].permute(0, 2, 3, 1))
        for index, stage in enumerate(self.swin):
            merged = stage.downsample(x)
            x = stage.blocks(merged)
            if self.branches:
                x = self.branches[index](merged.permute(0, 3, 1, 2), x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            pyramid.append(self.norms[index](x).permute(0, 3, 1, 2))
        return pyramid[::-1]

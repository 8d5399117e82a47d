"""Spatial attention fusion and correction (Liu, Ding and Dou, 2024), which either architecture can use."""

import torch
from torch import Tensor, nn


def subpixel_upsampling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, 4 * outputs, 3, padding=1),
        nn.ReLU(),
        nn.PixelShuffle(2),
        nn.Conv2d(outputs, outputs, 3, padding=1),
    )


class AttentionFusion(nn.Module):
    """Upsamples a coarse feature to `width` channels, and weights it and the fine one pixel by pixel."""

    def __init__(self, coarse: int, fine: int, width: int, attend: bool = True) -> None:
        super().__init__()
        self.upsample = subpixel_upsampling(coarse, width)
        self.attention = None
        if attend:
            self.attention = nn.Sequential(
                nn.Conv2d(width + fine, width, 1),
                nn.ReLU(),
                nn.Conv2d(width, width // 2, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(width // 2, 2, 3, padding=1),
                nn.Sigmoid(),
            )

    def forward(self, coarse: Tensor, fine: Tensor) -> list[Tensor]:
        pair = [self.upsample(coarse), fine]
        if self.attention is None:
            return pair
        return [x * weight for x, weight in zip(pair, self.attention(torch.cat(pair, 1)).split(1, 1), strict=True)]


class Correction(nn.Module):
    """Adds the running correction to a level's feature, and carries the sum to the next finer level."""

    def __init__(self, width: int, finer_width: int) -> None:
        super().__init__()
        self.upsample = subpixel_upsampling(width, finer_width)

    def forward(self, feature: Tensor, running: Tensor | None) -> Tensor:
        return self.upsample(feature if running is None else feature + running)

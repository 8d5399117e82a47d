"""The attention and multi-level correction network for depth (Liu, Ding and Dou, 2024)."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.encoders.hybrid import HybridEncoder
from psd_perception.network.fusion import AttentionFusion, Correction
from psd_perception.network.network import TYPICAL_ROOM, Network, Prediction
from psd_perception.network.spec import NetworkSpec

FARTHEST_DEPTH = 10.0  # what the sigmoid's 1 stands for


class DepthReader(nn.Module):
    """Depth through a sigmoid, as in the paper, and beside it the expected error that the pipeline needs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(width, 2, 3, padding=1)
        log_depth, log_error = TYPICAL_ROOM["depth"]
        logit = -math.log(FARTHEST_DEPTH / math.exp(log_depth) - 1)
        self.head.get_parameter("bias").data.copy_(torch.tensor([logit, log_error]))

    def forward(self, x: Tensor) -> Tensor:
        logit, log_error = self.head(x).float().split(1, 1)
        return torch.cat([math.log(FARTHEST_DEPTH) - F.softplus(-logit), log_error], 1)


class CorrectionNetwork(Network):
    def __init__(self, spec: NetworkSpec, pretrained: bool = False) -> None:
        super().__init__(spec, HybridEncoder(spec, pretrained))
        widths = self.encoder.channels
        self.fusions = nn.ModuleList(
            AttentionFusion(coarse, fine, fine, spec.attention_fusion) for coarse, fine in pairwise(widths)
        )
        corrected = widths[1:] if spec.multi_level_correction else widths[-1:]
        self.corrections = nn.ModuleList(Correction(width, width // 2) for width in corrected)
        self.readers = nn.ModuleList(DepthReader(width // 2) for width in corrected)

    def decode(self, pyramid: list[Tensor]) -> list[Prediction]:
        fused = pyramid[:1]
        for fusion, skip in zip(self.fusions, pyramid[1:], strict=True):
            fused.append(torch.add(*fusion(fused[-1], skip)))
        running, scales = None, list[Prediction]()
        for feature, correct, read in zip(fused[-len(self.readers) :], self.corrections, self.readers, strict=True):
            running = correct(feature, running)
            scales.append({"depth": read(running)})
        return scales

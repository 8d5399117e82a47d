"""One encoder and a decoder for each task, joined by a diffusion layer at every scale."""

import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from psd_perception.network.blocks import ResidualBlock, upsample
from psd_perception.network.diffusion import PatternStructureDiffusion
from psd_perception.network.encoder import TransformerEncoder
from psd_perception.network.spec import NetworkSpec, Task

Prediction = dict[Task, Tensor]
"""Batch x channels x height x width maps for the canonical camera.

depth: log depth, and the log of its expected absolute error. labels: logits. normals: any length.
"""

# The last stage gives depth at stride 2, for sharper edges at next to no cost.
DEPTH_SUBPIXELS = (1, 1, 2)
# Where training starts: surfaces 2.7 m away that face the camera.
TYPICAL_ROOM = {"depth": [1.0, -1.5], "normals": [0.0, 0.0, -1.0]}


class DecoderStage(nn.Module):
    """One scale of every task's decoder."""

    def __init__(self, spec: NetworkSpec, level: int, skip_channels: int) -> None:
        super().__init__()
        width, subpixels = spec.widths[level], DEPTH_SUBPIXELS[level]
        inputs = skip_channels + (spec.widths[level - 1] if level else 0)
        outputs = {"depth": 2 * subpixels**2, "labels": len(spec.classes), "normals": 3}
        self.tasks, self.subpixels = spec.tasks, subpixels
        self.blocks = nn.ModuleDict({task: ResidualBlock(inputs, width) for task in spec.tasks})
        self.diffusion = PatternStructureDiffusion(len(spec.tasks), width, spec.diffusion)
        self.heads = nn.ModuleDict({task: nn.Conv2d(width, outputs[task], 1) for task in spec.tasks})
        for task, head in self.heads.items():
            nn.init.zeros_(head.get_parameter("weight"))
            nn.init.zeros_(head.get_parameter("bias"))
            if level == 0 and task in TYPICAL_ROOM:
                head.get_parameter("bias").data.copy_(torch.tensor(TYPICAL_ROOM[task]))

    def forward(self, skip: Tensor, coarser: Prediction) -> tuple[Prediction, Prediction]:
        """Returns each task's features, and its correction to the coarser prediction."""
        blocks = [
            self.blocks[task](torch.cat([upsample(coarser[task]), skip], 1) if coarser else skip) for task in self.tasks
        ]
        diffused = self.diffusion(torch.stack([x.permute(0, 2, 3, 1) for x in blocks]))
        features = {task: x.permute(0, 3, 1, 2) for task, x in zip(self.tasks, diffused, strict=True)}
        corrections = {task: self.heads[task](x).float() for task, x in features.items()}
        if "depth" in corrections and self.subpixels > 1:
            corrections["depth"] = F.pixel_shuffle(corrections["depth"], self.subpixels)
        return features, corrections


class PsdNetwork(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: NetworkSpec, pretrained: bool = False, drop_path: float = 0.0) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = TransformerEncoder(spec, pretrained, drop_path)
        self.stages = nn.ModuleList(DecoderStage(spec, *stage) for stage in enumerate(self.encoder.channels))
        for name, values in (("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD)):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)

    def forward(self, images: Tensor) -> list[Prediction]:
        return self.decode(self.encode(images))

    def encode(self, images: Tensor) -> list[Tensor]:
        """From batch x height x width x 3 RGB bytes to features at strides 16, 8 and 4."""
        normalised = (images.to(self.mean.dtype) - self.mean) / self.std
        pyramid: list[Tensor] = self.encoder(normalised.permute(0, 3, 1, 2))
        return pyramid

    def decode(self, pyramid: list[Tensor]) -> list[Prediction]:
        """A prediction at each scale, coarse to fine."""
        features: Prediction = {}
        scales: list[Prediction] = []
        for stage, skip in zip(self.stages, pyramid, strict=True):
            features, prediction = stage(skip, features)
            for task, coarser in scales[-1].items() if scales else ():
                factor = prediction[task].shape[-1] // coarser.shape[-1]
                prediction[task] = prediction[task] + upsample(coarser, factor)
            scales.append(prediction)
        return scales

"""One encoder and a decoder for each task, joined by diffusion layers (Zhou et al., CVPR 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.blocks import ResidualBlock, upsample
from psd_perception.network.diffusion import PatternStructureDiffusion
from psd_perception.network.encoders.resnet import ResNetEncoder
from psd_perception.network.encoders.transformer import TransformerEncoder
from psd_perception.network.fusion import AttentionFusion, Correction
from psd_perception.network.network import TYPICAL_ROOM, Network, Prediction
from psd_perception.network.spec import STRIDES, NetworkSpec


class DecoderStage(nn.Module):
    """One scale of every task's decoder."""

    def __init__(self, spec: NetworkSpec, level: int, skip_channels: int) -> None:
        super().__init__()
        self.tasks, self.label_dropout = spec.tasks, spec.label_dropout
        coarser, width, finer = (0, *spec.widths, spec.widths[-1] // 2)[level : level + 3]
        fused = spec.tasks if coarser and spec.attention_fusion else ()
        self.fusions = nn.ModuleDict({task: AttentionFusion(coarser, skip_channels, width) for task in fused})
        inputs = skip_channels + (width if fused else coarser)
        self.blocks = nn.ModuleDict({task: ResidualBlock(inputs, width) for task in spec.tasks})
        self.diffusion: nn.Module = nn.Identity()
        if STRIDES[level] in spec.diffusion.strides:
            self.diffusion = PatternStructureDiffusion(len(spec.tasks), width, spec.diffusion)

        # Depth ends at stride 2, for sharper edges: through the correction, or else four values to a cell.
        self.correction = Correction(width, finer) if spec.multi_level_correction and "depth" in spec.tasks else None
        self.subpixels = 2 if level == len(STRIDES) - 1 and not self.correction else 1
        sizes = {
            "depth": (finer if self.correction else width, 2 * self.subpixels**2),
            "labels": (width, len(spec.classes)),
            "normals": (width, 3),
        }
        self.heads = nn.ModuleDict({task: nn.Conv2d(*sizes[task], 1) for task in spec.tasks})
        for task, head in self.heads.items():
            nn.init.zeros_(head.get_parameter("weight"))
            nn.init.zeros_(head.get_parameter("bias"))
            if level == 0 and task in TYPICAL_ROOM:
                head.get_parameter("bias").data.copy_(torch.tensor(TYPICAL_ROOM[task]))

    def forward(self, skip: Tensor, coarser: Prediction) -> Prediction:
        """Each task's features."""
        blocks = []
        for task in self.tasks:
            if self.fusions:
                parts = self.fusions[task](coarser[task], skip)
            elif coarser:
                parts = [upsample(coarser[task]), skip]
            else:
                parts = [F.dropout2d(skip, self.label_dropout, self.training and task == "labels")]
            blocks.append(self.blocks[task](torch.cat(parts, 1)))
        # Joined before the permutation, which OpenVINO then gets for nothing.
        diffused = self.diffusion(torch.cat(blocks).permute(0, 2, 3, 1).unflatten(0, (len(blocks), -1)))
        return {task: x.permute(0, 3, 1, 2) for task, x in zip(self.tasks, diffused, strict=True)}

    def predict(self, features: Prediction, running: Tensor | None) -> tuple[Prediction, Tensor | None]:
        """What this scale adds to the coarser prediction, and the running correction feature."""
        if self.correction:
            running = self.correction(features["depth"], running)
            features = {**features, "depth": running}
        residuals = {task: self.heads[task](x).float() for task, x in features.items()}
        if "depth" in residuals and self.subpixels > 1:
            residuals["depth"] = F.pixel_shuffle(residuals["depth"], self.subpixels)
        return residuals, running


class PsdNetwork(Network):
    def __init__(self, spec: NetworkSpec, pretrained: bool = False) -> None:
        encoder = TransformerEncoder if spec.encoder.startswith("vit_") else ResNetEncoder
        super().__init__(spec, encoder(spec, pretrained))
        self.stages = nn.ModuleList(DecoderStage(spec, *stage) for stage in enumerate(self.encoder.channels))

    def decode(self, pyramid: list[Tensor]) -> list[Prediction]:
        features: Prediction = {}
        running, scales = None, list[Prediction]()
        for stage, skip in zip(self.stages, pyramid, strict=True):
            features = stage(skip, features)
            prediction, running = stage.predict(features, running)  # type: ignore[operator]
            for task, coarser in scales[-1].items() if scales else ():
                factor = prediction[task].shape[-1] // coarser.shape[-1]
                prediction[task] = prediction[task] + upsample(coarser, factor)
            scales.append(prediction)
        return scales

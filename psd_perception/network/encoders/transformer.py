"""A plain vision transformer, made into a feature pyramid with strides 16, 8 and 4."""

import torch
import torch.nn.functional as F
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from psd_perception.network.blocks import conv_norm
from psd_perception.network.encoders.encoder import Encoder, create_backbone
from psd_perception.network.spec import NetworkSpec, Shape

PATCH = 16
DETAIL_CHANNELS = 24
MIDDLE_CHANNELS = 64


def _resampling(old: int, new: int) -> Tensor:
    """The matrix that does along one axis what timm's resampling of positions does, which ONNX has no operator for."""
    return F.interpolate(torch.eye(old)[None, None], (new, old), mode="bicubic", antialias=True)[0, 0]


class TransformerEncoder(Encoder):
    row_resampling: Tensor | None
    column_resampling: Tensor

    def __init__(self, spec: NetworkSpec, pretrained: bool) -> None:
        super().__init__()
        self.transformer = create_backbone(spec.encoder, pretrained, patch_size=PATCH, img_size=spec.input_shapes[0])
        self.transformer.blocks = self.transformer.blocks[: spec.encoder_depth]
        self.transformer.patch_embed.strict_img_size = False
        self.grid: Shape = self.transformer.patch_embed.grid_size
        self.register_buffer("row_resampling", None, persistent=False)
        depth, width = len(self.transformer.blocks), self.transformer.embed_dim
        self.taps = (depth // 2 - 1, depth * 3 // 4 - 1, depth - 1)
        self.tap_norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.taps[:-1])
        self.to_middle = nn.Linear(2 * width, 4 * MIDDLE_CHANNELS)
        # Patches are too coarse to place an edge, so a shallow branch reads the pixels too.
        self.detail = nn.Sequential(
            conv_norm(3, 16, 4, stride=2), nn.ReLU(), conv_norm(16, DETAIL_CHANNELS, 4, stride=2), nn.ReLU()
        )
        self.detail_middle = nn.Sequential(conv_norm(DETAIL_CHANNELS, 32, 4, stride=2), nn.ReLU())
        self.channels = (2 * width, MIDDLE_CHANNELS + 32, DETAIL_CHANNELS)

    def layers(self) -> list[list[nn.Parameter]]:
        vit = self.transformer
        embedding = [*vit.patch_embed.parameters(), *vit.parameters(recurse=False)]
        return [embedding, *(list(block.parameters()) for block in vit.blocks)]

    def _positions(self, grid: Shape) -> Tensor:
        positions: Tensor = self.transformer.pos_embed
        if grid == self.grid:
            return positions
        prefix = 0 if self.transformer.no_embed_class else self.transformer.num_prefix_tokens
        if self.row_resampling is None:
            return resample_abs_pos_embed(positions, list(grid), list(self.grid), prefix)
        rows = self.row_resampling @ positions[:, prefix:].reshape(self.grid[0], -1)
        cells = self.column_resampling @ rows.unflatten(1, (self.grid[1], -1))
        return torch.cat([positions[:, :prefix], cells.flatten(0, 1)[None]], 1)

    def fix_input_shape(self, shape: Shape, keep_weights: bool = False) -> None:
        grid = (shape[0] // PATCH, shape[1] // PATCH)
        if keep_weights:
            for name, old, new in zip(("row_resampling", "column_resampling"), self.grid, grid, strict=True):
                self.register_buffer(name, _resampling(old, new), persistent=False)
        else:
            self.transformer.pos_embed = nn.Parameter(self._positions(grid).detach())
            self.grid = grid

    def forward(self, image: Tensor) -> list[Tensor]:
        vit, grid = self.transformer, (image.shape[2] // PATCH, image.shape[3] // PATCH)
        patches = vit.patch_embed(image)
        tokens = torch.cat([vit.cls_token.expand(len(image), -1, -1), patches], 1) + self._positions(grid)
        tapped = []
        for index, block in enumerate(vit.blocks):
            tokens = block(tokens)
            tapped += [tokens] * self.taps.count(index)
        early, late, last = (norm(x) for norm, x in zip([*self.tap_norms, vit.norm], tapped, strict=True))

        def as_map(x: Tensor) -> Tensor:
            return x[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)

        coarse = as_map(torch.cat([late, last], -1))
        middle = F.pixel_shuffle(as_map(self.to_middle(torch.cat([early, late], -1))), 2)
        fine = self.detail(image)
        return [coarse, torch.cat([middle, self.detail_middle(fine)], 1), fine]

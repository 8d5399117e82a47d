"""The object network: a box for each detection, from the detection itself and from its relation to the others."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.scene.parts import (
    APPEARANCE_WIDTH,
    WITHHELD_FROM_BOXES,
    Appearance,
    Binned,
    Bins,
    perceptron,
    silent_head,
)
from psd_perception.network.scene.spec import SceneSpec

WIDTH, HEADS = 256, 16
FREQUENCIES = (0.25, 1.0, 2.0, 4.0)
USUAL_CORRECTION = 0.2
EXCLUDED = -1e4


class Placements(NamedTuple):
    offset: Tensor  # of the projected centre from the guess's, in sizes of the detection's rectangle
    distance: Bins
    yaw: Bins  # in the level frame
    centre: Tensor  # in the optical frame
    size: Tensor
    score: Tensor  # a logit: that the box is of a real object


class Relation(nn.Module):
    """Attention over the other objects, weighted by appearance and by how their rectangles lie (Hu et al., 2018)."""

    frequencies: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.queries_keys_values = nn.Linear(WIDTH, 3 * WIDTH)
        self.geometry, self.out = nn.Linear(4 * 2 * len(FREQUENCIES), HEADS), silent_head(WIDTH, WIDTH)
        self.register_buffer("frequencies", torch.tensor(FREQUENCIES), persistent=False)

    def forward(self, x: Tensor, rectangles: Tensor, present: Tensor) -> Tensor:
        centres, sizes = rectangles.chunk(2, -1)
        sizes = sizes.clamp(min=1e-3)
        apart = (centres[:, None] - centres[:, :, None]).abs() / sizes[:, :, None]
        relative = torch.cat([apart + 1e-2, sizes[:, None] / sizes[:, :, None]], -1).log()
        phases = (relative[..., None] * self.frequencies).flatten(-2)
        geometric = F.softplus(self.geometry(torch.cat([phases.sin(), phases.cos()], -1))).permute(0, 3, 1, 2)
        queries, keys, values = self.queries_keys_values(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        others = (present[:, None] * (1 - torch.eye(x.shape[1], device=x.device)))[:, None]
        logits = queries @ keys.mT / math.sqrt(keys.shape[-1]) + (geometric + 1e-6).log() + EXCLUDED * (1 - others)
        return self.out(((logits.softmax(-1) * others) @ values).transpose(1, 2).flatten(2))


class ObjectNetwork(nn.Module):
    def __init__(self, spec: SceneSpec) -> None:
        super().__init__()
        # The detector's cues already tell how an object looks.
        self.appearance = None if spec.detector else Appearance(spec.feature_channels, WITHHELD_FROM_BOXES)
        self.own = perceptron((0 if spec.detector else APPEARANCE_WIDTH) + spec.object_cues, WIDTH, WIDTH)
        self.relation = Relation() if spec.relation else None
        self.body = nn.Sequential(nn.Dropout(0.1), perceptron(WIDTH, WIDTH))
        self.distance = Binned(WIDTH, 0, 6, 6, USUAL_CORRECTION)
        self.yaw = Binned(WIDTH, -math.pi, math.pi, 6, USUAL_CORRECTION)
        self.rest = silent_head(WIDTH, 6)

    def forward(self, appearance: Tensor | None, cues: Tensor, guesses: Tensor, present: Tensor) -> Placements:
        """Each is batch x objects x ...

        A guess is the ray through a box's centre (x/z, y/z), its distance, size and yaw, and the detection's rectangle
        (centre and size, as rays). `present` is 0 for a slot that holds no object.
        """
        ray, distance, size, yaw, rectangle = guesses.split([2, 1, 3, 1, 4], -1)
        x = self.own(torch.cat([self.appearance(appearance), cues], -1) if self.appearance else cues)
        x = self.body(x + self.relation(x, rectangle, present) if self.relation else x)
        offset, growth, score = self.rest(x).split([2, 3, 1], -1)
        offset, distances = USUAL_CORRECTION * offset, self.distance(x, distance)
        direction = F.normalize(torch.cat([ray + offset * rectangle[..., 2:], torch.ones_like(distance)], -1), dim=-1)

        # Geometry is sure of a box's axes, and not of its front. So each bin starts from the side nearest to it.
        def nearest_to_bins(period: float) -> Tensor:
            return yaw + period * ((self.yaw.centres - yaw) / period).round()

        yaws = self.yaw(x, nearest_to_bins(math.tau), nearest_to_bins(math.pi / 2))
        size = size * (USUAL_CORRECTION * growth).exp()
        sideways = (yaws.value[..., None] - yaw).sin().abs() > math.sqrt(0.5)
        size = torch.where(sideways, torch.cat([size[..., 1:2], size[..., :1], size[..., 2:]], -1), size)
        return Placements(offset, distances, yaws, direction * distances.value[..., None], size, score[..., 0])

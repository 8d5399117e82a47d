"""The detector: each cell of the encoder votes for the box that it is part of, and votes that agree make an object.

It works in the room's frame: the level frame, turned so that its axes lie along the walls.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.geometry.boxes import QUARTER_TURN
from psd_perception.network.scene.spec import CELL_CUES, DETECTOR_WIDTH, MOST_OBJECTS, NEAREST_CENTRE_M, SceneSpec

WIDTH, HEADS, BLOCKS = DETECTOR_WIDTH, 6, 4
TURNED_PAIRS = 9  # of each head's channels
LONGEST_WAVE_M, SHORTEST_WAVE_M = 16.0, 1.0
AGREEMENT = 0.3  # votes that are nearer than this share of the box's footprint are for one object
LEAST_AGREEMENT_M = 0.15
LEAST_STRENGTH = 0.01
OUT_OF_VIEW = -20.0  # a logit
# Shares of the frames in training. There the model's labels are better than they will ever be again, and its features
# tell which object this is, so that boxes could be learned by heart.
WITHHELD_LABELS, WITHHELD_FEATURES = 0.25, 0.3
NEIGHBOURHOODS_M = (0.25, 0.5, 1.1)
MOMENTS = 10 * len(NEIGHBOURHOODS_M)


def _angle(vector: Tensor) -> Tensor:
    x, y = vector.unbind(-1)
    return torch.atan2(y, torch.where(x.abs() < 1e-6, 1e-6, x))


def direction(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()], -1)


def _squared_distances(points: Tensor) -> Tensor:
    lengths = points.square().sum(-1, keepdim=True)
    return (lengths + lengths.mT - 2 * points @ points.mT).clamp(min=0.0)


def moments(labels: Tensor, points: Tensor) -> Tensor:
    """For each cell, how much surface of its own class is round it, and where and of what shape that is.

    Attention could find that out, but only in a far longer run.
    """
    apart, areas = _squared_distances(points), points.square().sum(-1)[:, None] / points.shape[1]
    alike, found = labels @ labels.mT * areas, []

    def products(x: Tensor) -> Tensor:
        return torch.cat([x * x, x * torch.cat([x[..., 1:], x[..., :1]], -1)], -1)

    terms = torch.cat([torch.ones_like(points[..., :1]), points, products(points)], -1)
    for reach in NEIGHBOURHOODS_M:
        mass, first, second = ((alike * (apart * (-0.5 / reach**2)).clamp(min=-30.0).exp()) @ terms).split(
            [1, 3, 6], -1
        )
        middle = first / (mass + 1e-9)
        spread = (second / (mass + 1e-9) - products(middle)) / reach**2
        found += [(mass / reach**2 + 1e-3).log() / 2 + 0.5, (2 * (middle - points) / reach).tanh(), (4 * spread).tanh()]
    return torch.cat(found, -1)


class Votes(NamedTuple):
    """A box in terms that can be averaged, and of which only `front` depends on which side is the front."""

    centre: Tensor
    log_size: Tensor  # of the footprint's mean side, and of the height
    stretch: Tensor  # points along twice the yaw, and is as long as half of log(depth / width)
    axes: Tensor  # along four times the yaw
    front: Tensor

    @classmethod
    def of_boxes(cls, boxes: Tensor) -> "Votes":
        (depth, width, height), yaw = boxes[..., 3:6].log().unbind(-1), boxes[..., 6]
        log_size, stretch = torch.stack([(depth + width) / 2, height], -1), (depth - width)[..., None] / 2
        return cls(boxes[..., :3], log_size, stretch * direction(2 * yaw), direction(4 * yaw), direction(yaw))

    @property
    def boxes(self) -> Tensor:
        """As `Box.as_array` has them."""
        yaw = _angle(self.axes) / 4
        yaw = yaw + QUARTER_TURN * ((_angle(self.front) - yaw) / QUARTER_TURN).round()
        stretch, (side, height) = (self.stretch * direction(2 * yaw)).sum(-1), self.log_size.unbind(-1)
        size = torch.stack([side + stretch, side - stretch, height], -1).clamp(-4.0, 2.0).exp()
        return torch.cat([self.centre, size, yaw[..., None]], -1)


class Cells(NamedTuple):
    logits: Tensor  # of no object, and then of each kind
    quality: Tensor  # a logit: how well the vote's box overlaps the true one
    votes: Votes


class Proposals(NamedTuple):
    """The strongest first. `cues`, `guesses` and `present` are what the object network reads."""

    seeds: Tensor  # the cell that leads each
    strength: Tensor
    kinds: Tensor  # their probabilities
    boxes: Tensor  # in the room's frame
    cues: Tensor
    guesses: Tensor
    present: Tensor


class Block(nn.Module):
    """Attention whose queries and keys are turned by their cells' places in 3D, so that it knows how they lie.

    Each head also tells the way from a cell to the middle of those that it attends to.
    """

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.queries_keys_values = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        # With a common start for queries and keys, attention begins with the cells that are near.
        with torch.no_grad():
            self.queries_keys_values.bias.view(3, HEADS, -1)[:2, :, :TURNED_PAIRS] = 2.0

    def forward(self, x: Tensor, points: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        parts = self.queries_keys_values(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        first, second, rest = parts[:2].split([TURNED_PAIRS, TURNED_PAIRS, WIDTH // HEADS - 2 * TURNED_PAIRS], -1)
        cosines, sines = cosines.to(parts.dtype), sines.to(parts.dtype)
        queries, keys = torch.cat(
            [first * cosines - second * sines, first * sines + second * cosines, rest], -1
        ).unbind()
        places = points[:, None].expand(-1, HEADS, -1, -1).to(parts.dtype)
        seen = F.scaled_dot_product_attention(queries, keys, torch.cat([places, parts[2, ..., 3:]], -1))
        seen = torch.cat([2 * (seen[..., :3] - places).tanh(), seen[..., 3:]], -1)
        x = x + self.out(seen.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Detector(nn.Module):
    frequencies: Tensor

    def __init__(self, spec: SceneSpec) -> None:
        super().__init__()
        self.features, self.dropout = nn.Linear(spec.feature_channels, WIDTH), nn.Dropout(0.15)
        self.labels = nn.Linear(len(spec.classes), WIDTH)
        self.cues = nn.Sequential(nn.Linear(CELL_CUES + MOMENTS, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.blocks, self.norm = nn.ModuleList(Block() for _ in range(BLOCKS)), nn.LayerNorm(WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, len(spec.kinds) + 13))
        waves = torch.logspace(math.log10(LONGEST_WAVE_M), math.log10(SHORTEST_WAVE_M), HEADS * TURNED_PAIRS // 3)
        self.register_buffer("frequencies", (math.tau / waves).view(-1, HEADS).T.contiguous(), persistent=False)

    def read(self, features: Tensor, labels: Tensor, cues: Tensor, points: Tensor, around: Tensor) -> Tensor:
        """Each is batch x cells x ..., in any order of cells. So one graph serves every shape of image.

        `around` is from `moments`, which needs all the digits of FP32.
        """
        looks = self.features(features)
        if self.training:
            lot = torch.rand_like(labels[:, :1, :1])
            labels, looks = labels * (lot >= WITHHELD_LABELS), looks * (lot < 1 - WITHHELD_FEATURES)
        x = (0.5 * self.dropout(looks) + 4 * self.labels(labels) + 4 * self.cues(torch.cat([cues, around], -1))).float()
        phases = (points[:, None, :, :, None] * self.frequencies[:, None, None]).flatten(-2)
        cosines, sines = phases.cos(), phases.sin()
        for block in self.blocks:
            x = block(x, points, cosines, sines)
        return self.norm(x)

    def vote(self, x: Tensor, points: Tensor) -> Cells:
        values = self.head(x)
        logits, quality, offset, *rest = values.split([values.shape[-1] - 12, 1, 3, 2, 2, 2, 2], -1)
        # A cell that is out of view has no place, and no truth ever tells it what to vote for.
        quality = quality[..., 0] + OUT_OF_VIEW * (points.abs().sum(-1) == 0)
        return Cells(logits, quality, Votes(points + offset, *rest))


def propose(x: Tensor, cells: Cells, camera_from_room: Tensor, room_yaw: Tensor) -> Proposals:
    """A cell leads if no stronger one agrees with it. Its object is the mean of all the votes that do."""
    votes, kinds = Votes(*(each.detach() for each in cells.votes)), cells.logits.detach().softmax(-1)[..., 1:]
    strength, centres = kinds.sum(-1) * cells.quality.detach().sigmoid(), votes.centre
    reach = (AGREEMENT * votes.log_size[..., :1].clamp(max=1.0).exp()).clamp(min=LEAST_AGREEMENT_M)
    apart, alike = _squared_distances(centres) / reach.square(), F.normalize(kinds, dim=-1, eps=1e-6)
    agreement = (-apart * math.log(2)).clamp(min=-30.0).exp() * (alike @ alike.mT)
    rivals = ((agreement > 0.5) * strength[:, None]).amax(-1)
    best, seeds = (strength * (strength >= rivals)).topk(min(MOST_OBJECTS, strength.shape[1]))

    def of_seeds(values: Tensor) -> Tensor:
        return values.gather(1, seeds[..., None].expand(-1, -1, values.shape[-1]))

    weights = of_seeds(agreement) * strength[:, None]
    support = weights.sum(-1, keepdim=True) + 1e-6
    weights = weights / support
    mean, kinds = Votes(*(weights @ each for each in votes)), weights @ kinds
    boxes, spread = mean.boxes, (weights * of_seeds(apart)).sum(-1, keepdim=True)
    size, yaw = boxes[..., 3:6], boxes[..., 6] + room_yaw[:, None]
    optical = mean.centre @ camera_from_room.mT
    optical = torch.cat([optical[..., :2], optical[..., 2:].clamp(min=NEAREST_CENTRE_M)], -1)
    ray, distance = optical[..., :2] / optical[..., 2:], optical.square().sum(-1, keepdim=True).sqrt()
    guesses = torch.cat([ray, distance, size, yaw[..., None], ray, mean.log_size.clamp(-4.0, 2.0).exp() / distance], -1)
    sureness = [4 * best[..., None], (support + 0.05).log(), spread, mean.axes, mean.front]
    placing = [size.log(), direction(yaw), ray.tanh(), distance.log()]
    cues = torch.cat([weights @ x, 3 * kinds, *sureness, *placing], -1)
    return Proposals(seeds, best, kinds, boxes, cues, guesses, (best > LEAST_STRENGTH).float())

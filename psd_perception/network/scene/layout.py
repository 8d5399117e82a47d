"""The layout network: the camera's tilt and the room's box."""

from math import radians
from typing import NamedTuple

import torch
from torch import Tensor, nn

from psd_perception.network.scene.parts import (
    APPEARANCE_WIDTH,
    WITHHELD_FROM_BOXES,
    Appearance,
    Binned,
    Bins,
    perceptron,
    silent_head,
    turned,
)
from psd_perception.network.scene.spec import DETECTOR_WIDTH, ROOM_CUES, SceneSpec

WIDTH = 128
USUAL_CORRECTION = 0.1  # of the room's size
NEAREST_SIDE_M = 0.05


class Layout(NamedTuple):
    pitch: Bins
    roll: Bins
    yaw: Bins
    centre: Tensor  # in the level frame
    size: Tensor

    @property
    def room(self) -> Tensor:
        """As `Box.as_array` has it."""
        return torch.cat([self.centre, self.size, self.yaw.value[..., None]], -1)


class LayoutNetwork(nn.Module):
    def __init__(self, spec: SceneSpec) -> None:
        super().__init__()
        self.appearance = Appearance(spec.feature_channels, WITHHELD_FROM_BOXES)
        self.glances = nn.Linear(DETECTOR_WIDTH, 2) if spec.detector else None
        inputs = APPEARANCE_WIDTH + ROOM_CUES + 9 + spec.detector * (2 * DETECTOR_WIDTH + 6)
        self.body = nn.Sequential(perceptron(inputs, WIDTH, WIDTH), nn.Dropout(0.1))
        self.pitch = Binned(WIDTH, radians(-20), radians(60), 2, radians(1))
        self.roll = Binned(WIDTH, radians(-20), radians(20), 2, radians(1))
        self.yaw = Binned(WIDTH, radians(-45), radians(45), 2, radians(1))
        self.box = silent_head(WIDTH, 6)

    def forward(self, appearance: Tensor, cues: Tensor, guess: Tensor, cells: Tensor | None = None) -> Layout:
        """`guess` is the pitch, the roll, and the room's box. `cells` is what the detector has read."""
        pitch, roll, centre, size, yaw = guess.split([1, 1, 3, 3, 1], -1)
        x = torch.cat([self.appearance(appearance), cues, 3 * pitch, 3 * roll, centre / 2, size.log(), yaw], -1)
        if self.glances is None or cells is None:
            x = self.body(x)
            shift, growth = (USUAL_CORRECTION * self.box(x)).chunk(2, -1)
            centre, size = centre + shift, size * growth.exp()
        else:
            # Each side is moved on its own, as a wall in view is known and one behind the camera is a guess.
            middle = turned(centre, -yaw[..., 0])
            sides = torch.cat([size / 2 - middle, size / 2 + middle], -1).clamp(min=NEAREST_SIDE_M).log()
            x = self.body(torch.cat([x, sides, (self.glances(cells).softmax(1).mT @ cells).flatten(1) / 2], -1))
            behind, before = (sides + self.box(x)).clamp(max=4.0).exp().chunk(2, -1)
            centre, size = turned((before - behind) / 2, yaw[..., 0]), before + behind
        return Layout(self.pitch(x, pitch), self.roll(x, roll), self.yaw(x, yaw), centre, size)

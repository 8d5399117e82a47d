"""What the backends run of the scene networks. Each graph takes a batch of one."""

from pathlib import Path

import torch
from torch import Tensor, nn

from psd_perception.network.scene.detector import moments, propose
from psd_perception.network.scene.layout import Layout
from psd_perception.network.scene.mesh import Template
from psd_perception.network.scene.networks import SceneNetworks
from psd_perception.network.scene.objects import Placements
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS
from psd_perception.network.scene.sphere_tables import template_weights
from psd_perception.runtime.graph import load_weights
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint


def _outputs(layout: Layout, placed: Placements) -> dict[str, Tensor]:
    return {
        "tilt": torch.stack([layout.pitch.value, layout.roll.value], -1),
        "room": layout.room,
        "boxes": torch.cat([placed.centre, placed.size, placed.yaw.value[..., None]], -1),
        "scores": placed.score.sigmoid(),
    }


class PlacingGraph(nn.Module):
    def __init__(self, networks: SceneNetworks) -> None:
        super().__init__()
        self.layout, self.objects, self.detector = networks.layout, networks.objects, networks.detector

    def stored_names(self) -> dict[str, str]:
        return {name: name for name in self.state_dict()}

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        room, rest = inputs[:3], inputs[3:]
        if not self.detector:
            return _outputs(self.layout(*room), self.objects(*rest))
        features, labels, cues, points, camera_from_room = rest
        x = self.detector.read(features, labels, cues, points, moments(labels, points))
        found = propose(x, self.detector.vote(x, points), camera_from_room, room[2][:, -1])
        outputs = _outputs(self.layout(*room, x), self.objects(None, found.cues, found.guesses, found.present))
        # Empty slots tie, and each backend fills them from other cells. So they are zeroed.
        filled = found.present[..., None]
        slots = {"boxes": outputs["boxes"] * filled, "scores": outputs["scores"] * found.present}
        return outputs | slots | {"kinds": found.kinds * filled}


class MeshGraph(nn.Module):
    def __init__(self, networks: SceneNetworks) -> None:
        super().__init__()
        self.mesh, self.template = networks.mesh, Template(SPHERE_SUBDIVISIONS)

    def stored_names(self) -> dict[str, str]:
        return {name: name for name in (*self.state_dict(), *template_weights())}

    def forward(self, appearance: Tensor, kind: Tensor, volume: Tensor) -> dict[str, Tensor]:
        shapes = self.mesh(appearance, kind, volume, self.template, self.template.vertices[None])
        return {"vertices": shapes.vertices.clamp(-0.5, 0.5), "kept_faces": shapes.kept_faces}


def build_graph(model: str, half: bool, traceable: bool, part: str) -> nn.Module:
    checkpoint = SceneCheckpoint.open(Path(model))
    networks = load_weights(SceneNetworks(checkpoint.spec), checkpoint)
    return {"placing": PlacingGraph, "mesh": MeshGraph}[part](networks).eval()

"""The mesh network: it deforms a sphere, cuts the edges that bridge empty space, and smooths the cuts' rims.

Engines are slow to gather, join and sum along a short last axis. So wherever they can, the points lie along that one.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.network.scene.parts import APPEARANCE_WIDTH, Appearance, perceptron, silent_head
from psd_perception.network.scene.spec import VOLUME_REACH, VOLUME_SHAPE, SceneSpec
from psd_perception.network.scene.sphere_tables import sphere_tables

CODE_WIDTH = 96
FINE_FREQUENCIES = (5.0, 11.0, 23.0)  # radians across the unit box
CUT_BELOW = -1.0  # a logit; a hole looks worse than a web


class Template(nn.Module):
    """A sphere, with the tables that tell which of its parts touch."""

    vertices: Tensor
    faces: Tensor
    edges: Tensor
    face_edges: Tensor
    edge_faces: Tensor
    vertex_edges: Tensor  # six each. Where a vertex has five, the last is the number of edges.
    neighbours: Tensor  # at the other end of those

    def __init__(self, subdivisions: int) -> None:
        super().__init__()
        for name, table in sphere_tables(subdivisions).items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def rim(self, kept_faces: Tensor) -> Tensor:
        """For each vertex, 1 for those of its edges that have a face on one side only."""
        one, other = take(kept_faces, self.edge_faces.mT).unbind(1)
        return take(F.pad((one - other).abs(), (0, 1)), self.vertex_edges.mT).mT

    def kinks(self, vertices: Tensor, rim: Tensor) -> Tensor:
        """From each vertex on a rim to the middle of its neighbours there. Zero for the others."""
        vertices, rim = vertices.mT, rim.mT[:, None]
        towards = (take(vertices, self.neighbours.mT, 2) - vertices[:, :, None]) * rim
        return (towards.sum(2) / rim.sum(2).clamp(min=1)).mT


def take(values: Tensor, table: Tensor, axis: int = 1) -> Tensor:
    """values[:, table], with a backward pass that is several times as fast."""
    return values.index_select(axis, table.flatten()).unflatten(axis, table.shape)


def look_up(volume: Tensor, points: Tensor) -> Tensor:
    """Batch x channels x points, for batch x 3 x points in the unit box.

    Trilinear. TensorRT samples no grid of three dimensions, so the volume's slices are laid out as one tall image.
    """
    side = volume.shape[-1]
    x, y, z = ((points / VOLUME_REACH + 1) * (side - 1) / 2).clamp(0.0, side - 1.001).split(1, 1)
    rows = (side - 1) * side
    grid = torch.cat([z * (2 / (side - 1)) - 1, (x.floor() * side + y) * (2 / (rows - 1)) - 1], 1).mT[:, None]
    before, after = (
        F.grid_sample(slices.flatten(2, 3).to(grid.dtype), grid, align_corners=True)[:, :, 0]
        for slices in (volume[:, :, :-1], volume[:, :, 1:])
    )
    return before + (x - x.floor()) * (after - before)


class Shapes(NamedTuple):
    """In the unit box."""

    deformed: Tensor
    edge_middles: Tensor
    edge_logits: Tensor  # that the middle lies on the true surface
    kept_faces: Tensor  # 1 or 0
    rim: Tensor
    vertices: Tensor


class PointDecoder(nn.Module):
    """As in AtlasNet, one perceptron for every point, which is also told the shape's code."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.point, self.code = nn.Linear(inputs, width), nn.Linear(CODE_WIDTH, width)
        self.rest = nn.Sequential(nn.ReLU(), perceptron(width, width, width // 2), silent_head(width // 2, outputs))

    def forward(self, code: Tensor, *about_points: Tensor) -> Tensor:
        return self.rest(self.point(torch.cat(about_points, -1)) + self.code(code)[:, None])


class Surroundings(nn.Module):
    """Adds to each cell of the volume what lies farther round it, such as where the seat is above a leg."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(
            nn.Conv3d(width, 2 * width, 2, 2), nn.ReLU(), nn.Conv3d(2 * width, 2 * width, 3, padding=1), nn.ReLU()
        )
        self.back = nn.ConvTranspose3d(2 * width, width, 2, 2)

    def forward(self, local: Tensor) -> Tensor:
        return local + self.back(self.coarse(local))


class MeshNetwork(nn.Module):
    def __init__(self, spec: SceneSpec) -> None:
        super().__init__()
        self.frequencies = FINE_FREQUENCIES if spec.fine_meshes else ()
        point, (local, width) = 3 + 6 * len(self.frequencies), (12, 128) if spec.fine_meshes else (8, 96)
        self.appearance = Appearance(spec.feature_channels, 0.3 * spec.fine_meshes)
        self.local = nn.Sequential(
            nn.Conv3d(VOLUME_SHAPE[0], local, 3, padding=1),
            nn.ReLU(),
            Surroundings(local) if spec.fine_meshes else nn.Conv3d(local, local, 1),
        )
        self.overview = nn.Sequential(nn.AvgPool3d(2), nn.ReLU(), nn.Conv3d(local, 8, 2, 2), nn.Flatten())
        # Now and then the kind is hidden, so that one with no shape to learn from still gets a mesh from what is seen.
        self.kinds = nn.Sequential(nn.Dropout(0.1), silent_head(len(spec.kinds), CODE_WIDTH))
        self.kind_gain = 8.0 if spec.fine_meshes else 1.0  # so that a short run learns each kind's usual shape
        self.seen = perceptron(APPEARANCE_WIDTH + 8 * (VOLUME_SHAPE[1] // 4) ** 3, CODE_WIDTH)
        self.rough, self.fine = PointDecoder(3, width, 3), PointDecoder(3 + point + local, width, 3)
        self.classifier, self.refiner = PointDecoder(point + local, width // 2, 1), PointDecoder(6, 16, 4)

    def _describe(self, points: Tensor, local: Tensor) -> Tensor:
        """Enlarged, and as waves, so that the perceptrons can bend sharply from the start. Then what is seen there."""
        places = points.detach().mT
        phases = [frequency * places for frequency in self.frequencies]
        waves = [*(x.sin() for x in phases), *(x.cos() for x in phases)]
        return torch.cat([6 * points.mT, *waves, look_up(local, places)], 1).mT

    def forward(self, appearance: Tensor, kind: Tensor, volume: Tensor, template: Template, ball: Tensor) -> Shapes:
        """`kind` is one-hot. `ball` holds the template's vertices, turned any way, for each of the batch."""
        local = self.local(volume)
        seen = self.seen(torch.cat([self.appearance(appearance), self.overview(local)], -1))
        code = self.kind_gain * self.kinds(kind) + seen
        rough = ball + self.rough(code, 6 * ball)
        deformed = rough + 0.3 * self.fine(code, 6 * ball, self._describe(rough, local))

        middles = take(deformed.detach(), template.edges.mT).mean(1)
        logits = self.classifier(code, self._describe(middles, local))[..., 0]
        kept_faces = take((logits > CUT_BELOW).float(), template.face_edges.mT).amin(1)
        rim = template.rim(kept_faces)
        kinks = template.kinks(deformed, rim)
        pull, shift = self.refiner(code, 6 * deformed, F.normalize(kinks, dim=-1, eps=1e-6)).split([1, 3], -1)
        vertices = deformed + pull.sigmoid() * kinks + 0.03 * shift * rim.amax(-1, keepdim=True)
        return Shapes(deformed, middles, logits, kept_faces, rim, vertices)

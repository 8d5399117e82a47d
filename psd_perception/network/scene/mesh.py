"""The mesh network: it deforms a sphere, cuts the edges that bridge empty space, and smooths the cuts' rims."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.geometry.boxes import UNIT_CORNERS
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
        one, other = take(kept_faces, self.edge_faces).unbind(-1)
        return take(F.pad((one - other).abs(), (0, 1)), self.vertex_edges)

    def kinks(self, vertices: Tensor, rim: Tensor) -> Tensor:
        """From each vertex on a rim to the middle of its neighbours there. Zero for the others."""
        towards = (take(vertices, self.neighbours) - vertices[:, :, None]) * rim[..., None]
        return towards.sum(2) / rim.sum(2, keepdim=True).clamp(min=1)


def take(values: Tensor, table: Tensor) -> Tensor:
    """values[:, table], with a backward pass that is several times as fast."""
    return values.index_select(1, table.flatten()).unflatten(1, table.shape)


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
    corners: Tensor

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
        self.register_buffer("corners", torch.tensor(UNIT_CORNERS + 0.5, dtype=torch.float32), persistent=False)

    def _spread(self, points: Tensor) -> list[Tensor]:
        """Enlarged, and as waves, so that the perceptrons can bend sharply from the start."""
        phases = [frequency * points.detach() for frequency in self.frequencies]
        return [6 * points, *(x.sin() for x in phases), *(x.cos() for x in phases)]

    def _look_up(self, volume: Tensor, points: Tensor) -> Tensor:
        """Trilinear, and written out because TensorRT samples no grid of three dimensions."""
        side = volume.shape[-1]
        places = ((points.detach() / VOLUME_REACH + 1) * (side - 1) / 2).clamp(0.0, side - 1.001)[:, :, None]
        cells = places.floor() + self.corners
        (x, y, z), (along_x, along_y, along_z) = cells.unbind(-1), (1 - (places - cells).abs()).unbind(-1)
        shape = torch.arange(len(volume), device=volume.device)[:, None, None]
        rows = (((shape * side + x) * side + y) * side + z).long()
        values = take(volume.movedim(1, -1).reshape(1, -1, volume.shape[1]), rows)[0]
        return (values * (along_x * along_y * along_z)[..., None]).sum(2)

    def forward(self, appearance: Tensor, kind: Tensor, volume: Tensor, template: Template, ball: Tensor) -> Shapes:
        """`kind` is one-hot. `ball` holds the template's vertices, turned any way, for each of the batch."""
        local = self.local(volume)
        seen = self.seen(torch.cat([self.appearance(appearance), self.overview(local)], -1))
        code = self.kind_gain * self.kinds(kind) + seen
        rough = ball + self.rough(code, 6 * ball)
        deformed = rough + 0.3 * self.fine(code, 6 * ball, *self._spread(rough), self._look_up(local, rough))

        middles = take(deformed.detach(), template.edges).mean(2)
        logits = self.classifier(code, *self._spread(middles), self._look_up(local, middles))[..., 0]
        kept_faces = take((logits > CUT_BELOW).float(), template.face_edges).amin(-1)
        rim = template.rim(kept_faces)
        kinks = template.kinks(deformed, rim)
        pull, shift = self.refiner(code, 6 * deformed, F.normalize(kinks, dim=-1, eps=1e-6)).split([1, 3], -1)
        vertices = deformed + pull.sigmoid() * kinks + 0.03 * shift * rim.amax(-1, keepdim=True)
        return Shapes(deformed, middles, logits, kept_faces, rim, vertices)

"""The losses of Nie et al. (CVPR 2020), with the weights of their released configuration."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from psd_perception.geometry.boxes import QUARTER_TURN, UNIT_CORNERS
from psd_perception.network.scene.layout import Layout
from psd_perception.network.scene.mesh import Shapes, Template, take
from psd_perception.network.scene.objects import Placements
from psd_perception.network.scene.parts import Bins, turned
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS
from psd_perception.training.batches import Batch

RESIDUAL, CORNERS, REPROJECTION, OUTSIDE, GLOBAL = 10.0, 50.0, 200.0, 20.0, 100.0
CHAMFER, EDGE_LENGTH, BOUNDARY, EDGE_CLASSIFIER = 100.0, 10.0, 50.0, 0.1
SCORE = 10.0  # ours: the paper has a detector for that
ROOM_OVERLAP = 10.0  # ours too
THINNEST_M = 0.25  # for overlaps, or a door would never have one
FACES_TO_A_SAMPLE, FACES_TO_AN_EDGE = 3, 3


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(values.numel(), 1)


def _wrapped(angle: Tensor) -> Tensor:
    return (angle + math.pi) % math.tau - math.pi


def bin_loss(bins: Bins, truth: Tensor, wraps: bool = False) -> Tensor:
    true_bin = (truth[:, None] - bins.centres).abs().argmin(1)
    error = bins.values.gather(1, true_bin[:, None])[:, 0] - truth
    choice = F.cross_entropy(bins.logits, true_bin, reduction="none")
    return _mean(choice + RESIDUAL * (_wrapped(error) if wraps else error).abs() / bins.width)


def _placed(unit: Tensor, boxes: Tensor) -> Tensor:
    """Points of the unit box, in each of the N x 7 boxes."""
    return turned(unit * boxes[:, None, 3:6], boxes[:, 6:]) + boxes[:, None, :3]


def _corners(boxes: Tensor) -> Tensor:
    return _placed(boxes.new_tensor(UNIT_CORNERS), boxes)


def facing_nearest(boxes: Tensor, yaw: Tensor) -> Tensor:
    """As `Box.facing_nearest`. A wrong front is for the yaw's loss to punish, and not for every other one too."""
    quarters = ((yaw - boxes[..., 6]) / QUARTER_TURN).round().detach()[..., None]
    size = torch.where(quarters % 2 == 1, boxes[..., 3:5].flip(-1), boxes[..., 3:5])
    turned_yaw = _wrapped(boxes[..., 6:] + QUARTER_TURN * quarters)
    return torch.cat([boxes[..., :3], size, boxes[..., 5:6], turned_yaw], -1)


def overlap(boxes: Tensor, others: Tensor) -> Tensor:
    """Their IoU, as if the first had the axes of the second."""
    boxes, others = torch.broadcast_tensors(boxes, others)
    own, other = (x[..., 3:6].clamp(min=THINNEST_M) for x in (facing_nearest(boxes, others[..., 6]), others))
    apart = turned(boxes[..., :3] - others[..., :3], -others[..., 6]).abs()

    def volume(size: Tensor) -> Tensor:
        return size[..., 0] * size[..., 1] * size[..., 2]  # on a GPU, prod() compiles a kernel

    shared = volume(((own + other) / 2 - apart).relu().minimum(own.minimum(other)))
    return shared / (volume(own) + volume(other) - shared)


def level_from_camera(pitch: Tensor, roll: Tensor) -> Tensor:
    up = -torch.stack([roll.sin() * pitch.cos(), roll.cos() * pitch.cos(), pitch.sin()], -1)
    ahead = torch.stack([-roll.sin() * pitch.sin(), -roll.cos() * pitch.sin(), pitch.cos()], -1)
    return torch.stack([ahead, torch.linalg.cross(up, ahead), up], -2)


def layout_loss(layout: Layout, truth: Tensor, sized: Tensor) -> Tensor:
    """`sized` is 0 for a room of which only the angles count."""
    room = facing_nearest(truth[:, 2:], layout.yaw.value)
    angles = bin_loss(layout.pitch, truth[:, 0]) + bin_loss(layout.roll, truth[:, 1]) + bin_loss(layout.yaw, room[:, 6])
    box_errors = ((layout.centre - room[:, :3]).abs() + (layout.size - room[:, 3:6]).abs()) / room[:, 3:6]
    errors = RESIDUAL * box_errors.mean(1) + ROOM_OVERLAP * (1 - overlap(layout.room, room))
    return angles + (sized * errors).sum() / sized.sum().clamp(min=1)


def object_losses(placed: Placements, objects: Batch) -> dict[str, Tensor]:
    boxed, judged = objects["boxed"].nonzero(as_tuple=True), objects["judged"]
    centre, guess, box = (objects[name][boxed] for name in ("true_centre", "guesses", "true_box"))
    distance, yaw = (Bins(x.logits[boxed], x.values[boxed], x.centres, x.width) for x in (placed.distance, placed.yaw))
    offset = ((centre[:, :2] / centre[:, 2:].clamp(min=0.2) - guess[:, :2]) / guess[:, -2:]).clamp(-2, 2)
    size = facing_nearest(box, yaw.value)[:, 3:6]
    scores = F.binary_cross_entropy_with_logits(placed.score, objects["true_score"], reduction="none")
    return {
        "position": bin_loss(distance, centre.norm(dim=1)) + _mean((placed.offset[boxed] - offset).abs()),
        "yaw": bin_loss(yaw, box[:, 6], wraps=True),
        "size": RESIDUAL * _mean((placed.size[boxed] / size.clamp(min=0.02)).log().abs()),
        "score": SCORE * (scores * judged).sum() / judged.sum().clamp(min=1),
    }


def levelled_boxes(layout: Layout, placed: Placements) -> Tensor:
    centres = placed.centre @ level_from_camera(layout.pitch.value, layout.roll.value).mT
    return torch.cat([centres, placed.size, placed.yaw.value[..., None]], -1)


def cooperative_loss(layout: Layout, placed: Placements, rooms: Batch, objects: Batch) -> Tensor:
    """On boxes that the tilt and the objects' own parameters make together."""
    frames, slots = objects["boxed"].nonzero().T
    boxes = levelled_boxes(layout, placed)[frames, slots]
    corners, true_corners = _corners(boxes), _corners(facing_nearest(objects["true_box"][frames, slots], boxes[:, 6]))

    def rectangle(points: Tensor, pitch: Tensor, roll: Tensor) -> Tensor:
        optical = points @ level_from_camera(pitch, roll)[frames]
        rays = (optical[..., :2] / optical[..., 2:].clamp(min=0.2)).clamp(-0.7, 0.7)
        return torch.cat([rays.amin(1), rays.amax(1)], 1)

    seen = rectangle(corners, layout.pitch.value, layout.roll.value)
    truly_seen = rectangle(true_corners, *rooms["true_layout"].T[:2])
    room = layout.room[frames]
    in_room = turned(corners - room[:, None, :3], -room[:, 6:])
    # What is seen through a door belongs to another room.
    true_room, true_centres = rooms["true_layout"][frames, 2:], objects["true_box"][frames, slots, :3]
    belongs = (turned(true_centres - true_room[:, :3], -true_room[:, 6]).abs() < true_room[:, 3:6] / 2).all(1)
    outside = (in_room.abs() - room[:, None, 3:6] / 2).relu() * belongs[:, None, None]
    terms = ((CORNERS, corners - true_corners), (REPROJECTION, seen - truly_seen), (OUTSIDE, outside))
    return torch.stack([w * _mean(F.smooth_l1_loss(x, torch.zeros_like(x), reduction="none")) for w, x in terms]).sum()


def _nearest(points: Tensor, targets: Tensor) -> Tensor:
    """The index of each point's nearest target."""
    with torch.no_grad():
        return torch.baddbmm(targets.square().sum(-1)[:, None], points, targets.mT, alpha=-2).min(-1).indices


def _squared_distances(points: Tensor, targets: Tensor) -> Tensor:
    return (points - targets.take_along_dim(_nearest(points, targets)[..., None], 1)).square().sum(-1)


def _surface_points(vertices: Tensor, template: Template, kept_faces: Tensor | float = 1.0) -> Tensor:
    triangles = take(vertices, template.faces)
    areas = torch.linalg.cross(*triangles.detach().diff(dim=2).unbind(2)).norm(dim=-1) * kept_faces + 1e-9
    chosen = triangles.take_along_dim(
        torch.multinomial(areas, len(template.faces) // FACES_TO_A_SAMPLE, True)[..., None, None], 1
    )
    return (F.normalize(torch.empty_like(chosen[..., :1]).exponential_(), 1, 2) * chosen).sum(2)


def global_loss(shapes: Shapes, template: Template, boxes: Tensor, true_points: Tensor) -> Tensor:
    """From the points that were measured on each object to its placed mesh."""
    surface = _placed(_surface_points(shapes.vertices, template, shapes.kept_faces), boxes)
    return GLOBAL * _squared_distances(true_points, surface).mean()


def is_on_surface(points: Tensor, surface: Tensor, spacing: Tensor) -> Tensor:
    """Whether each point is no farther from the true surface than the true points there are from each other."""
    nearest = _nearest(points, surface)
    return (points - surface.take_along_dim(nearest[..., None], 1)).norm(dim=-1) <= spacing.gather(1, nearest)


def mesh_losses(shapes: Shapes, template: Template, batch: Batch) -> dict[str, Tensor]:
    surface = batch["surface"]
    some = surface[:, torch.randperm(surface.shape[1], device=surface.device)[: len(template.faces) // 2]]
    stages = (_surface_points(shapes.deformed, template), _surface_points(shapes.vertices, template, shapes.kept_faces))
    (excess, lack), cut = ((_squared_distances(x, some).mean(), _squared_distances(some, x).mean()) for x in stages)
    # Before the cut it matters more to reach each part, such as a leg, than to leave no web between them.
    chamfer = (0.5 * excess + 1.5 * lack + sum(cut)) / 2
    edges = torch.randperm(len(template.edges), device=surface.device)[: len(template.faces) // FACES_TO_AN_EDGE]
    wanted = is_on_surface(shapes.edge_middles[:, edges], surface, batch["spacing"]).float()
    # Training may take a coarser sphere, whose squared lengths are larger by this much.
    coarseness = 20 * 4**SPHERE_SUBDIVISIONS / len(template.faces)
    lengths = take(shapes.deformed, template.edges).diff(dim=2).square().sum(-1).mean()
    kinks = template.kinks(shapes.vertices, shapes.rim).square().sum() / shapes.rim.amax(-1).sum().clamp(min=1)
    return {
        "chamfer": CHAMFER * chamfer,
        "edge_length": EDGE_LENGTH * lengths / coarseness,
        "boundary": BOUNDARY * kinks / coarseness,
        "edge_classifier": EDGE_CLASSIFIER * F.binary_cross_entropy_with_logits(shapes.edge_logits[:, edges], wanted),
    }

"""The detector's losses, and the truth for what it proposes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psd_perception.network.scene.detector import Cells, Proposals, Votes
from psd_perception.training.batches import Batch
from psd_perception.training.scene.losses import facing_nearest, overlap
from psd_perception.training.scene.rooms import GOOD_IOU, UNKNOWN_KIND

KIND, QUALITY = 20.0, 10.0
VOTES = Votes(*map(torch.tensor, (12.0, 6.0, 5.0, 2.0, 4.0)))
LEAST_IOU = 0.05  # of a proposal that is to learn an object's box


def _of(values: Tensor, indices: Tensor) -> Tensor:
    """For each frame, these of its rows."""
    return values[torch.arange(len(values), device=values.device)[:, None], indices]


def cell_losses(cells: Cells, rooms: Batch, objects: Batch) -> dict[str, Tensor]:
    owners, kinds = rooms["cell_owners"].clamp(min=0), rooms["cell_kinds"]
    owned = (rooms["cell_owners"] >= 0) * rooms["boxed"][:, None]
    # A small object counts for nearly as much as a large one.
    sizes = torch.zeros_like(objects["volume_yaw"]).scatter_add_(1, owners, owned)
    weights = owned * _of(sizes, owners).clamp(min=2) ** -0.7
    weights = weights / weights.sum().clamp(min=1)
    boxes = _of(objects["voted_box"], owners)
    true = Votes.of_boxes(boxes)
    errors = Votes(*((vote - wanted).abs().sum(-1) for vote, wanted in zip(cells.votes, true, strict=True)))
    # Squared, so that a front that cannot be told comes out short.
    front = (cells.votes.front - true.front).square().sum(-1) * (1 - rooms["derived"][:, None])
    errors = errors._replace(centre=errors.centre / (0.5 + true.log_size[..., 0].exp()), front=front)
    quality = overlap(cells.votes.boxes.detach(), boxes)
    quality = F.binary_cross_entropy_with_logits(cells.quality, quality, reduction="none")
    kind = F.cross_entropy(cells.logits.flatten(0, 1), kinds.flatten(), ignore_index=UNKNOWN_KIND, reduction="sum")
    found = {
        f"vote_{name}": float(w) * (weights * x).sum() for name, w, x in zip(Votes._fields, VOTES, errors, strict=True)
    }
    known = (kinds != UNKNOWN_KIND).sum().clamp(min=1)
    return found | {"vote_kind": KIND * kind / known, "vote_quality": QUALITY * (weights * quality).sum()}


def matched(proposals: Proposals, rooms: Batch, objects: Batch) -> Batch:
    """The object network's inputs and truth. Of the proposals for one object, only the best is to score."""
    iou = overlap(proposals.boxes[:, :, None], objects["voted_box"][:, None]) * objects["exists"][:, None]
    iou = iou * (proposals.present * rooms["boxed"][:, None])[..., None]
    right_kind = objects["kind"].argmax(-1)[:, None] == proposals.kinds.argmax(-1)[..., None]
    owner = (iou * (0.2 + right_kind)).argmax(-1)
    own = F.one_hot(owner, iou.shape[-1]) * iou
    merit = own.sqrt() * right_kind * proposals.strength[..., None]
    is_best = (merit == merit.amax(1, keepdim=True)) & (merit > 0)
    truth = {name: _of(objects[name], owner) for name in ("true_box", "true_centre", "row")}
    # A derived box has no true front.
    unfronted = facing_nearest(truth["true_box"], proposals.guesses[..., 6])
    truth["true_box"] = torch.where(rooms["derived"][:, None, None] > 0, unfronted, truth["true_box"])
    # A proposal is neither right nor wrong where there are no labels, or on something that has no box.
    judged = (_of(rooms["cell_kinds"], proposals.seeds) == 0) | (_of(rooms["cell_owners"], proposals.seeds) >= 0)
    return truth | {
        "cues": proposals.cues,
        "guesses": proposals.guesses,
        "present": proposals.present,
        "boxed": (own.sum(-1) > LEAST_IOU).float(),
        "true_score": ((own * is_best).sum(-1) / GOOD_IOU).clamp(max=1),
        "judged": judged * proposals.present * rooms["boxed"][:, None],
    }

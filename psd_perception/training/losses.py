"""The losses of the three tasks. Pixels without ground truth take no part in any of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psd_perception.network.network import Prediction
from psd_perception.network.spec import Task
from psd_perception.training.batches import Batch
from psd_perception.training.distributed import largest, total
from psd_perception.training.recipe import Losses, Recipe

EDGE_STRIDES, FINEST_STRIDES = (1, 2, 4, 8), (1, 2)
EDGE_WEIGHT = 0.4
DOUBT_WEIGHT = 0.04
BERHU_THRESHOLD = 0.2  # of the batch's largest error (Laina et al., 2016)
SCALE_INVARIANCE = 0.85
SMEARED_STEP = 0.02  # how far the log depth is off its neighbours' mean, beside an edge


def _masked_mean(values: Tensor, known: Tensor) -> Tensor:
    """Over the whole batch, however many processes share it."""
    weighted, count = total(torch.stack([(values * known).sum(), known.sum()]))
    return weighted / count.clamp(min=1)


def _at_scale_of(predicted: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The truth with the prediction's size, and where all that went into a pixel is known."""
    pooled = F.avg_pool2d(truth, truth.shape[-1] // predicted.shape[-1])
    return pooled.nan_to_num(), pooled[:, :1].isfinite()


def shape_and_edges(error: Tensor, known: Tensor, emphasis: Tensor, sharpness: Tensor | float = 1.0) -> Tensor:
    """`sharpness` weights each frame's finest gradients."""
    # A frame's scale is ambiguous, and its shape is not: the shape gets a term of its own.
    frame_bias = error.sum((2, 3), keepdim=True) / known.sum((2, 3), keepdim=True).clamp(min=1)
    loss = _masked_mean(error.abs() + (error - frame_bias).abs(), known * emphasis)
    for stride in EDGE_STRIDES:
        sparse, sparse_known = error[..., ::stride, ::stride], known[..., ::stride, ::stride]
        for axis in (2, 3):
            if sparse.shape[axis] > 1:
                both_known = sparse_known.unfold(axis, 2, 1).all(-1)
                weight = EDGE_WEIGHT * (sharpness if stride in FINEST_STRIDES else 1.0)
                loss = loss + _masked_mean(weight * sparse.diff(dim=axis).abs(), both_known)
    return loss


def berhu(error: Tensor, known: Tensor) -> Tensor:
    size = error.abs()
    threshold = (BERHU_THRESHOLD * largest(size.max())).clamp(min=1e-6)
    return _masked_mean(torch.where(size <= threshold, size, (size**2 + threshold**2) / (2 * threshold)), known)


def scale_invariant(error: Tensor, known: Tensor) -> Tensor:
    variance = _masked_mean(error**2, known) - SCALE_INVARIANCE * _masked_mean(error, known) ** 2
    return (variance + 1e-8).sqrt() * (total(known.sum().float()) > 0)


def _beside_edges(log_depth: Tensor) -> Tensor:
    off_mean = (log_depth - F.avg_pool2d(F.pad(log_depth, (2,) * 4, "replicate"), 5, 1)).abs()
    return F.max_pool2d((off_mean > SMEARED_STEP).float(), 3, 1, 1).bool()


def depth_loss(
    predicted: Tensor, truth: Tensor, settings: Losses, exact: Tensor | None = None, below_floor: Tensor | None = None
) -> Tensor:
    """The last two are for the finest prediction: the frames whose truth is right at its edges, and the drops."""
    sharpness: Tensor | float = 1.0
    if exact is not None and settings.rendered_edges:
        exact = exact.view(-1, 1, 1, 1)
        sharpness = settings.rendered_edges * exact
        truth = truth.masked_fill(_beside_edges(truth) & ~exact, torch.nan)
    truth, known = _at_scale_of(predicted, truth)
    log_depth, log_spread = predicted.split(1, 1)
    error = (log_depth - truth) * known
    if settings.depth == "berhu":
        loss = berhu((log_depth.exp() - truth.exp()) * known, known)
    elif settings.depth == "scale_invariant":
        loss = scale_invariant(error, known)
    else:
        emphasis = torch.exp(settings.far_emphasis * truth)
        if below_floor is not None:
            emphasis = torch.where(below_floor, settings.drop_emphasis * emphasis, emphasis)
        loss = shape_and_edges(error, known, emphasis, sharpness)
    # A Laplace likelihood, detached so that doubt cannot excuse a wrong depth.
    return loss + DOUBT_WEIGHT * _masked_mean(error.detach().abs() * torch.exp(-log_spread) + log_spread, known)


def label_loss(logits: Tensor, truth: Tensor, class_weights: Tensor, dice_weight: float) -> Tensor:
    batch, classes, height, width = logits.shape
    # Each cell's target is the histogram of the labels that it covers.
    cell = truth.shape[-1] // width
    members = truth.long().view(batch, height, cell, width, cell).transpose(2, 3).reshape(-1, cell * cell)
    counts = logits.new_zeros(len(members), classes + 1).scatter_add_(1, members, logits.new_ones(members.shape))
    target = counts[:, 1:] / cell**2
    log_shares = logits.permute(0, 2, 3, 1).reshape(-1, classes).log_softmax(1)
    shares = log_shares.exp() * target.sum(1, keepdim=True)
    sums = [each.sum(0) for each in (target, target * log_shares, shares, shares * target)]
    areas, log_likelihoods, claimed, overlaps = total(torch.stack(sums))
    cross_entropy = -(log_likelihoods * class_weights).sum() / (areas * class_weights).sum().clamp(min=1)
    # Dice gives a small class the same say as a wall, as mIoU does.
    dice, present = (
        2 * overlaps / (claimed + areas).clamp(min=1),
        areas > 0.0005 * total(areas.new_tensor(len(members))),
    )
    return cross_entropy + dice_weight * ((1 - dice) * present).sum() / present.sum().clamp(min=1)


def normal_loss(predicted: Tensor, truth: Tensor, kind: str) -> Tensor:
    truth, known = _at_scale_of(predicted, truth)
    chord = F.normalize(predicted, dim=1) - F.normalize(truth, dim=1)
    if kind == "l1":
        return _masked_mean(chord.abs().sum(1, keepdim=True), known)
    return _masked_mean((chord.square().sum(1, keepdim=True) + 1e-4).sqrt(), known)


def implied_normals(log_depth: Tensor, focal: float) -> Tensor:
    """Of any length, for a centred camera with that focal length in the map's own pixels."""
    down, across = torch.gradient(log_depth, dim=(2, 3))
    rows, columns = (torch.arange(side, device=log_depth.device) - (side - 1) / 2 for side in log_depth.shape[2:])
    return torch.cat([focal * across, focal * down, -1 - columns * across - rows[:, None] * down], 1)


def task_losses(scales: list[Prediction], batch: Batch, recipe: Recipe, class_weights: Tensor) -> dict[str, Tensor]:
    """Each task's weighted loss, summed over the scales."""
    settings = recipe.losses

    def loss(task: Task, predicted: Tensor) -> Tensor:
        if task == "labels":
            return label_loss(predicted, batch[task], class_weights, settings.dice)
        if task == "depth":
            details = (batch.get("exact"), batch.get("below_floor")) if predicted is finest[task] else ()
            return depth_loss(predicted, batch[task], settings, *details)
        return normal_loss(predicted, batch[task], settings.normals)

    *coarse, finest = scales
    losses: dict[str, Tensor] = {
        task: settings.weights.get(task, 1.0)
        * (loss(task, finest[task]) + settings.coarse_scales * sum(loss(task, scale[task]) for scale in coarse))
        for task in finest
    }
    if settings.depth_normals and "depth" in finest:
        log_depth = finest["depth"][:, :1]
        implied = implied_normals(log_depth, recipe.network.canonical_focal / recipe.network.depth_stride)
        losses["depth_normals"] = settings.depth_normals * normal_loss(implied, batch["normals"], settings.normals)
    return losses


def label_divergence(logits: Tensor, target_logits: Tensor) -> Tensor:
    """Each frame's mean Kullback-Leibler divergence."""
    own, target = logits.log_softmax(1), target_logits.log_softmax(1)
    return F.kl_div(own, target, reduction="none", log_target=True).sum(1).mean((1, 2))


def label_drift(scales: list[Prediction], before: list[Prediction], batch: Batch) -> Tensor:
    """How far the labels have moved from an earlier model's, in the frames that have none of their own."""
    divergence = label_divergence(scales[-1]["labels"], before[-1]["labels"])
    return _masked_mean(divergence, batch["labels"].flatten(1).amax(1) == 0)

"""The losses of the three tasks. Pixels without ground truth take no part in any of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psd_perception.network.model import Prediction
from psd_perception.training.batches import Batch

SCALE_WEIGHTS = (0.2, 0.3, 1.0)
TASK_WEIGHTS = {"depth": 2.5, "labels": 1.0, "normals": 2.0}
EDGE_STRIDES = (1, 2, 4, 8)


def _masked_mean(values: Tensor, known: Tensor) -> Tensor:
    return (values * known).sum() / known.sum().clamp(min=1)


def _at_scale_of(predicted: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The truth with the prediction's size, and where all that went into a pixel is known."""
    pooled = F.avg_pool2d(truth, truth.shape[-1] // predicted.shape[-1])
    return pooled.nan_to_num(), pooled[:, :1].isfinite()


def depth_loss(predicted: Tensor, truth: Tensor, far_emphasis: float) -> Tensor:
    truth, known = _at_scale_of(predicted, truth)
    error, log_spread = (predicted[:, :1] - truth) * known, predicted[:, 1:]
    # A frame's scale is ambiguous, and its shape is not: the shape gets a term of its own.
    frame_bias = error.sum((2, 3), keepdim=True) / known.sum((2, 3), keepdim=True).clamp(min=1)
    loss = _masked_mean(error.abs() + (error - frame_bias).abs(), known * torch.exp(far_emphasis * truth))
    for stride in EDGE_STRIDES:
        sparse, sparse_known = error[..., ::stride, ::stride], known[..., ::stride, ::stride]
        for axis in (2, 3):
            if sparse.shape[axis] > 1:
                both_known = sparse_known.unfold(axis, 2, 1).all(-1)
                loss = loss + 0.4 * _masked_mean(sparse.diff(dim=axis).abs(), both_known)
    # A Laplace likelihood, detached so that doubt cannot excuse a wrong depth.
    return loss + 0.04 * _masked_mean(error.detach().abs() * torch.exp(-log_spread) + log_spread, known)


def label_loss(logits: Tensor, truth: Tensor, class_weights: Tensor) -> Tensor:
    batch, classes, height, width = logits.shape
    # Each cell's target is the histogram of the labels that it covers.
    cell = truth.shape[-1] // width
    members = truth.view(batch, height, cell, width, cell).transpose(2, 3).reshape(-1, cell * cell)
    counts = logits.new_zeros(len(members), classes + 1).scatter_add_(1, members, logits.new_ones(members.shape))
    target = counts[:, 1:] / cell**2
    log_shares = logits.permute(0, 2, 3, 1).reshape(-1, classes).log_softmax(1)
    areas = target.sum(0)
    cross_entropy = -((target * log_shares).sum(0) * class_weights).sum() / (areas * class_weights).sum().clamp(min=1)
    # Dice gives a small class the same say as a wall, as mIoU does.
    shares = log_shares.exp() * target.sum(1, keepdim=True)
    dice = 2 * (shares * target).sum(0) / (shares.sum(0) + areas).clamp(min=1)
    return cross_entropy + 0.75 * _masked_mean(1 - dice, areas > 0.0005 * len(members))


def normal_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    truth, known = _at_scale_of(predicted, truth)
    chord = F.normalize(predicted, dim=1) - F.normalize(truth, dim=1)
    return _masked_mean((chord.square().sum(1, keepdim=True) + 1e-4).sqrt(), known)


def task_losses(
    scales: list[Prediction], batch: Batch, class_weights: Tensor, far_emphasis: float = 0
) -> dict[str, Tensor]:
    """Each task's weighted loss, summed over the scales."""

    def loss(task: str, predicted: Tensor) -> Tensor:
        if task == "labels":
            return label_loss(predicted, batch[task], class_weights)
        if task == "depth":
            return depth_loss(predicted, batch[task], far_emphasis)
        return normal_loss(predicted, batch[task])

    return {
        task: TASK_WEIGHTS[task]
        * torch.stack([w * loss(task, scale[task]) for w, scale in zip(SCALE_WEIGHTS, scales, strict=True)]).sum()
        for task in scales[-1]
    }

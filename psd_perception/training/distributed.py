"""Sums over the whole batch, when several processes each hold a part of it."""

import torch.distributed as group
from torch import Tensor


def is_first() -> bool:
    return not group.is_initialized() or group.get_rank() == 0


def total(part: Tensor) -> Tensor:
    """The sum of every process's part, with the gradient that is right once the processes' gradients are averaged."""
    if not group.is_initialized():
        return part
    whole = part.detach().clone()
    group.all_reduce(whole)
    return whole + (part - part.detach()) * group.get_world_size()


def largest(part: Tensor) -> Tensor:
    """Without a gradient."""
    whole = part.detach().clone()
    if group.is_initialized():
        group.all_reduce(whole, group.ReduceOp.MAX)
    return whole

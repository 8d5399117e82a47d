"""The optimiser, and its learning rates over a run."""

import torch

from psd_perception.training.recipe import RateStep, Schedule
from psd_perception.training.teaching import Student

WARM_UP_SHARE = 0.025
SGD_MOMENTUM = 0.9


def make_optimiser(student: Student, schedule: Schedule) -> torch.optim.Optimizer:
    """Each pretrained layer learns more slowly than the one above it."""
    rates = {}
    layers = student.network.encoder.layers()
    for index, layer in enumerate(layers):
        for parameter in layer:
            parameter.requires_grad_(index >= schedule.frozen_layers)
            rates[parameter] = schedule.encoder_learning_rate * schedule.layer_decay ** (len(layers) - 1 - index)
    members: dict[tuple[float, float, bool], list[torch.nn.Parameter]] = {}
    for name, parameter in student.named_parameters():
        if parameter.requires_grad:
            decay = schedule.weight_decay if parameter.ndim > 1 and "diffusion" not in name else 0.0
            key = (rates.get(parameter, schedule.learning_rate), decay, parameter in rates)
            members.setdefault(key, []).append(parameter)
    groups = [
        {"params": group, "peak_lr": rate, "weight_decay": decay, "pretrained": pretrained}
        for (rate, decay, pretrained), group in members.items()
    ]
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=SGD_MOMENTUM)
    if schedule.optimiser == "adam":
        return torch.optim.Adam(groups, fused=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def set_rates(optimiser: torch.optim.Optimizer, schedule: Schedule, done: float) -> None:
    """`done` is the share of the run that has passed."""
    step = RateStep(at=0) if schedule.rate_steps else RateStep(at=0, encoder=1 - done, rest=1 - done)
    step = max((each for each in schedule.rate_steps if each.at <= done), key=lambda each: each.at, default=step)
    for group in optimiser.param_groups:
        factor, warm_up = (
            (step.encoder, schedule.encoder_warm_up) if group["pretrained"] else (step.rest, WARM_UP_SHARE)
        )
        group["lr"] = group["peak_lr"] * min(0.02 + done / warm_up, factor)

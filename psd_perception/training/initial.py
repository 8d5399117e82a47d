"""The weights that a run starts from."""

import logging
import math

import torch

from psd_perception.errors import PsdError
from psd_perception.network.building import build_network
from psd_perception.network.network import Network
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training.recipe import Recipe, TaskVector

log = logging.getLogger(__name__)


def initial_network(recipe: Recipe) -> Network:
    """A pretrained encoder, or else all of the start model that fits the recipe's network."""
    spec, schedule = recipe.network, recipe.schedule
    if not recipe.start:
        return build_network(spec, schedule.pretrained)
    trained = load_network(Checkpoint.open(recipe.start))
    if trained.spec.encoder != spec.encoder:
        raise PsdError(f"{recipe.start} has the encoder {trained.spec.encoder}, and the recipe asks for {spec.encoder}")
    if recipe.task_vector:
        _add_task_vector(trained, recipe.task_vector)
    # For a larger input, the pretrained position embedding has detail that the start model's has lost.
    enlarged = schedule.pretrained and math.prod(spec.input_shapes[0]) > math.prod(trained.spec.input_shapes[0])
    network = build_network(spec, pretrained=enlarged)
    if not enlarged:
        trained.encoder.fix_input_shape(spec.input_shapes[0])
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    # Another list of classes needs new heads, even if it is just as long.
    other_classes = trained.spec.classes != spec.classes
    fitting = {
        name: value
        for name, value in trained.state_dict().items()
        if shapes.get(name) == value.shape and not (other_classes and ".heads.labels." in name)
    }
    if fresh := network.load_state_dict(fitting, strict=False).missing_keys:
        log.info(
            "%d of %d tensors are not in %s and start afresh, as %s", len(fresh), len(shapes), recipe.start, fresh[0]
        )
    return network


def _add_task_vector(network: Network, vector: TaskVector) -> None:
    before, after = Checkpoint.open(vector.before), Checkpoint.open(vector.after)
    if not before.spec.encoder == after.spec.encoder == network.spec.encoder:
        raise PsdError(f"the task_vector's models must have the start model's encoder, {network.spec.encoder}")
    old, new = before.weights(), after.weights()
    for name, values in network.state_dict().items():
        fits = name in old and name in new and old[name].shape == new[name].shape == values.shape
        if fits and values.is_floating_point():
            values.add_(torch.from_numpy(new[name] - old[name]), alpha=vector.scale)


def label_keeper(recipe: Recipe) -> Network | None:
    """The start model, if its labels can stand in for those that the data lacks."""
    if not recipe.start or "labels" not in recipe.network.tasks:
        return None
    start = Checkpoint.open(recipe.start)
    return (
        load_network(start) if "labels" in start.spec.tasks and start.spec.classes == recipe.network.classes else None
    )

"""Learning from a larger model: its predictions and its features, on the very images that the student sees.

A few hundred frames are soon known by heart, by the teacher too. So some images are mixed with each other, which
gives scenes that neither has met, and there the teacher's answer is the only truth.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.errors import PsdError
from psd_perception.network.network import Network, Prediction
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training.batches import Batch
from psd_perception.training.losses import depth_loss, label_divergence, normal_loss
from psd_perception.training.recipe import Recipe, Teaching

BLENDED_SHARE = 0.35  # of the mixed images; the rest get a piece of the other one pasted in


def mix_images(batch: Batch, share: float) -> Batch:
    """Mixes each of the last images with the one before it, and takes away their truth."""
    images = batch["image"]
    count, (height, width), device = round(share * len(images)), images.shape[1:3], images.device

    def span(length: int, least: float, most: float) -> Tensor:
        size = torch.empty(count, 1, device=device).uniform_(least, most).clamp(max=1)
        along = torch.linspace(0, 1, length, device=device) - torch.rand_like(size) * (1 - size)
        return (along >= 0) & (along <= size)

    pasted = span(height, 0.4, 1.4)[:, :, None] & span(width, 0.25, 0.7)[:, None]
    blended, opacity = torch.rand(2, count, 1, 1, device=device)
    weight = torch.where(blended < BLENDED_SHARE, opacity / 2, pasted)[..., None]
    mixed = {name: values.clone() for name, values in batch.items()}
    last = slice(len(images) - count, None)
    mixed["image"][last] = torch.lerp(images[last].float(), images.roll(1, 0)[last].float(), weight).round()
    mixed["labels"][last], mixed["depth"][last], mixed["normals"][last] = 0, math.nan, math.nan
    return mixed


class Teacher:
    def __init__(self, teaching: Teaching, recipe: Recipe, device: torch.device) -> None:
        checkpoint, student = Checkpoint.open(teaching.model), recipe.network
        for name in ("architecture", "tasks", "classes"):
            if getattr(checkpoint.spec, name) != getattr(student, name):
                raise PsdError(f"the teacher {teaching.model} and the recipe differ in network.{name}")
        self.network, self.teaching, self._losses = load_network(checkpoint).to(device), teaching, recipe.losses
        self._zoom = student.canonical_focal / checkpoint.spec.canonical_focal

    @torch.no_grad()
    def answer(self, images: Tensor) -> tuple[Prediction, Tensor]:
        """The finest prediction, for the student's canonical camera, and the coarsest features."""
        pyramid = self.network.encode(images)
        prediction = self.network.decode(pyramid)[-1]
        if "depth" in prediction:
            prediction["depth"] = prediction["depth"][:, :1] + math.log(self._zoom)
        if "normals" in prediction:
            prediction["normals"][:, :2] *= self._zoom
        # A transformer has a few channels that dwarf the rest.
        return prediction, F.batch_norm(pyramid[0].float(), None, None, training=True)

    def losses(self, learned: Prediction, guessed: Tensor, answer: tuple[Prediction, Tensor]) -> dict[str, Tensor]:
        (taught, features), settings = answer, self._losses

        def loss(task: str, predicted: Tensor, target: Tensor) -> Tensor:
            if task == "labels":
                return label_divergence(predicted, target).mean()
            if task == "depth":
                return depth_loss(predicted, target, settings)
            return normal_loss(predicted, target, settings.normals)

        weight = self.teaching.predictions
        return {
            f"taught_{task}": weight * settings.weights.get(task, 1.0) * loss(task, learned[task], taught[task])
            for task in learned
        } | {"taught_features": self.teaching.features * F.smooth_l1_loss(guessed.float(), features)}


class Student(nn.Module):
    """The network, with a layer that guesses a teacher's features from its own. That layer is not kept."""

    def __init__(self, network: Network, teacher: Teacher | None) -> None:
        super().__init__()
        self.network = network
        self.guess: nn.Module = nn.Identity()
        if teacher:
            self.guess = nn.Conv2d(network.encoder.channels[0], teacher.network.encoder.channels[0], 1)

    def forward(self, images: Tensor) -> tuple[list[Prediction], Tensor]:
        pyramid = self.network.encode(images)
        return self.network.decode(pyramid), self.guess(pyramid[0])

"""Learning from a larger model: its predictions and its features, on the very images that the student sees.

A few hundred frames are soon known by heart, by the teacher too. So some images are mixed with each other, which
gives scenes that neither has met, and there the teacher's answer is the only truth. Rendered frames take no part:
their truth is exact, and they are not few.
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
    """Mixes each of the last real images with the one before it, and takes away their truth."""
    real = (~batch["exact"]).nonzero()[:, 0]
    images = batch["image"][real]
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
    rows = real[last]
    mixed["image"][rows] = torch.lerp(images[last].float(), images.roll(1, 0)[last].float(), weight).round().byte()
    mixed["labels"][rows], mixed["depth"][rows], mixed["normals"][rows] = 0, math.nan, math.nan
    return mixed


def _resized(maps: Tensor, shape: tuple[int, int]) -> Tensor:
    return F.interpolate(maps.float(), shape, mode="bilinear")


class Teacher:
    def __init__(self, teaching: Teaching, recipe: Recipe, device: torch.device) -> None:
        checkpoint, student = Checkpoint.open(teaching.model), recipe.network
        for name in ("architecture", "tasks", "classes"):
            if getattr(checkpoint.spec, name) != getattr(student, name):
                raise PsdError(f"the teacher {teaching.model} and the recipe differ in network.{name}")
        self.network, self.teaching, self._losses = load_network(checkpoint).to(device), teaching, recipe.losses
        self._focal = student.canonical_focal

    @torch.no_grad()
    def answer(self, images: Tensor) -> tuple[Prediction, Tensor]:
        """The finest prediction, for the student's canonical camera, and the coarsest features."""
        spec, (height, width) = self.network.spec, images.shape[1:3]
        if self.teaching.own_shapes:
            shape = min(spec.input_shapes, key=lambda own: abs(math.log(own[0] / own[1] * width / height)))
            images = _resized(images.permute(0, 3, 1, 2), shape).permute(0, 2, 3, 1)
        enlarged_y, enlarged_x = images.shape[1] / height, images.shape[2] / width

        def for_student(maps: Tensor) -> Tensor:
            return _resized(maps, (round(maps.shape[2] / enlarged_y), round(maps.shape[3] / enlarged_x)))

        pyramid = self.network.encode(images)
        prediction = {task: for_student(maps) for task, maps in self.network.decode(pyramid)[-1].items()}
        zoom = self._focal * enlarged_x / spec.canonical_focal
        if "depth" in prediction:
            prediction["depth"] = prediction["depth"][:, :1] + math.log(zoom)
        if "normals" in prediction:
            prediction["normals"][:, :2] *= zoom
        # A transformer has a few channels that dwarf the rest.
        return prediction, F.batch_norm(for_student(pyramid[0]), None, None, training=True)

    def losses(
        self, learned: Prediction, guessed: Tensor, answer: tuple[Prediction, Tensor] | None, real: Tensor
    ) -> dict[str, Tensor]:
        """`answer` is for the `real` frames, and None without any.

        Every loss is computed even then, because the processes of a run sum them together.
        """
        taught, features = answer or ({task: each[real] for task, each in learned.items()}, guessed[real])
        settings, count = self._losses, real.sum().clamp(min=1)

        def loss(task: str, predicted: Tensor, answered: Tensor) -> Tensor:
            if task == "labels":
                return label_divergence(predicted[real], answered).sum() / count
            target = answered.new_full((len(real), *answered.shape[1:]), math.nan)
            target[real] = answered.detach()
            if task == "depth":
                return depth_loss(predicted, target[:, :1], settings, torch.zeros_like(real))
            return normal_loss(predicted, target, settings.normals)

        weight = self.teaching.predictions
        feature_loss = F.smooth_l1_loss(guessed[real].float(), features.float(), reduction="mean" if answer else "sum")
        return {
            f"taught_{task}": weight * settings.weights.get(task, 1.0) * loss(task, learned[task], taught[task])
            for task in learned
            if task in self.teaching.tasks
        } | {"taught_features": self.teaching.features * feature_loss}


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

"""Trains a network that reads images, in one process or in several under torchrun."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from timm.layers import set_fused_attn
from torch import Tensor
from torch.utils.data import DataLoader

from psd_perception.datasets.data_set import DataSet
from psd_perception.network.building import build_network
from psd_perception.network.network import Network
from psd_perception.training.batches import Batch, Batches
from psd_perception.training.initial import initial_network, label_keeper
from psd_perception.training.loop import StepResult, Trainer, run
from psd_perception.training.losses import label_drift, task_losses
from psd_perception.training.optimiser import make_optimiser, set_rates
from psd_perception.training.pictures import draw_example
from psd_perception.training.precision import choose_precision
from psd_perception.training.recipe import Recipe
from psd_perception.training.state import STATE_FILE, Progress
from psd_perception.training.teaching import Student, Teacher, mix_images

GRADIENT_NORM_LIMIT = 5.0
LABEL_DRIFT_WEIGHT = 4.0


class NetworkTrainer(Trainer):
    recipe: Recipe

    def __init__(
        self, recipe: Recipe, network: Network, data_sets: Sequence[DataSet], accelerator: Accelerator, workers: int
    ) -> None:
        self.recipe, self.pace = recipe, recipe.schedule
        self._accelerator, self._workers, device = accelerator, workers, accelerator.device
        self._teacher = Teacher(recipe.teaching, recipe, device) if recipe.teaching else None
        self._keeper = None if all(each.has_labels for each in data_sets) else label_keeper(recipe)
        self._batches = Batches(data_sets, recipe, accelerator.process_index, accelerator.num_processes)
        self._class_weights = self._batches.class_weights().to(device)
        self._batch_norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        self.model = Student(network, self._teacher)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = make_optimiser(self.model, recipe.schedule)
        self._prepared_model, self._prepared_optimiser = accelerator.prepare(self.model, self.optimiser)

    def batches(self, first_step: int) -> Iterator[Batch]:
        device, numbers = self._accelerator.device, itertools.count(first_step)
        pinned = device.type == "cuda"
        for batch in DataLoader(self._batches, None, sampler=numbers, num_workers=self._workers, pin_memory=pinned):
            yield {name: value.to(device, non_blocking=True) for name, value in batch.items()}

    def forward(self, batch: Batch, step: int, done: float) -> StepResult:
        schedule, accelerator, teacher = self.recipe.schedule, self._accelerator, self._teacher
        set_rates(self.optimiser, schedule, done)
        for norm in self._batch_norms:
            norm.train(done < schedule.freeze_statistics_at)
        torch.manual_seed(hash((schedule.seed, step, accelerator.process_index)))
        if teacher:
            batch, real = mix_images(batch, teacher.teaching.mixed_share), ~batch["exact"]
            # First, so that a GPU is busy with it while the student's many small steps are queued.
            with accelerator.autocast():
                answer = teacher.answer(batch["image"][real]) if real.any() else None
        scales, guessed_features = self._prepared_model(batch["image"])
        losses = task_losses(scales, batch, self.recipe, self._class_weights)
        if teacher:
            losses |= teacher.losses(scales[-1], guessed_features, answer, real)
        if self._keeper:
            with accelerator.autocast():
                before = self._keeper.to(accelerator.device)(batch["image"])
            losses["label_drift"] = LABEL_DRIFT_WEIGHT * label_drift(scales, before, batch)
        return StepResult(losses, partial(draw_example, batch, scales[-1], self.recipe.network.classes))

    def update(self, loss: Tensor) -> None:
        self._accelerator.backward(loss)
        self._accelerator.clip_grad_norm_(self.model.parameters(), GRADIENT_NORM_LIMIT)
        self._prepared_optimiser.step()
        self._prepared_optimiser.zero_grad()


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    data_sets: Sequence[DataSet]
    folder: Path


def train(jobs: Sequence[Job], precision: str, workers: int) -> list[tuple[Network, Progress]]:
    """One after another, since a process group can be set up only once. Only the first process gets the results."""
    mixed = choose_precision(precision).replace("fp32", "no")
    accelerator = Accelerator(mixed_precision=mixed, cpu=not torch.cuda.is_available())
    first, results = accelerator.is_main_process, []
    # At a few hundred tokens, torch's fused CPU attention is slower than two matrix products.
    set_fused_attn(accelerator.device.type != "cpu")
    for job in jobs:
        recipe = job.recipe
        torch.manual_seed(recipe.schedule.seed)
        network = build_network(recipe.network) if (job.folder / STATE_FILE).exists() else initial_network(recipe)
        progress = run(NetworkTrainer(recipe, network, job.data_sets, accelerator, workers), job.folder)
        # A model that outlives its process group joins the group's threads while holding the GIL, which can deadlock.
        accelerator.free_memory()
        results.append((network.cpu(), progress))
    accelerator.end_training()
    return results if first else []

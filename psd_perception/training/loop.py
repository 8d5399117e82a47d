"""The training loop, in one process or in several under torchrun."""

import itertools
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from timm.layers import set_fused_attn
from torch.utils.data import DataLoader

from psd_perception.datasets.data_set import DataSet
from psd_perception.errors import PsdError
from psd_perception.network.building import build_network
from psd_perception.network.network import Network
from psd_perception.training.batches import Batches
from psd_perception.training.initial import initial_network, label_keeper
from psd_perception.training.losses import label_drift, task_losses
from psd_perception.training.monitor import Monitor
from psd_perception.training.optimiser import make_optimiser, set_rates
from psd_perception.training.pictures import draw_example
from psd_perception.training.precision import choose_precision
from psd_perception.training.recipe import Recipe
from psd_perception.training.state import SAVE_EVERY_SECONDS, STATE_FILE, Progress, load_state, save_state
from psd_perception.training.teaching import Student, Teacher, mix_images

GRADIENT_NORM_LIMIT = 5.0
LABEL_DRIFT_WEIGHT = 4.0


def train(
    recipe: Recipe, data_sets: Sequence[DataSet], folder: Path, precision: str, workers: int
) -> tuple[Network, Progress] | None:
    """Trains to the end of the schedule, going on from the state in `folder` if there is one.

    Only the first process writes to the folder, and only it gets the result.
    """
    schedule, state_path = recipe.schedule, folder / STATE_FILE
    accelerator = Accelerator(
        mixed_precision=choose_precision(precision).replace("fp32", "no"), cpu=not torch.cuda.is_available()
    )
    device, first = accelerator.device, accelerator.is_main_process
    # At a few hundred tokens, torch's fused CPU attention is slower than two matrix products.
    set_fused_attn(device.type != "cpu")
    torch.manual_seed(schedule.seed)
    resuming = state_path.exists()
    network = build_network(recipe.network) if resuming else initial_network(recipe)
    teacher = Teacher(recipe.teaching, recipe, device) if recipe.teaching else None
    student = Student(network, teacher)
    student.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = make_optimiser(student, schedule)
    progress = load_state(state_path, recipe, student, optimiser) if resuming else Progress()
    keeper = None if all(each.has_labels for each in data_sets) else label_keeper(recipe)
    batches = Batches(data_sets, recipe, accelerator.process_index, accelerator.num_processes)
    class_weights = batches.class_weights().to(device)
    numbers = itertools.count(progress.step)
    loader = DataLoader(batches, None, sampler=numbers, num_workers=workers, pin_memory=device.type == "cuda")
    batch_norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    model, stepper = accelerator.prepare(student, optimiser)

    with Monitor(folder, recipe, schedule, progress, silent=not first) as monitor:
        saved_at, stepped_at = progress.seconds, time.monotonic()
        for batch in loader:
            if (done := progress.share_of(schedule)) >= 1:
                break
            set_rates(optimiser, schedule, done)
            for norm in batch_norms:
                norm.train(done < schedule.freeze_statistics_at)
            torch.manual_seed(hash((schedule.seed, progress.step, accelerator.process_index)))
            batch = {name: value.to(device, non_blocking=True) for name, value in batch.items()}
            if teacher:
                batch = mix_images(batch, teacher.teaching.mixed_share)
                # First, so that a GPU is busy with it while the student's many small steps are queued.
                with accelerator.autocast():
                    answer = teacher.answer(batch["image"])
            scales, guessed_features = model(batch["image"])
            losses = task_losses(scales, batch, recipe, class_weights)
            if teacher:
                losses |= teacher.losses(scales[-1], guessed_features, answer)
            if keeper:
                with accelerator.autocast():
                    before = keeper.to(device)(batch["image"])
                losses["label_drift"] = LABEL_DRIFT_WEIGHT * label_drift(scales, before, batch)
            total = torch.stack(list(losses.values())).sum()
            accelerator.backward(total)
            if not total.isfinite():
                raise PsdError(f"the loss is not finite at step {progress.step}; lower the learning rates")
            accelerator.clip_grad_norm_(student.parameters(), GRADIENT_NORM_LIMIT)
            stepper.step()
            stepper.zero_grad()

            # All processes go by the first one's clock, or they would disagree on when the run ends.
            now = time.monotonic()
            seconds = broadcast(torch.tensor(now - stepped_at, device=device)).item()
            progress, stepped_at = Progress(progress.step + 1, progress.seconds + seconds), now
            monitor.record(progress, losses, partial(draw_example, batch, scales[-1], recipe.network.classes))
            if first and progress.seconds - saved_at > SAVE_EVERY_SECONDS:
                save_state(state_path, recipe, student, optimiser, progress)
                saved_at = progress.seconds
    # A model that outlives its process group joins the group's threads while holding the GIL, which can deadlock.
    del model
    accelerator.free_memory()
    accelerator.end_training()
    if not first:
        return None
    save_state(state_path, recipe, student, optimiser, progress)
    return network.cpu(), progress

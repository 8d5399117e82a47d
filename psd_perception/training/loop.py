"""The training loop."""

import itertools
import time
from pathlib import Path

import torch
import yaml
from accelerate import Accelerator
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from psd_perception.data.nyuv2 import Nyuv2
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.network.model import PsdNetwork
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.training.batches import Batches
from psd_perception.training.initial import initial_network
from psd_perception.training.losses import task_losses
from psd_perception.training.recipe import Recipe, Schedule
from psd_perception.training.state import Progress, load_state, save_state

WARM_UP_SHARE = 0.025
SAVE_EVERY_SECONDS = 120
GRADIENT_NORM_LIMIT = 5.0


def make_optimiser(network: PsdNetwork, schedule: Schedule) -> torch.optim.AdamW:
    """AdamW in which each pretrained layer learns more slowly than the one above it."""
    rates = {}
    layers = network.encoder.layers()
    for index, layer in enumerate(layers):
        for parameter in layer:
            parameter.requires_grad_(index >= schedule.frozen_layers)
            rates[parameter] = schedule.encoder_learning_rate * schedule.layer_decay ** (len(layers) - 1 - index)
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            decay = schedule.weight_decay if parameter.ndim > 1 and "diffusion" not in name else 0.0
            groups.setdefault((rates.get(parameter, schedule.learning_rate), decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": group, "peak_lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
        betas=(0.9, 0.99),
        fused=True,
    )


def share_done(progress: Progress, schedule: Schedule) -> float:
    by_time = progress.seconds / (60 * schedule.minutes) if schedule.minutes else 0.0
    return max(progress.step / schedule.steps, by_time)


def train(
    recipe: Recipe, samples: Nyuv2, folder: Path, precision: str, workers: int, start: Checkpoint | None = None
) -> tuple[PsdNetwork, Progress]:
    """Trains to the end of the schedule, going on from the state in `folder` if there is one."""
    schedule, state_path = recipe.schedule, folder / "state.safetensors"
    accelerator = Accelerator(mixed_precision=precision)
    if accelerator.num_processes > 1:
        raise PsdError("training runs in one process; start it without torchrun")
    torch.manual_seed(schedule.seed)
    if state_path.exists():
        network = PsdNetwork(recipe.network, drop_path=schedule.drop_path)
    else:
        network = initial_network(recipe, start)
    network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if accelerator.device.type == "cpu":
        # At a few hundred tokens, torch's fused CPU attention is slower than two matrix products.
        network.encoder.use_fused_attention(False)
    optimiser = make_optimiser(network, schedule)
    progress = load_state(state_path, recipe, network, optimiser) if state_path.exists() else Progress()
    resolved = yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
    write_atomically(folder / "resolved.yaml", resolved.encode())
    batches = Batches(samples, recipe)
    class_weights = batches.class_weights().to(accelerator.device)
    loader = DataLoader(batches, None, sampler=itertools.count(progress.step), num_workers=workers)
    batch_norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    model, stepper = accelerator.prepare(network, optimiser)

    with SummaryWriter(folder, purge_step=progress.step) as curves, tqdm(total=100, unit="%", mininterval=2) as bar:
        saved_at = stepped_at = time.monotonic()
        for batch in loader:
            done = share_done(progress, schedule)
            bar.update(min(int(100 * done), 100) - bar.n)
            if done >= schedule.stop_at:
                break
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * min(0.02 + done / WARM_UP_SHARE, 1 - done)
            for norm in batch_norms:
                norm.train(done < schedule.freeze_statistics_at)
            torch.manual_seed(hash((schedule.seed, progress.step)))
            batch = {name: value.to(accelerator.device) for name, value in batch.items()}
            losses = task_losses(model(batch["image"]), batch, class_weights, schedule.far_emphasis)
            total = torch.stack(list(losses.values())).sum()
            if not total.isfinite():
                raise PsdError(f"the loss is not finite at step {progress.step}; lower the learning rates")
            accelerator.backward(total)
            accelerator.clip_grad_norm_(network.parameters(), GRADIENT_NORM_LIMIT)
            stepper.step()
            stepper.zero_grad()

            now = time.monotonic()
            progress, stepped_at = Progress(progress.step + 1, progress.seconds + now - stepped_at), now
            values = {task: loss.item() for task, loss in losses.items()}
            bar.set_postfix({"step": progress.step, **values}, refresh=False)
            for task, value in values.items():
                curves.add_scalar(f"loss/{task}", value, progress.step)
            if now - saved_at > SAVE_EVERY_SECONDS:
                save_state(state_path, recipe, network, optimiser, progress)
                saved_at = now
    save_state(state_path, recipe, network, optimiser, progress)
    return accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().eval(), progress

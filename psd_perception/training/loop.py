"""The training loop: its pace, its curves, and the state that lets a stopped run go on."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from psd_perception.errors import PsdError
from psd_perception.settings import Settings
from psd_perception.training import distributed
from psd_perception.training.monitor import Monitor
from psd_perception.training.recipe import Pace
from psd_perception.training.state import SAVE_EVERY_SECONDS, STATE_FILE, Progress, load_state, save_state


@dataclass(frozen=True)
class StepResult:
    losses: dict[str, Tensor]
    draw: Callable[[], np.ndarray] | None = None  # makes a picture of the step, if one is due


class Trainer(ABC):
    """What is particular to one kind of model."""

    recipe: Settings
    pace: Pace
    model: torch.nn.Module
    optimiser: torch.optim.Optimizer

    @abstractmethod
    def batches(self, first_step: int) -> Iterator[Any]:
        """Endless, and the same for a step wherever the run was resumed."""

    @abstractmethod
    def forward(self, batch: Any, step: int, done: float) -> StepResult:
        """Also sets the learning rates. `done` is the share of the run that has passed."""

    @abstractmethod
    def update(self, loss: Tensor) -> None: ...


def run(trainer: Trainer, folder: Path) -> Progress:
    """Trains to the end of the schedule, going on from the state in `folder`. Only the first process writes there."""
    state = (folder / STATE_FILE, trainer.recipe, trainer.model, trainer.optimiser)
    progress, first = load_state(*state) if state[0].exists() else Progress(), distributed.is_first()
    with Monitor(folder, trainer.recipe, trainer.pace, progress, silent=not first) as monitor:
        saved_at, stepped_at = progress.seconds, time.monotonic()
        for batch in trainer.batches(progress.step):
            if (done := progress.share_of(trainer.pace)) >= 1:
                break
            result = trainer.forward(batch, progress.step, done)
            loss = torch.stack(list(result.losses.values())).sum()
            if not loss.isfinite():
                raise PsdError(f"the loss is not finite at step {progress.step}; lower the learning rates")
            trainer.update(loss)

            # All processes go by one clock, or they would disagree on when the run ends.
            now = time.monotonic()
            seconds = distributed.largest(loss.new_tensor(now - stepped_at)).item()
            progress, stepped_at = Progress(progress.step + 1, progress.seconds + seconds), now
            monitor.record(progress, result.losses, result.draw)
            if first and progress.seconds - saved_at > SAVE_EVERY_SECONDS:
                save_state(*state, progress)
                saved_at = progress.seconds
    if first:
        save_state(*state, progress)
    return progress

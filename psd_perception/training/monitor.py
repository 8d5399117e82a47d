"""What a run shows of itself: its settings, a progress bar, and TensorBoard curves and pictures."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import yaml
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from psd_perception.files import write_atomically
from psd_perception.settings import Settings
from psd_perception.training.recipe import Pace
from psd_perception.training.state import Progress

DRAW_EVERY_SECONDS = 60  # a picture takes as long as several steps on a GPU


class Monitor(ExitStack):
    def __init__(self, folder: Path, recipe: Settings, pace: Pace, progress: Progress, silent: bool = False) -> None:
        super().__init__()
        self._pace, self._silent, self._draw_at = pace, silent, progress.seconds
        if not silent:
            resolved = yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
            write_atomically(folder / "resolved.yaml", resolved.encode())
            self._curves = self.enter_context(SummaryWriter(folder, purge_step=progress.step + 1))
            self._bar = self.enter_context(tqdm(initial=self._percent(progress), total=100, unit="%", mininterval=2))

    def _percent(self, progress: Progress) -> int:
        return min(int(100 * progress.share_of(self._pace)), 100)

    def record(
        self, progress: Progress, losses: dict[str, Tensor], draw: Callable[[], np.ndarray] | None = None
    ) -> None:
        if self._silent:
            return
        values = {name: loss.item() for name, loss in losses.items()}
        for name, value in values.items():
            self._curves.add_scalar(f"loss/{name}", value, progress.step)
        self._bar.set_postfix({"step": progress.step, **values}, refresh=False)
        self._bar.update(self._percent(progress) - self._bar.n)
        if draw and (progress.seconds >= self._draw_at or progress.share_of(self._pace) >= 1):
            self._draw_at = progress.seconds + DRAW_EVERY_SECONDS
            self._curves.add_image("prediction above truth", draw(), progress.step, dataformats="HWC")

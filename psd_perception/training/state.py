"""The exact state of an unfinished run, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.settings import Settings
from psd_perception.training.recipe import Pace

FORMAT_VERSION = "1"
STATE_FILE = "state.safetensors"
SAVE_EVERY_SECONDS = 120


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0

    def share_of(self, schedule: Pace) -> float:
        by_time = self.seconds / (60 * schedule.minutes) if schedule.minutes else 0.0
        return max(self.step / schedule.steps if schedule.steps else 1.0, by_time)


def save_state(
    path: Path, recipe: Settings, model: torch.nn.Module, optimiser: torch.optim.Optimizer, progress: Progress
) -> None:
    tensors = {name.replace(".", "/", 1): value for name, value in model.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    metadata = {
        "format_version": FORMAT_VERSION,
        "recipe": recipe.model_dump_json(),
        "step": str(progress.step),
        "seconds": str(progress.seconds),
    }
    write_atomically(path, safetensors.torch.save({k: v.contiguous() for k, v in tensors.items()}, metadata))


def load_state(path: Path, recipe: Settings, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.offset_keys()}
    except (OSError, safetensors.SafetensorError) as error:
        raise PsdError(f"cannot resume from {path}: {error}") from error
    if metadata.get("format_version") != FORMAT_VERSION:
        raise PsdError(f"{path} is not a training state of format version {FORMAT_VERSION}")
    if recipe.parse(json.loads(metadata["recipe"]), str(path)) != recipe:
        raise PsdError(
            f"{path.parent} holds a run with other settings; resume it with its resolved.yaml, or change --out"
        )
    weights: dict[str, torch.Tensor] = {}
    moments: dict[int, dict[str, Any]] = defaultdict(dict)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    for key, value in tensors.items():
        match key.split("/"):
            case [module, name]:
                weights[f"{module}.{name}"] = value
            case ["optimiser", index, name]:
                # The fused optimiser walks raw memory, so a moment must be laid out as its parameter is.
                laid_out = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
                moments[int(index)][name] = laid_out
    model.load_state_dict(weights)
    optimiser.load_state_dict({"state": moments, "param_groups": optimiser.state_dict()["param_groups"]})
    return Progress(int(metadata["step"]), float(metadata["seconds"]))

"""Examples as tables with a row for each room, object and shape: in files, and in the memory of the device."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor

from psd_perception.files import write_atomically
from psd_perception.training.batches import Batch
from psd_perception.training.scene.rooms import RoomExample
from psd_perception.training.scene.shapes import Example

SUFFIX = ".examples"
# These columns are the bulk, and take a byte a value: so many steps to each unit of its inverse hyperbolic sine.
STEPS = {"cell_features": 32, "appearance": 32, "room_appearance": 32, "volume": 127, "cell_labels": 127}
HALVED = ("cell_cues", "surface", "spacing")


def _packed(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i":
        return values.astype(np.int16)
    values = values.astype(np.float32, order="C")
    values[~np.isfinite(values)] = 0
    if name in STEPS:
        return np.rint(STEPS[name] * np.arcsinh(values)).clip(-127, 127).astype(np.int8)
    return values.astype(np.float16) if name in HALVED else values


def _unpacked(name: str, values: Tensor) -> Tensor:
    if name in STEPS:
        return (values / STEPS[name]).sinh_()
    return values.float() if values.is_floating_point() else values.long()


def write_shard(path: Path, rooms: list[RoomExample], shapes: list[Example]) -> None:
    tables = {
        "rooms": [each.room | {"objects": np.array(len(each.objects))} for each in rooms],
        "objects": [row for each in rooms for row in each.objects],
        "shapes": shapes + [row for each in rooms for row in each.shapes],
    }
    columns = {
        f"{table}/{name}": np.stack([_packed(name, row[name]) for row in rows])
        for table, rows in tables.items()
        for name in (rows[0] if rows else ())
    }
    write_atomically(path, safetensors.numpy.save(columns), durable=False)


def rows(table: Batch, indices: Tensor, without: tuple[str, ...] = (), cells: Tensor | None = None) -> Batch:
    """`cells` are those to take of each room, if not all."""

    def chosen(name: str) -> Tensor:
        if cells is not None and name.startswith("cell_"):
            return table[name][indices[:, None], cells]
        return table[name][indices]

    return {name: _unpacked(name, chosen(name)) for name in table if name not in without}


@dataclass(frozen=True)
class Tables:
    rooms: Batch  # its column `objects` tells how many rows of that table are each room's
    objects: Batch
    shapes: Batch

    @classmethod
    def read(cls, folder: Path, device: torch.device) -> "Tables":
        parts = defaultdict(list)
        for path in sorted(folder.glob(f"*{SUFFIX}")):
            for key, values in safetensors.torch.load_file(path).items():
                parts[key].append(values)
        tables: dict[str, Batch] = {"rooms": {}, "objects": {}, "shapes": {}}
        for key in list(parts):
            table, name = key.split("/")
            tables[table][name] = torch.cat(parts.pop(key)).to(device)
        return cls(**tables)

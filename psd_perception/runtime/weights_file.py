"""A safetensors file of weights, with the recipe in its header. docs/models.md has the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.runtime.packing import unpack

FORMAT_VERSION = 1
SHIPPED_MODELS = Path(__file__).parents[1] / "models"
PEAKS = ":input_peaks"


@contextmanager
def reading(path: Path, key: str, kind: str) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """The header under that key, and the tensors' names. What the block misses in the header becomes an error."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header, names = json.loads((file.metadata() or {})[key]), file.offset_keys()
        if header["format_version"] != FORMAT_VERSION:
            raise PsdError(
                f"{path} has format version {header['format_version']}, and this release reads "
                f"version {FORMAT_VERSION}; upgrade psd_perception"
            )
        yield header, names
    except (OSError, safetensors.SafetensorError) as error:
        raise PsdError(f"{path} is cut short, unreadable or not a safetensors file: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise PsdError(f"{path} has no valid recipe in its header, so it is not {kind} from `psd train`") from error


def write_weights(path: Path, key: str, stored: dict[str, np.ndarray], **header: Any) -> None:
    metadata = {key: json.dumps({"format_version": FORMAT_VERSION, **header})}
    write_atomically(path, safetensors.numpy.save(stored, metadata))


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    digest: str
    recipe: dict[str, Any]
    training: dict[str, Any]  # what the run reached: steps, minutes, frames

    def weights(self) -> dict[str, np.ndarray]:
        return unpack({name: values for name, values in self._stored().items() if not name.endswith(PEAKS)})

    def _stored(self) -> dict[str, np.ndarray]:
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise PsdError(f"{self.path} changed while it was in use")
        return safetensors.numpy.load(content)

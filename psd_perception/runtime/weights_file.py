"""A safetensors file of weights and graphs, with the recipe in its header. docs/models.md has the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.runtime.packing import unpack

WITHOUT_GRAPHS, FORMAT_VERSION = 1, 2
SHIPPED_MODELS = Path(__file__).parents[1] / "models"
PEAKS, GRAPHS = ":input_peaks", ":graphs"

Tensors = dict[str, np.ndarray]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (OSError, safetensors.SafetensorError) as error:
        raise PsdError(f"{path} is cut short, unreadable or not a safetensors file: {error}") from error


@contextmanager
def reading(path: Path, key: str, kind: str) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """The header under that key, and the tensors' names. What the block misses in the header becomes an error."""
    with _opened(path) as file:
        metadata, names = file.metadata() or {}, file.offset_keys()
    try:
        header = json.loads(metadata[key])
        if header["format_version"] not in (WITHOUT_GRAPHS, FORMAT_VERSION):
            raise PsdError(
                f"{path} has format version {header['format_version']}, and this release reads "
                f"up to version {FORMAT_VERSION}; upgrade psd_perception"
            )
        yield header, names
    except (KeyError, TypeError, ValueError) as error:
        raise PsdError(f"{path} has no valid recipe in its header, so it is not {kind} from `psd train`") from error


def has_header(path: Path, key: str) -> bool:
    with _opened(path) as file:
        return key in (file.metadata() or {})


def read_graphs(path: Path) -> bytes | None:
    """As they are stored. A file of format 1 has none."""
    with _opened(path) as file:
        return file.get_tensor(GRAPHS).tobytes() if GRAPHS in file.offset_keys() else None


def write_weights(path: Path, key: str, stored: Tensors, graphs: bytes | None = None, **header: Any) -> None:
    metadata = {key: json.dumps({"format_version": FORMAT_VERSION if graphs else WITHOUT_GRAPHS, **header})}
    stored = stored | ({GRAPHS: np.frombuffer(graphs, np.uint8)} if graphs else {})
    write_atomically(path, safetensors.numpy.save(stored, metadata))


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_stored(path: Path, digest: str) -> Tensors:
    """All but the graphs, still packed."""
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise PsdError(f"{path} changed while it was in use")
    return {name: values for name, values in safetensors.numpy.load(content).items() if name != GRAPHS}


def without_peaks(stored: Tensors) -> Tensors:
    return {name: values for name, values in stored.items() if not name.endswith(PEAKS)}


def peaks_in(stored: Tensors) -> Tensors:
    """By the names of their layers."""
    return {name.removesuffix(PEAKS): values for name, values in stored.items() if name.endswith(PEAKS)}


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    digest: str
    recipe: dict[str, Any] = field(repr=False)
    training: dict[str, Any] = field(repr=False)  # what the run reached: steps, minutes, frames

    def weights(self) -> Tensors:
        return unpack(without_peaks(self.stored()))

    def stored(self) -> Tensors:
        return read_stored(self.path, self.digest)

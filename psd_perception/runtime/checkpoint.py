"""The model file: safetensors weights, with the recipe in the header. docs/models.md has the format."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.network.spec import NetworkSpec
from psd_perception.runtime.packing import pack, unpack

FORMAT_VERSION = 1
HEADER_KEY = "psd_perception"
SHIPPED_MODELS = Path(__file__).parents[1] / "models"
DEFAULT_MODEL = "standard"
PEAKS = ":input_peaks"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_MODELS.glob("*.safetensors"))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    digest: str
    spec: NetworkSpec
    recipe: dict[str, Any]
    training: dict[str, Any]  # what the run reached: steps, minutes, frames
    int8: bool  # whether it is calibrated, and its exported graphs are to use that

    @classmethod
    def open(cls, model: str | Path = DEFAULT_MODEL) -> "Checkpoint":
        """Reads the header of a shipped model, given its name, or of a model file."""
        path = SHIPPED_MODELS / f"{model}.safetensors" if model in shipped_models() else Path(model).expanduser()
        if not path.is_file():
            raise PsdError(f"model '{model}' is not a file, nor a shipped model ({', '.join(shipped_models())})")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})[HEADER_KEY])
                calibrated = any(name.endswith(PEAKS) for name in file.offset_keys())
            if header["format_version"] != FORMAT_VERSION:
                raise PsdError(
                    f"{path} has format version {header['format_version']}, and this release reads "
                    f"version {FORMAT_VERSION}; upgrade psd_perception"
                )
            spec = NetworkSpec.parse(header["recipe"]["network"], str(path))
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            return cls(path.absolute(), digest, spec, header["recipe"], header["training"], calibrated)
        except (OSError, safetensors.SafetensorError) as error:
            raise PsdError(f"{path} is cut short, unreadable or not a safetensors file: {error}") from error
        except (KeyError, TypeError, ValueError) as error:
            raise PsdError(f"{path} has no valid recipe in its header, so `psd train` did not write it") from error

    def weights(self) -> dict[str, np.ndarray]:
        return unpack({name: values for name, values in self._stored().items() if not name.endswith(PEAKS)})

    def in_int8(self, wanted: bool) -> "Checkpoint":
        if wanted and not self.int8:
            raise PsdError(f"{self.path} is not calibrated for INT8; `psd export --int8` does that")
        return replace(self, int8=wanted)

    def input_peaks(self) -> dict[str, np.ndarray]:
        """For each layer that is to run in INT8."""
        stored = self._stored() if self.int8 else {}
        return {name.removesuffix(PEAKS): values for name, values in stored.items() if name.endswith(PEAKS)}

    def save_calibrated(self, path: Path, input_peaks: dict[str, np.ndarray]) -> None:
        peaks = {name + PEAKS: values for name, values in input_peaks.items()}
        _write(path, self._stored() | peaks, self.recipe, self.training)

    def _stored(self) -> dict[str, np.ndarray]:
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise PsdError(f"{self.path} changed while it was in use")
        return safetensors.numpy.load(content)


def save_checkpoint(
    path: Path, weights: dict[str, np.ndarray], recipe: dict[str, Any], training: dict[str, Any], bits: int = 32
) -> None:
    _write(path, pack(weights, bits), recipe, training)


def _write(path: Path, stored: dict[str, np.ndarray], recipe: dict[str, Any], training: dict[str, Any]) -> None:
    header = {"format_version": FORMAT_VERSION, "recipe": recipe, "training": training}
    write_atomically(path, safetensors.numpy.save(stored, {HEADER_KEY: json.dumps(header)}))

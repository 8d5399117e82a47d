"""The model file: safetensors weights, with the recipe in the header. docs/models.md has the format."""

import hashlib
import json
from dataclasses import dataclass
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


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_MODELS.glob("*.safetensors"))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    digest: str
    spec: NetworkSpec
    recipe: dict[str, Any]
    training: dict[str, Any]  # what the run reached: steps, minutes, frames

    @classmethod
    def open(cls, model: str | Path = DEFAULT_MODEL) -> "Checkpoint":
        """Reads the header of a shipped model, given its name, or of a model file."""
        path = SHIPPED_MODELS / f"{model}.safetensors" if model in shipped_models() else Path(model).expanduser()
        if not path.is_file():
            raise PsdError(f"model '{model}' is not a file, nor a shipped model ({', '.join(shipped_models())})")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})[HEADER_KEY])
            if header["format_version"] != FORMAT_VERSION:
                raise PsdError(
                    f"{path} has format version {header['format_version']}, and this release reads "
                    f"version {FORMAT_VERSION}; upgrade psd_perception"
                )
            spec = NetworkSpec.parse(header["recipe"]["network"], str(path))
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            return cls(path.absolute(), digest, spec, header["recipe"], header["training"])
        except (OSError, safetensors.SafetensorError) as error:
            raise PsdError(f"{path} is cut short, unreadable or not a safetensors file: {error}") from error
        except (KeyError, TypeError, ValueError) as error:
            raise PsdError(f"{path} has no valid recipe in its header, so `psd train` did not write it") from error

    def weights(self) -> dict[str, np.ndarray]:
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise PsdError(f"{self.path} changed while it was in use")
        return unpack(safetensors.numpy.load(content))


def save_checkpoint(
    path: Path, weights: dict[str, np.ndarray], recipe: dict[str, Any], training: dict[str, Any], bits: int = 32
) -> None:
    header = {"format_version": FORMAT_VERSION, "recipe": recipe, "training": training}
    write_atomically(path, safetensors.numpy.save(pack(weights, bits), {HEADER_KEY: json.dumps(header)}))

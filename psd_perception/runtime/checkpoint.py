"""The model file of a network that reads images."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.network.spec import NetworkSpec
from psd_perception.runtime.packing import pack
from psd_perception.runtime.weights_file import PEAKS, SHIPPED_MODELS, WeightsFile, file_digest, reading, write_weights

HEADER_KEY = "psd_perception"
DEFAULT_MODEL = "standard"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_MODELS.glob("*.safetensors"))


@dataclass(frozen=True)
class Checkpoint(WeightsFile):
    spec: NetworkSpec
    int8: bool  # whether it is calibrated, and its exported graphs are to use that

    @classmethod
    def open(cls, model: str | Path = DEFAULT_MODEL) -> "Checkpoint":
        """Reads the header of a shipped model, given its name, or of a model file."""
        path = SHIPPED_MODELS / f"{model}.safetensors" if model in shipped_models() else Path(model).expanduser()
        if not path.is_file():
            raise PsdError(f"model '{model}' is not a file, nor a shipped model ({', '.join(shipped_models())})")
        with reading(path, HEADER_KEY, "a model") as (header, names):
            spec = NetworkSpec.parse(header["recipe"]["network"], str(path))
            calibrated = any(name.endswith(PEAKS) for name in names)
            return cls(path.absolute(), file_digest(path), header["recipe"], header["training"], spec, calibrated)

    def encoder_digest(self) -> str:
        """Of the encoder's weights alone, so that calibrating a model does not change it."""
        stored = self._stored()
        names = sorted(name for name in stored if name.startswith("encoder.") and not name.endswith(PEAKS))
        return hashlib.sha256(b"".join(stored[name].tobytes() for name in names)).hexdigest()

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
        write_weights(path, HEADER_KEY, self._stored() | peaks, recipe=self.recipe, training=self.training)


def save_checkpoint(
    path: Path, weights: dict[str, np.ndarray], recipe: dict[str, Any], training: dict[str, Any], bits: int = 32
) -> None:
    write_weights(path, HEADER_KEY, pack(weights, bits), recipe=recipe, training=training)

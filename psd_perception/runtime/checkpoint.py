"""The model file of a network that reads images."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from psd_perception.errors import PsdError
from psd_perception.network.spec import NetworkSpec
from psd_perception.runtime.export import keeping_weights, trace_for_file
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.packing import pack
from psd_perception.runtime.weights_file import (
    PEAKS,
    SHIPPED_MODELS,
    Tensors,
    WeightsFile,
    file_digest,
    peaks_in,
    reading,
    without_peaks,
    write_weights,
)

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
        stored = without_peaks(self.stored())
        names = sorted(name for name in stored if name.startswith("encoder."))
        return hashlib.sha256(b"".join(stored[name].tobytes() for name in names)).hexdigest()

    def in_int8(self, wanted: bool) -> "Checkpoint":
        if wanted and not self.int8:
            raise PsdError(f"{self.path} is not calibrated for INT8; `psd export --int8` does that")
        return replace(self, int8=wanted)

    def input_peaks(self) -> Tensors:
        """For each layer that is to run in INT8."""
        return peaks_in(self.stored()) if self.int8 else {}

    def changed(self, path: Path, bits: int | None, recipe: dict[str, Any] | None) -> "Checkpoint":
        """A copy at that path, without graphs. Packing it again changes its `encoder_digest`."""
        stored = self.stored() | pack(self.weights(), bits) if bits else self.stored()
        write_weights(path, HEADER_KEY, stored, recipe=recipe or self.recipe, training=self.training)
        return self.open(path)

    def save_with_graphs(self, path: Path, input_peaks: Tensors | None = None) -> None:
        """A copy in the present format, with that INT8 calibration or else its own. It needs torch."""
        stored = self.stored()
        if input_peaks:
            stored = without_peaks(stored) | {name + PEAKS: values for name, values in input_peaks.items()}
        graphs = trace_for_file(network_graph_spec(self, shape) for shape in self.spec.input_shapes)
        write_weights(path, HEADER_KEY, stored, graphs, recipe=self.recipe, training=self.training)


def save_checkpoint(
    path: Path, weights: Tensors, recipe: dict[str, Any], training: dict[str, Any], bits: int = 32, graphs: bool = True
) -> None:
    write_weights(path, HEADER_KEY, pack(weights, bits), recipe=recipe, training=training)
    if graphs:
        with keeping_weights(path):
            Checkpoint.open(path).save_with_graphs(path)

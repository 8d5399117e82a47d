"""The interface of a data set."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal

from psd_perception.datasets.annotations import Annotations
from psd_perception.datasets.sample import Record, Sample
from psd_perception.errors import PsdError, naming

Split = Literal["train", "val"]
LONGEST_SIDE = 800  # more than any network's input can use


def read_names(path: Path) -> list[str]:
    """A split's list: a frame's name on each line."""
    with naming(path):
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    if names := [line.strip() for line in lines if line.strip()]:
        return names
    raise PsdError(f"{path} names no frames")


class DataSet(ABC):
    names: list[str]
    has_labels: bool
    exact = False  # whether it is rendered

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def _read(self, index: int) -> Record: ...

    def record(self, index: int) -> Record:
        with naming(f"frame {self.names[index]}"):
            return self._read(index).through_pinhole(LONGEST_SIDE)

    def annotations(self, index: int) -> Annotations | None:
        return None

    def for_training(self, index: int, truth_stride: int) -> Sample:
        return self.record(index).complete(truth_stride)

    def for_scoring(self, index: int) -> Sample:
        return self.record(index).complete(1)

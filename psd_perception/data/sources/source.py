"""The interface of a frame source."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psd_perception.data.calibration import Calibration


@dataclass(frozen=True)
class Capture:
    name: str  # unique in its source, and fit to be a file's stem
    image: np.ndarray  # RGB bytes
    stamp_ns: int | None = None
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Unreadable:
    """Stands in for one bad frame, so that the frames after it are still read."""

    cause: str


class Source(ABC):
    count: int | None = None  # of frames, where it is known
    live = False  # a device keeps its own pace, and has no end
    topic = ""

    @abstractmethod
    def __iter__(self) -> Iterator[Capture | Unreadable]: ...

"""The interface of a frame source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from psd_perception.data.calibration import Calibration
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.errors import PsdError

DEFAULT_FRAME = "camera_optical_frame"


@dataclass(frozen=True)
class Capture:
    name: str  # unique in its source, and fit to be a file's stem
    image: np.ndarray  # RGB bytes
    stamp_ns: int | None = None
    calibration: Calibration | None = None
    frame_id: str = DEFAULT_FRAME
    lens_note: str = ""  # for the user, unless they gave the lens: where the calibration is from, or why there is none


@dataclass(frozen=True)
class Unreadable:
    """Stands in for one bad frame, so that the frames after it are still read."""

    cause: str


@dataclass(frozen=True)
class MeasuredDepth:
    """A depth sensor's image, decoded only if it is used."""

    read: Callable[[], np.ndarray]  # float32 metres, NaN unknown
    frame_id: str = DEFAULT_FRAME
    calibration: Calibration | None = None
    topic: str = ""


class Source(ABC):
    count: int | None = None  # of frames, where it is known
    live = False  # a device keeps its own pace, and has no end
    is_sequence = True  # a folder's images may be unrelated
    topic = ""

    @abstractmethod
    def __iter__(self) -> Iterator[Capture | Unreadable]: ...

    def transforms(self) -> TransformTree:
        return TransformTree()

    def measured_depths(self, topic: str = "") -> Iterator[tuple[int, MeasuredDepth]]:
        """With their stamps, in order."""
        return iter(())

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """A topic's messages with their stamps, in order."""
        raise PsdError(f"only a bag can have a topic such as {topic}")

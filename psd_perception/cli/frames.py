"""Going through a recording, for the commands that write something for each frame."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.data.recordings.recording import Recording, StampedFrame

Result = TypeVar("Result")


class Notices:
    """Says each thing once, however its figures change from frame to frame."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, *texts: str) -> None:
        from tqdm import tqdm

        for text in texts:
            if (wording := re.sub(r"[-+]?[\d.]+", "", text)) not in self._said:
                self._said.add(wording)
                tqdm.write(text, sys.stderr)


def for_each_frame(
    recording: "Recording", process: Callable[["StampedFrame"], Result], write: Callable[["StampedFrame", Result], None]
) -> tuple[int, int]:
    """A frame that cannot be read or processed is named and skipped. One that cannot be written ends the run.

    Returns how many were written, and how many skipped.
    """
    from tqdm import tqdm

    from psd_perception.data.recordings.source import Unreadable

    written = skipped = 0
    for stamped in tqdm(recording, total=recording.source.count, unit="frame", mininterval=0.5):
        try:
            if isinstance(stamped, Unreadable):
                raise PsdError(stamped.cause)
            with naming(stamped.frame.name):
                result = process(stamped)
        except PsdError as error:
            tqdm.write(f"skipped {error}", sys.stderr)
            skipped += 1
        else:
            write(stamped, result)
            written += 1
    return written, skipped


def summarise(written: int, skipped: int, destination: object) -> int:
    """Returns the exit status."""
    print(f"wrote {written} frames to {destination}" + (f"; skipped {skipped}" if skipped else ""))
    return 1 if skipped else 0

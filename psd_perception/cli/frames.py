"""Going through a recording, for the commands that write something for each frame."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.data.recording import Recording, Shot


def for_each_frame(recording: "Recording", write: Callable[["Shot"], None]) -> tuple[int, int]:
    """A frame that cannot be used is named and skipped. Returns how many were written, and how many skipped."""
    from tqdm import tqdm

    from psd_perception.data.sources.source import Unreadable

    written = skipped = 0
    for shot in tqdm(recording, total=recording.source.count, unit="frame", mininterval=0.5):
        try:
            if isinstance(shot, Unreadable):
                raise PsdError(shot.cause)
            with naming(shot.frame.name):
                write(shot)
            written += 1
        except PsdError as error:
            if isinstance(error.__cause__, OSError):
                raise  # the next frame would find the disk no better
            tqdm.write(f"skipped {error}", sys.stderr)
            skipped += 1
    return written, skipped


def summarise(written: int, skipped: int, destination: object) -> int:
    """Returns the exit status."""
    print(f"wrote {written} frames to {destination}" + (f"; skipped {skipped}" if skipped else ""))
    return 1 if skipped else 0

"""Reads a recording, and keeps the frames that show something new."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
from tqdm import tqdm

from psd_perception.calibration.tracking import CornerTracker, Sightings
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.recordings.source import Unreadable
from psd_perception.errors import PsdError

LONGEST_SIDE = 480
SHORTEST_PERIOD_NS = 45_000_000  # a faster camera's frames are not all needed
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Keyframe:
    stamped: StampedFrame
    sightings: Sightings  # in an image of `tracked_size`


def tracked_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, LONGEST_SIDE / max(width, height, 1))
    return round(width * scale), round(height * scale)


def read_keyframes(recording: Recording) -> Iterator[Keyframe]:
    tracker, size, tracked_ns = CornerTracker(), None, -SHORTEST_PERIOD_NS
    for stamped in tqdm(recording, "tracking", recording.source.count, leave=False, unit="frame", disable=None):
        if isinstance(stamped, Unreadable):
            log.warning("skipped %s", stamped.cause)
            continue
        image = stamped.frame.image
        size = size or (image.shape[1], image.shape[0])
        if image.shape[1::-1] != size:
            raise PsdError(f"{stamped.frame.name} is not {size[0]}x{size[1]} like the images before; use one camera")
        if abs(stamped.stamp_ns - tracked_ns) >= SHORTEST_PERIOD_NS:
            tracked_ns = stamped.stamp_ns
            grey = cv2.resize(
                cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), tracked_size(*size), interpolation=cv2.INTER_AREA
            )
            if sightings := tracker.track(grey):
                yield Keyframe(stamped, sightings)

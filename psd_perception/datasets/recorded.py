"""An RGB-D recording as a data set: a bag, or a folder in the TUM layout."""

import logging
import math

from psd_perception.data.frame import Frame
from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.source import Unreadable
from psd_perception.data.recordings.truth import TruthReader
from psd_perception.datasets.data_set import LONGEST_SIDE, DataSet
from psd_perception.datasets.sample import Record
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera

# A bag can only be read from start to end, so its frames are held in memory. Neighbours add little.
MOST_FRAMES = 600
log = logging.getLogger(__name__)


def camera_of(frame: Frame) -> Camera:
    if not frame.camera:
        raise PsdError("the lens is unknown; record its CameraInfo, or give --calibration or --hfov-deg")
    return frame.camera


class Recorded(DataSet):
    has_labels = False

    def __init__(self, recording: Recording, depth_topic: str = "") -> None:
        self.names, self._records = [], list[Record]()
        truths, spacing = TruthReader(recording, depth_topic), math.ceil((recording.source.count or 1) / MOST_FRAMES)
        due = 0
        for number, stamped in enumerate(recording):
            if isinstance(stamped, Unreadable):
                log.warning("skipped %s", stamped.cause)
                continue
            camera = camera_of(stamped.frame)
            if number >= due and (depth := truths.depth(stamped, camera)) is not None:
                due = number + spacing
                self.names.append(stamped.frame.name)
                self._records.append(Record(stamped.frame.image, camera, depth).through_pinhole(LONGEST_SIDE))
        if not self.names:
            raise PsdError("no image has a depth image taken at the same time, so there is nothing to learn from")

    def _read(self, index: int) -> Record:
        return self._records[index]

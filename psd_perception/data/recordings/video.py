"""Video files and V4L2 cameras."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import cv2

from psd_perception.data.images import check_size
from psd_perception.data.recordings.source import Capture, Source, Unreadable
from psd_perception.data.stamps import StampFiller
from psd_perception.errors import PsdError, naming

# A container's frame count is often an estimate from its duration.
COMPLETE_SHARE = 0.9
START_NS = 10**9  # a stamp of zero would mean "no time"
log = logging.getLogger(__name__)


def _frame_size(video: cv2.VideoCapture) -> tuple[int, int]:
    return int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _stamp_ns(video: cv2.VideoCapture, index: int, stamps: StampFiller) -> int:
    """A stream may give no time for some of its frames, or for any."""
    counted_ns = int(index * 1e9 / max(1, video.get(cv2.CAP_PROP_FPS)))
    return START_NS + stamps.fill(int(video.get(cv2.CAP_PROP_POS_MSEC) * 1e6), counted_ns)


class VideoSource(Source):
    def __init__(self, path: Path, size: tuple[int, int] | None = None) -> None:
        """`size` is the width and height to ask a camera for."""
        self._path, self._size, self.live = path, size, path.is_char_device()
        video = self._open()
        self.count = None if self.live else max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
        video.release()

    def _open(self) -> cv2.VideoCapture:
        video = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_V4L2 if self.live else cv2.CAP_FFMPEG)
        with naming(self._path):
            if not video.isOpened():
                raise PsdError("not a camera, or in use" if self.live else "not a readable image, video or bag")
            if self.live:
                self._choose_mode(video)
            check_size(*_frame_size(video))
        return video

    def _choose_mode(self, camera: cv2.VideoCapture) -> None:
        # OpenCV prefers uncompressed formats, of which USB 2 carries only a few large frames a second. It falls back
        # to them on a camera with no MJPG. The format comes first, because each has its own list of sizes.
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter_fourcc(*"MJPG"))
        if self._size:
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])

    def __iter__(self) -> Iterator[Capture | Unreadable]:
        video = self._open()
        # A driver takes the nearest size that it has, and reports no error.
        if self.live and self._size and _frame_size(video) != self._size:
            log.warning("%s has no %dx%d mode, and gives %dx%d", self._path, *self._size, *_frame_size(video))
        stamps = StampFiller()
        try:
            for index in itertools.count():
                found, image = video.read()
                if not found:
                    break
                stamp_ns = None if self.live else _stamp_ns(video, index, stamps)
                yield Capture(f"{self._path.stem}_{index:06d}", cv2.cvtColor(image, cv2.COLOR_BGR2RGB), stamp_ns)
        finally:
            video.release()
        if self.live:
            yield Unreadable(f"{self._path} stopped sending frames")
        elif index == 0 or index < COMPLETE_SHARE * (self.count or 0):
            yield Unreadable(f"{self._path} ends after {index} of its {self.count or 0} frames")

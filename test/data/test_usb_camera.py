from pathlib import Path

import cv2
import numpy as np
import pytest

from psd_perception.data.recordings.video import VideoSource

MJPG, YUYV = (cv2.VideoWriter_fourcc(*code) for code in ("MJPG", "YUYV"))


class V4lCamera:
    """Acts as OpenCV's V4L2 backend does: an unknown format is passed over, and the nearest size is taken."""

    def __init__(self, modes):
        self.modes, self.format, self.asked = (
            modes,
            YUYV,
            {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480},
        )

    @property
    def size(self):
        return min(self.modes[self.format], key=lambda size: np.abs(np.subtract(size, [*self.asked.values()])).sum())

    def set(self, key, value):
        if key != cv2.CAP_PROP_FOURCC:
            self.asked[key] = value
        elif value in self.modes:
            self.format = value

    def get(self, key):
        return dict(zip(self.asked, self.size, strict=True))[key]

    def read(self):
        return True, np.zeros((*self.size[::-1], 3), np.uint8)

    def isOpened(self):  # noqa: N802
        return True

    def release(self):
        pass


@pytest.mark.parametrize(
    ("modes", "asked", "used", "given"),
    [
        ({YUYV: [(640, 480)], MJPG: [(640, 480), (1280, 720)]}, (1280, 720), MJPG, (1280, 720)),
        ({YUYV: [(640, 480)], MJPG: [(640, 480), (1280, 720)]}, None, MJPG, (640, 480)),
        ({YUYV: [(320, 240), (640, 480)]}, (320, 240), YUYV, (320, 240)),
        ({YUYV: [(640, 480)]}, (1280, 720), YUYV, (640, 480)),
    ],
)
def test_a_camera_is_asked_for_mjpg_and_the_size(monkeypatch, caplog, modes, asked, used, given):
    opened = []
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: opened.append(V4lCamera(modes)) or opened[-1])
    capture = next(iter(VideoSource(Path("/dev/null"), asked)))  # any character device counts as a camera
    assert (opened[-1].format, capture.image.shape[1::-1]) == (used, given)
    assert ("has no 1280x720 mode, and gives 640x480" in caplog.text) == (asked not in (None, given))

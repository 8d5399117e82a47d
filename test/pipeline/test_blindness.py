import cv2
import numpy as np
import pytest

from psd_perception import Camera, Floor, Frame, Pipeline
from psd_perception.pipeline.blindness import blindness
from support import ScriptedBackend, photograph

PHOTOGRAPH = cv2.resize(photograph()[0], (640, 480))


def exposed(gain, noise, grain_pixels=1):
    grain = np.random.default_rng(0).standard_normal((480 // grain_pixels, 640 // grain_pixels, 3), np.float32)
    grain = cv2.resize(grain, (640, 480), interpolation=cv2.INTER_NEAREST)
    return (PHOTOGRAPH * gain + grain * noise).clip(0, 255).astype(np.uint8)


def through_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_COLOR)


def filled(colour, rows):
    image = PHOTOGRAPH.copy()
    image[rows] = colour
    return image


def empty_yuyv_buffer_from(row):
    return filled(cv2.cvtColor(np.zeros((1, 2, 2), np.uint8), cv2.COLOR_YUV2RGB_YUY2)[0, 0], np.s_[row:])


UNTRUSTED = {
    "dark": (lambda: exposed(0.1, 12), "noisy"),
    "dark, in JPEG": (lambda: through_jpeg(exposed(0.1, 12)), "noisy"),
    "dark, denoised": (lambda: cv2.GaussianBlur(exposed(0.1, 20), (0, 0), 1.3), "noisy"),
    "dark, with the gain turned up": (lambda: exposed(0.9, 80, grain_pixels=4), "noisy"),
    "grey half": (lambda: filled(128, np.s_[240:]), "torn"),
    "grey but for the top": (lambda: filled(128, np.s_[16:]), "torn"),
    "grey band": (lambda: filled(128, np.s_[240:272]), "torn"),
    "last row of blocks": (lambda: filled(130, np.s_[472:]), "torn"),
    "green half": (lambda: empty_yuyv_buffer_from(250), "torn"),
    "green half, in JPEG": (lambda: through_jpeg(filled((0, 135, 0), np.s_[250:])), "torn"),
}


@pytest.mark.parametrize("name", UNTRUSTED)
def test_a_noisy_or_torn_picture_gives_no_point_and_no_free_bearing(name):
    make, cause = UNTRUSTED[name]
    frame = Frame(make(), Camera.centred(640, 480, 520), floor=Floor([0, -1, 0], 1))
    found = Pipeline(ScriptedBackend(lambda _: {})).run(frame)
    assert cause in found.warning
    assert np.isnan(found.scan.ranges).all()
    assert np.isnan(found.cloud["z"]).all()
    assert not len(found.obstacles)


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (1, 15), (0.3, 4), (0.12, 1.5)])
def test_a_dim_or_grainy_picture_that_still_shows_the_room_is_used(gain, noise):
    assert blindness(exposed(gain, noise)) is None

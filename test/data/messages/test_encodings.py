from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psd_perception.data.messages.encodings import LAYOUTS, decode_message
from psd_perception.errors import PsdError
from support import texture

IMAGE = texture(120, 160)
GREY = cv2.cvtColor(IMAGE, cv2.COLOR_RGB2GRAY)


def mosaic(pattern):
    samples = np.empty(IMAGE.shape[:2], np.uint8)
    for index, colour in enumerate(pattern):
        samples[index // 2 :: 2, index % 2 :: 2] = IMAGE[index // 2 :: 2, index % 2 :: 2, "rgb".index(colour)]
    return samples


def yuv(order):
    red, green, blue = IMAGE.transpose(2, 0, 1) / 255
    y = 16 + 65.481 * red + 128.553 * green + 24.966 * blue
    chroma = {
        "u": 128 - 37.797 * red - 74.203 * green + 112 * blue,
        "v": 128 + 112 * red - 93.786 * green - 18.214 * blue,
    }
    if len(order) == 2:
        return np.vstack([y, np.dstack([chroma[c][::2, ::2] for c in order]).reshape(60, 160)]).round().astype("u1")
    lumas = iter([y[:, ::2], y[:, 1::2]])
    return np.dstack([next(lumas) if c == "y" else chroma[c][:, ::2] for c in order]).round().astype("u1")


def message(encoding, samples, padding=0, big_endian=False):
    rows = samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(samples), -1).view("u1")
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    return SimpleNamespace(
        encoding=encoding, height=120, width=160, step=rows.shape[1], is_bigendian=big_endian, data=rows.tobytes()
    )


PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
CASES = {
    "rgb8": IMAGE,
    "bgr8": IMAGE[..., ::-1].copy(),
    "8UC3": IMAGE[..., ::-1].copy(),
    "rgba8": np.dstack([IMAGE, GREY]),
    "bgra8": np.dstack([IMAGE[..., ::-1], GREY]),
    "rgb16": IMAGE.astype("u2") << 8,
    "mono8": GREY,
    "mono16": GREY.astype("u2") << 8,
    "yuv422": yuv("uyvy"),
    "uyvy": yuv("uyvy"),
    "yuv422_yuy2": yuv("yuyv"),
    "yuyv": yuv("yuyv"),
    "nv12": yuv("uv"),
    "nv21": yuv("vu"),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in PATTERNS},
    **{f"bayer_{pattern}16": mosaic(pattern).astype("u2") << 8 for pattern in PATTERNS},
}


@pytest.mark.parametrize("encoding", CASES)
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (5, True)])
def test_every_encoding_gives_the_same_picture(encoding, padding, big_endian):
    decoded = decode_message(message(encoding, CASES[encoding], padding, big_endian))
    expected = np.dstack([GREY] * 3) if encoding.startswith("mono") else IMAGE
    assert np.abs(decoded.astype(int) - expected).mean() < 3


def test_a_12_bit_sensor_is_not_taken_for_a_dark_room():
    np.testing.assert_array_equal(decode_message(message("mono16", GREY.astype("u2") << 4))[..., 0], GREY)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_compressed_images(suffix):
    compressed = SimpleNamespace(format="rgb8; jpeg compressed bgr8", data=cv2.imencode(suffix, IMAGE[..., ::-1])[1])
    assert np.abs(decode_message(compressed).astype(int) - IMAGE).mean() < 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": bytes(100)}, "needs 57600 bytes, but has 100"),
        ({"step": 160}, "needs 480 bytes a row"),
        ({"width": 0}, "empty"),
        ({"width": 50000, "height": 50000}, "past the limit"),
        ({"encoding": "16UC1"}, "is a depth image"),
        ({"encoding": "hsv8"}, "'hsv8' is not one of"),
        ({"encoding": "yuyv", "width": 159}, "cannot exist"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(change, cause):
    with pytest.raises(PsdError, match=cause):
        decode_message(SimpleNamespace(**{**vars(message("rgb8", IMAGE)), **change}))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(LAYOUTS)), st.integers(0, 6), st.integers(0, 6), st.integers(0, 50), st.integers(0, 400))
def test_any_header_gives_an_image_of_its_size_or_a_clear_error(encoding, width, height, step, length):
    sent = SimpleNamespace(encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(length))
    try:
        decoded = decode_message(sent)
    except PsdError:
        return
    assert (decoded.shape, decoded.dtype) == ((height, width, 3), np.uint8)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("form", "suffix", "shift"),
    [
        ("bayer_{0}8; jpeg compressed ", ".jpg", 0),
        ("bayer_{0}8; jpeg compressed bayer_{0}8", ".jpg", 0),
        ("bayer_{0}16; png compressed ", ".png", 4),
    ],
)
def test_a_compressed_bayer_mosaic_gets_its_colours(pattern, form, suffix, shift):
    samples = mosaic(pattern).astype("u2") << shift if shift else mosaic(pattern)
    compressed = SimpleNamespace(format=form.format(pattern), data=cv2.imencode(suffix, samples)[1])
    assert np.abs(decode_message(compressed).astype(int) - IMAGE).mean() < 3


def test_bayer_that_was_converted_before_compression_is_left_alone():
    compressed = SimpleNamespace(format="bayer_rggb8; png compressed mono8", data=cv2.imencode(".png", GREY)[1])
    np.testing.assert_array_equal(decode_message(compressed), np.dstack([GREY] * 3))


@pytest.mark.parametrize(("form", "codec"), [("h264", "H.264"), ("hevc", "H.265"), ("", "H.264 or H.265")])
def test_video_is_refused_by_name(form, codec):
    with pytest.raises(PsdError, match=f"is {codec} video; decode it"):
        decode_message(SimpleNamespace(format=form, data=np.uint8([0, 0, 0, 1, 0x67, 0x42])))

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from psd_perception.data.images import decode_image, is_torn, read_image, read_image_size, to_bytes, to_millimetres
from psd_perception.errors import PsdError
from support import texture

IMAGE = texture(120, 160)
GREY = cv2.cvtColor(IMAGE, cv2.COLOR_RGB2GRAY)
END_OF_JPEG = b"\xff\xd9"


def jpeg(image, orientation=1, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(image).save(file, "JPEG", exif=exif, quality=95, **options)
    return file.getvalue()


def test_exif_rotation_is_applied(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(np.rot90(IMAGE), orientation=6))
    assert np.abs(read_image(tmp_path / "a.jpg").astype(int) - IMAGE).mean() < 3
    assert read_image_size(tmp_path / "a.jpg") == (160, 120)


@pytest.mark.parametrize("side", [8000, 40000])
def test_a_huge_image_is_refused_from_its_header_alone(side):
    png = cv2.imencode(".png", GREY)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(PsdError, match="past the limit"):
        decode_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_file_that_is_cut_short_is_refused(suffix):
    content = cv2.imencode(suffix, IMAGE)[1].tobytes()
    with pytest.raises(PsdError, match="cut short"):
        decode_image(content[: len(content) // 2])


@pytest.mark.parametrize(
    "content",
    [jpeg(IMAGE), jpeg(GREY), jpeg(IMAGE, subsampling=1), jpeg(IMAGE, orientation=3), jpeg(IMAGE, orientation=8)],
    ids=["colour", "grey", "4:2:2", "upside down", "on its side"],
)
@pytest.mark.parametrize("kept", [0.15, 0.5, 0.8])
def test_a_jpeg_that_lost_data_but_not_its_end_is_refused(content, kept):
    with pytest.raises(PsdError, match="cut short"):
        decode_image(content[: int(len(content) * kept)] + END_OF_JPEG)


def test_flat_colour_that_belongs_to_the_picture_is_no_tear():
    rows, columns = np.indices(GREY.shape)[..., None]
    simulated_floor = np.where(rows > 40 + columns / 3, np.uint8(128), IMAGE)
    letterbox = np.pad(IMAGE, ((16, 16), (0, 0), (0, 0)), constant_values=128)
    grey_carpet = np.where(rows > 60, np.random.default_rng(0).normal(129, 1, GREY.shape)[..., None], IMAGE)
    overexposed = np.where(rows > 60, np.uint8(255), IMAGE)
    assert not any(is_torn(each.astype(np.uint8)) for each in (simulated_floor, letterbox, grey_carpet, overexposed))


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_few_bright_pixels_do_not_darken_a_16_bit_image(bits):
    samples, expected = GREY.astype(np.uint16) << bits - 8, GREY.copy()
    for lamp in (np.s_[0, 0], np.s_[50:55, 50:55]):
        samples[lamp], expected[lamp] = 65535, 255
        np.testing.assert_array_equal(to_bytes(samples), expected)


def test_millimetres_never_wrap_round():
    assert to_millimetres(np.float32([1.2345, np.nan, 70])).tolist() == [1234, 0, 0]

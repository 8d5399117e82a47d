"""Image files, and compressed images in memory."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from psd_perception.errors import PsdError, as_path, naming

MAX_PIXELS = 8192 * 4352  # an 8K frame
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
HIGHLIGHT_SHARE = 0.005  # of a 16-bit image's samples, which may be clipped rather than darken all the others
JPEG_MAGIC = b"\xff\xd8"
# The darkest and brightest RGB of each, which depends on the range that the YUV was taken to have.
FILL_COLOURS = (((126, 126, 126), (132, 132, 132)), ((0, 125, 0), (6, 160, 6)))
FILL_NOISE, LEAST_TORN_ROWS, TEAR_COLUMNS = 1, 6, 64
TEAR_ROWS = 20  # a tear runs along one row of JPEG's 16-pixel blocks, and colour bleeds a little past it
EXIF_ORIENTATION, EXIF_QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise PsdError(f"the image is empty ({width}x{height})")
    if width * height > MAX_PIXELS:
        raise PsdError(f"the image is {width}x{height}, past the limit of {MAX_PIXELS / 1e6:.1f} megapixels")


def to_bytes(samples: np.ndarray) -> np.ndarray:
    """Scales 16-bit samples to 8 bits. Sensors with 10 to 14 bits often leave the top ones empty."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype != np.uint16:
        raise PsdError(f"the image holds {samples.dtype} values, and a camera image has 8 or 16 bits")
    step = min(samples.shape[:2]) // 100 | 1  # odd, to meet each colour of a Bayer mosaic
    bits = max(10, int(np.quantile(samples[::step, ::step], 1 - HIGHLIGHT_SHARE)).bit_length())
    return np.minimum(samples >> (bits + bits % 2 - 8), 255).astype(np.uint8)


def to_metres(samples: np.ndarray, units_per_metre: float = 1000) -> np.ndarray:
    """A depth image as float32 metres, with NaN where it is unknown. Floats are taken to be metres already."""
    if samples.ndim != 2 or samples.dtype not in (np.uint16, np.float32):
        raise PsdError("a depth image has one channel of 16-bit integers or 32-bit floats")
    metres = samples / np.float32(units_per_metre) if samples.dtype == np.uint16 else samples
    return np.where((metres > 0) & (metres < np.inf), metres, np.float32(np.nan))


def to_millimetres(depth: np.ndarray) -> np.ndarray:
    """uint16 depth as REP 118 has it: 0 where it is unknown or does not fit."""
    millimetres = depth * np.float32(1000)
    millimetres[~(millimetres <= np.iinfo(np.uint16).max)] = 0
    return np.rint(millimetres, out=millimetres).astype(np.uint16)


def is_torn(image: np.ndarray) -> bool:
    """Whether whole rows have the flat colour that a decoder leaves where a frame's data is missing.

    That is mid-grey from libjpeg, and green from a YUV buffer of zeros.
    """
    columns = image[:, :: max(1, image.shape[1] // TEAR_COLUMNS)]
    first_column = image[:, :1].copy()
    for darkest, brightest in FILL_COLOURS:
        # The first column alone clears nearly every image.
        if cv2.countNonZero(cv2.inRange(first_column, darkest, brightest)) < LEAST_TORN_ROWS:
            continue
        filled = cv2.inRange(np.ascontiguousarray(columns), darkest, brightest).mean(1) / 255
        is_flat = (filled == 1) & (np.ptp(columns, axis=1).max(1) <= FILL_NOISE)
        # Bars round a picture begin at its top. A simulator's plain floor seldom begins all across it at once.
        first = int(is_flat.argmax())
        is_abrupt = first > 0 and (first < TEAR_ROWS or filled[first - TEAR_ROWS] < 0.5)
        if is_abrupt and is_flat.sum() >= LEAST_TORN_ROWS:
            return True
    return False


def _decode(content: bytes | np.ndarray, flags: int) -> np.ndarray:
    try:
        # Reads the header alone, so an oversized image is refused before it takes any memory.
        check_size(*Image.open(io.BytesIO(content), formats=FORMATS).size)
    except Image.DecompressionBombError as error:
        raise PsdError(f"the image is past the limit of {MAX_PIXELS / 1e6:.1f} megapixels") from error
    except OSError as error:
        raise PsdError(f"the data is not an image in one of {', '.join(FORMATS)}") from error
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if image is None:
        raise PsdError("the image is corrupt or cut short")
    return image


def decode_image(content: bytes | np.ndarray) -> np.ndarray:
    """RGB bytes, turned upright as any EXIF data says."""
    image = cv2.cvtColor(to_bytes(_decode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)), cv2.COLOR_BGR2RGB)
    # libjpeg only warns of missing data. It decodes the rows as they are stored, and EXIF may since have turned them.
    if bytes(content[:2]) == JPEG_MAGIC and any(is_torn(np.rot90(image, turns)) for turns in range(4)):
        raise PsdError("the image is corrupt or cut short")
    return image


def read_image(path: str | Path) -> np.ndarray:
    """Height x width x 3 RGB bytes, turned upright as any EXIF data says."""
    file = as_path(path)
    with naming(file):
        return decode_image(file.read_bytes())


def read_image_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_image` would give, from the file's header alone."""
    with naming(path), Image.open(path, formats=FORMATS) as image:
        # Asking a PNG for EXIF data that it lacks would decode it.
        is_turned = "exif" in image.info and image.getexif().get(EXIF_ORIENTATION) in EXIF_QUARTER_TURNS
        return (image.height, image.width) if is_turned else image.size


def decode_map(content: bytes | np.ndarray) -> np.ndarray:
    """A depth or label image, with the values that it was stored with."""
    return _decode(content, cv2.IMREAD_UNCHANGED)


def read_map(path: Path) -> np.ndarray:
    with naming(path):
        return decode_map(path.read_bytes())


def read_labels(path: Path) -> np.ndarray:
    """Class ids. Labelling tools save them with a palette, which OpenCV would turn into colours."""
    read_map(path)  # refuses what is too large or corrupt
    return np.asarray(Image.open(path, formats=FORMATS))


def encode_png(image: np.ndarray) -> bytes:
    """From RGB bytes, or from one channel of 8 or 16 bits."""
    return cv2.imencode(".png", image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()

"""A photograph's camera, from its EXIF focal length. Depth would be wrong in proportion, so nothing is guessed."""

import math
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from psd_perception.data.images import FORMATS, read_image_size
from psd_perception.errors import PsdError, as_path, naming
from psd_perception.geometry.camera import Camera

EXIF_DIRECTORY = 0x8769
MAKE, MODIFIED_AT, TAKEN_AT = 0x010F, 0x0132, 0x9003
FOCAL_MM, EQUIVALENT_FOCAL_MM, DIGITAL_ZOOM = 0x920A, 0xA405, 0xA404
TAKEN_WIDTH, TAKEN_HEIGHT, PLANE_RESOLUTION, PLANE_UNIT = 0xA002, 0xA003, 0xA20E, 0xA210
UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
FILM_DIAGONAL_MM = math.hypot(36, 24)
WIDEST_LENS_MM = 12  # as an equivalent focal length. Past it lie fisheyes, which no pinhole describes.
LONGEST_LENS_MM = 3000
CAMERA_ASPECTS, SCREEN_ASPECTS = (1, 4 / 3, 3 / 2, 16 / 9), (1.99, 2.26)  # a phone may also fill its screen
ASPECT_TOLERANCE, LEAST_ZOOM = 0.015, 1.02
ROUNDING_TOLERANCE = 0.04  # the equivalent focal length is in whole millimetres


def read_photo_camera(path: str | Path, size: tuple[int, int] | None = None) -> Camera | None:
    """The camera of what `read_image` gives, whose width and height are `size`. None if no focal length is stated.

    Raises PsdError if it states one that does not fit the picture.
    """
    file = as_path(path)
    with naming(file), Image.open(file, formats=FORMATS) as image:
        # Asking a PNG for EXIF data that it lacks would decode it.
        if image.format != "TIFF" and "exif" not in image.info:
            return None
        try:
            tags = {**image.getexif(), **image.getexif().get_ifd(EXIF_DIRECTORY)}
        except Exception as error:  # damaged data raises whatever Pillow's parser meets
            raise PsdError("the EXIF data is damaged") from error
    if not (_number(tags, FOCAL_MM) or _number(tags, EQUIVALENT_FOCAL_MM)):
        return None
    width, height = size or read_image_size(file)
    # Everything goes by the long side, which neither the orientation nor a resize confuses.
    long_side = max(width, height)
    return Camera.centred(width, height, long_side * _focal_in_long_sides(tags, long_side / min(width, height)))


def _number(tags: dict[int, Any], tag: int) -> float:
    """0 if it is unknown, which cameras also write as 0/0."""
    value = tags.get(tag)
    return float(value) if isinstance(value, int | float | IFDRational) and 0 < value < math.inf else 0.0


def _focal_in_long_sides(tags: dict[int, Any], aspect: float) -> float:
    taken_short, taken_long = sorted(_number(tags, tag) for tag in (TAKEN_WIDTH, TAKEN_HEIGHT))
    if _is_cropped(aspect, taken_long / taken_short if taken_short else aspect):
        raise PsdError("the photograph is cropped or stitched, so its EXIF focal length does not fit it")
    zoom = _number(tags, DIGITAL_ZOOM)
    zoom = zoom if zoom > LEAST_ZOOM else 1.0
    film_mm = _long_side_on_film(aspect)
    stated_mm, optical_mm = _number(tags, EQUIVALENT_FOCAL_MM), _focal_on_sensor(tags, taken_long) * film_mm
    if optical_mm and (not stated_mm or _agree(stated_mm, optical_mm) or _agree(stated_mm, optical_mm * zoom)):
        equivalent_mm = optical_mm * zoom
    elif stated_mm:
        equivalent_mm = _zoomed(stated_mm, zoom, str(tags.get(MAKE)))
    else:
        raise PsdError("the EXIF data has a focal length, but no sensor size that is sure to fit the picture")
    if not WIDEST_LENS_MM <= equivalent_mm <= LONGEST_LENS_MM:
        raise PsdError(f"the EXIF focal length, like {equivalent_mm:.0f} mm on film, is not that of an ordinary lens")
    return equivalent_mm / film_mm


def _is_cropped(aspect: float, taken_aspect: float) -> bool:
    """Some editors leave the size in the EXIF data as it was. Others are given away by a shape that no camera has."""
    is_usual = any(abs(aspect / usual - 1) < ASPECT_TOLERANCE for usual in CAMERA_ASPECTS)
    fills_screen = SCREEN_ASPECTS[0] < aspect < SCREEN_ASPECTS[1]
    return abs(aspect / taken_aspect - 1) > ASPECT_TOLERANCE or not (is_usual or fills_screen)


def _long_side_on_film(aspect: float) -> float:
    """Equivalence is by the whole sensor's diagonal. Other shapes than 3:2 are mostly cut from a 4:3 sensor."""
    sensor = 3 / 2 if abs(aspect / (3 / 2) - 1) < ASPECT_TOLERANCE else 4 / 3
    return FILM_DIAGONAL_MM * min(aspect, sensor) / math.hypot(sensor, 1)


def _focal_on_sensor(tags: dict[int, Any], taken_long: float) -> float:
    """In long sides, or 0. An editor that resizes may update the size, and leave the focal plane's resolution."""
    is_edited = tags.get(MODIFIED_AT, tags.get(TAKEN_AT)) != tags.get(TAKEN_AT)
    unit_mm = UNIT_MM.get(int(_number(tags, PLANE_UNIT)) or 2)
    if is_edited or not (taken_long and unit_mm):
        return 0.0
    return _number(tags, FOCAL_MM) * _number(tags, PLANE_RESOLUTION) / unit_mm / taken_long


def _agree(one: float, other: float) -> bool:
    return abs(one / other - 1) < ROUNDING_TOLERANCE


def _zoomed(stated_mm: float, zoom: float, make: str) -> float:
    """Apple counts digital zoom into the equivalent focal length. Other makers may or may not."""
    if zoom == 1 or make.startswith("Apple"):
        return stated_mm
    if stated_mm / zoom < WIDEST_LENS_MM:
        return stated_mm * zoom
    raise PsdError(f"the EXIF data does not tell whether its focal length includes the digital zoom of {zoom:.1f}")

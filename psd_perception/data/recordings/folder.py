"""Image files: one, or a folder of them."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from psd_perception.data.calibration import Calibration
from psd_perception.data.exif import read_photo_camera
from psd_perception.data.images import IMAGE_SUFFIXES, read_image
from psd_perception.data.recordings.source import Capture, Source, Unreadable
from psd_perception.errors import PsdError


def natural_order(path: Path) -> list[str | Decimal]:
    """Puts 2.png before 10.png, and 1.25.png before 1.5.png."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.name.lower())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def list_images(path: Path) -> list[Path]:
    """The image itself, or those in the folder, or in its rgb/."""
    if not path.is_dir():
        return [path]
    folder = path / "rgb" if (path / "rgb").is_dir() else path
    images = (file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != ".")
    return sorted(images, key=natural_order)


def _exif_lens(file: Path, name: str, size: tuple[int, int]) -> tuple[Calibration | None, str]:
    """The calibration, and a note on it."""
    try:
        camera = read_photo_camera(file, size)
    except PsdError as error:
        return None, f"{name} has no known lens: {error}"
    if not camera:
        return None, ""
    hfov_deg = math.degrees(2 * math.atan(camera.width / 2 / camera.fx))
    return Calibration.of_pinhole(camera), f"taking a horizontal field of view of {hfov_deg:.0f} degrees from EXIF"


class FolderSource(Source):
    is_sequence = False

    def __init__(self, path: Path, files: list[tuple[Path, int | None]] | None = None) -> None:
        """`files` are the images and their stamps, where something lists them."""
        self._files = [(file, None) for file in list_images(path)] if files is None else files
        if not self._files:
            raise PsdError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)})")
        self.count = len(self._files)

    def __iter__(self) -> Iterator[Capture | Unreadable]:
        stems = Counter(file.stem for file, _ in self._files)
        for file, stamp_ns in self._files:
            try:
                image = read_image(file)
            except PsdError as error:
                yield Unreadable(str(error))
                continue
            name = file.stem if stems[file.stem] == 1 else file.name  # a.jpg and a.png must not share a result
            calibration, note = _exif_lens(file, name, (image.shape[1], image.shape[0]))
            yield Capture(name, image, stamp_ns, calibration, lens_note=note)

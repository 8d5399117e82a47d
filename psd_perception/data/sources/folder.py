"""Image files: one, a folder of them, or a sequence in the TUM RGB-D layout."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from psd_perception.data.images import IMAGE_SUFFIXES, read_image
from psd_perception.data.sources.source import Capture, Source, Unreadable
from psd_perception.errors import PsdError


def _natural_order(path: Path) -> list[str | Decimal]:
    """Puts 2.png before 10.png, and 1.25.png before 1.5.png."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.name.lower())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def _read_tum_list(listing: Path) -> list[tuple[Path, int | None]]:
    files: list[tuple[Path, int | None]] = []
    for number, line in enumerate(listing.read_text("utf-8-sig", "replace").splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                seconds, name = line.strip().split(maxsplit=1)
                files.append((listing.parent / name, int(Decimal(seconds) * 10**9)))
            except (ValueError, ArithmeticError) as error:
                raise PsdError(f"{listing}, line {number}: expected a time in seconds and a file name") from error
    return files


class FolderSource(Source):
    def __init__(self, path: Path) -> None:
        if (path / "rgb.txt").is_file():
            self._files = _read_tum_list(path / "rgb.txt")
        elif path.is_dir():
            folder = path / "rgb" if (path / "rgb").is_dir() else path
            images = (file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
            self._files = [(file, None) for file in sorted(images, key=_natural_order) if file.name[0] != "."]
        else:
            self._files = [(path, None)]
        if not self._files:
            raise PsdError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)})")
        self.count = len(self._files)

    def __iter__(self) -> Iterator[Capture | Unreadable]:
        stems = Counter(file.stem for file, _ in self._files)
        for file, stamp_ns in self._files:
            try:
                # a.jpg and a.png must not write to the same result.
                yield Capture(file.stem if stems[file.stem] == 1 else file.name, read_image(file), stamp_ns)
            except PsdError as error:
                yield Unreadable(str(error))

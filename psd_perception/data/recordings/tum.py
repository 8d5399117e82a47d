"""A sequence in the TUM RGB-D layout (Sturm et al., IROS 2012)."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from psd_perception.data.images import read_map, to_metres
from psd_perception.data.recordings.folder import FolderSource
from psd_perception.data.recordings.source import DEFAULT_FRAME, MeasuredDepth
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.errors import PsdError

Entry = TypeVar("Entry")
WORLD_FRAME = "world"  # of groundtruth.txt
ODOM_FRAME = "odom"  # of odometry.txt
UNITS_PER_METRE = 5000


def _read_list(path: Path, parse: Callable[[str], Entry], expected: str) -> list[tuple[int, Entry]]:
    entries = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else (), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                seconds, rest = line.strip().split(maxsplit=1)
                entries.append((int(Decimal(seconds) * 10**9), parse(rest)))
            except (ValueError, ArithmeticError) as error:
                raise PsdError(f"{path}, line {number}: expected a time in seconds and {expected}") from error
    return sorted(entries, key=lambda entry: entry[0])


def _parse_pose(text: str) -> list[float]:
    return np.array(text.split(), float).reshape(7).tolist()


def _read_depth(path: Path) -> np.ndarray:
    return to_metres(read_map(path), UNITS_PER_METRE)


class TumSource(FolderSource):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        super().__init__(folder, [(file, stamp_ns) for stamp_ns, file in self._listed("rgb.txt")])

    def _listed(self, name: str) -> list[tuple[int, Path]]:
        return _read_list(self._folder / name, self._folder.joinpath, "a file name")

    def transforms(self) -> TransformTree:
        tree = TransformTree()
        for stamp_ns, pose in _read_list(self._folder / "groundtruth.txt", _parse_pose, "seven numbers"):
            tree.add(WORLD_FRAME, DEFAULT_FRAME, pose, stamp_ns)
        for stamp_ns, pose in _read_list(self._folder / "odometry.txt", _parse_pose, "seven numbers"):
            tree.add_reversed(ODOM_FRAME, DEFAULT_FRAME, pose, stamp_ns)
        return tree

    def measured_depths(self, topic: str = "") -> Iterator[tuple[int, MeasuredDepth]]:
        return ((stamp_ns, MeasuredDepth(partial(_read_depth, file))) for stamp_ns, file in self._listed("depth.txt"))

"""A plain folder: rgb/, and for any of its images a PNG of the same name in depth/ or labels/.

Its floor.txt, if any, gives the camera's pose for some frames.
"""

from pathlib import Path

import numpy as np

from psd_perception.data.calibration import Intrinsics
from psd_perception.data.images import read_image, read_labels, read_map, to_metres
from psd_perception.data.recordings.folder import list_images
from psd_perception.datasets.data_set import DataSet, Split, read_names
from psd_perception.datasets.sample import Record
from psd_perception.errors import PsdError, naming
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import up_from_angles
from psd_perception.network.spec import UNKNOWN_LABEL


def _by_name(folder: Path) -> dict[str, Path]:
    return {file.stem: file for file in list_images(folder)} if folder.is_dir() else {}


def _read_floors(path: Path) -> dict[str, Floor]:
    """Each line has a frame's name, the camera's height in metres, and its pitch and roll in radians."""
    floors = {}
    for line in read_names(path) if path.exists() else ():
        if not line.startswith("#"):
            with naming(f"{path}: '{line}'"):
                try:
                    name, *pose = line.rsplit(maxsplit=3)
                    height, pitch, roll = map(float, pose)
                except ValueError as error:
                    raise PsdError("a line has a name, a height, a pitch and a roll, with spaces between") from error
                floors[name] = Floor(up_from_angles(pitch, roll), height)
    return floors


class PlainFolder(DataSet):
    def __init__(self, root: Path, split: Split, intrinsics: Intrinsics) -> None:
        self._intrinsics = intrinsics
        self._images, self._depths, self._labels = (_by_name(root / kind) for kind in ("rgb", "depth", "labels"))
        # A frame that is listed for one split alone is never part of the other.
        listed = {path.stem: read_names(path) for path in (root / "train.txt", root / "val.txt") if path.exists()}
        others = {name for names in listed.values() for name in names}
        self.names = listed.get(split) or [name for name in self._images if name not in others]
        if missing := [name for name in self.names if name not in self._images]:
            raise PsdError(f"{root / split}.txt names '{missing[0]}', and rgb/ has no such image")
        self.names = [name for name in self.names if name in self._depths or name in self._labels]
        if not self.names:
            raise PsdError(f"{root} has no {split} image in rgb/ with a file of the same name in depth/ or labels/")
        self.has_labels = any(name in self._labels for name in self.names)
        self._floors = _read_floors(root / "floor.txt")
        if unknown := [name for name in self._floors if name not in self._images]:
            raise PsdError(f"{root / 'floor.txt'} names '{unknown[0]}', and rgb/ has no such image")

    def _read(self, index: int) -> Record:
        name = self.names[index]
        image = read_image(self._images[name])
        camera = self._intrinsics.camera(image.shape[1], image.shape[0])
        if camera is None:
            raise PsdError("the lens is unknown; put camera.yaml beside rgb/, or give --calibration or --hfov-deg")
        depth = to_metres(read_map(self._depths[name])) if name in self._depths else None
        labels = read_labels(self._labels[name]) if name in self._labels else None
        if labels is not None:
            labels = np.where(labels == UNKNOWN_LABEL, 0, labels)
        floor = self._floors.get(name)
        return Record(image, camera, depth, labels, *((floor.up, floor.camera_height) if floor else ()))

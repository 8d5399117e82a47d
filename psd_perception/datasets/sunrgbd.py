"""SUN RGB-D (Song et al., CVPR 2015): SUNRGBD/ and SUNRGBDtoolbox/ side by side, as they unpack."""

from pathlib import Path, PurePosixPath

import numpy as np

from psd_perception.data.images import read_image, read_map, to_metres
from psd_perception.datasets.annotations import Annotations, box_around, up_from_tilt
from psd_perception.datasets.data_set import DataSet, Split
from psd_perception.datasets.matlab import open_hdf5, read_variable
from psd_perception.datasets.sample import Record
from psd_perception.errors import PsdError
from psd_perception.geometry.boxes import UNIT_CORNERS
from psd_perception.geometry.camera import Camera

TOOLBOX = "SUNRGBDtoolbox"
FARTHEST_M = 8.0  # the toolbox trusts nothing beyond


def _relative(path: str) -> str:
    """The lists hold paths on the authors' own server."""
    return str(PurePosixPath("SUNRGBD", path.partition("SUNRGBD/")[2].lstrip("/")))


class SunRgbd(DataSet):
    has_labels = True

    def __init__(self, root: Path, split: Split) -> None:
        self._root, toolbox = root, root / TOOLBOX
        listed = read_variable(toolbox / "traintestSUNRGBD/allsplit.mat", "alltrain" if split == "train" else "alltest")
        self.names = [_relative(path) for path in np.ravel(listed)]
        self._frames = read_variable(toolbox / "Metadata/SUNRGBDMeta.mat", "SUNRGBDMeta")
        self._rows = {_relative(frame["sequenceName"]): row for row, frame in enumerate(self._frames)}
        if missing := [name for name in self.names if name not in self._rows]:
            raise PsdError(f"{toolbox}: allsplit.mat lists {missing[0]}, and SUNRGBDMeta.mat does not")

    def _read(self, index: int) -> Record:
        folder, row = self._root / self.names[index], self._rows[self.names[index]]
        frame = self._frames[row]
        image, stored = read_image(folder / "image" / frame["rgbname"]), read_map(folder / "depth" / frame["depthname"])
        depth = to_metres(stored >> 3 | stored << 13)  # the millimetres are stored rotated by three bits
        depth[depth > FARTHEST_M] = np.nan
        with open_hdf5(self._root / TOOLBOX / "Metadata/SUNRGBD2Dseg.mat") as file:
            labels = file[file["SUNRGBD2Dseg/seglabel"][row, 0]][()].T.astype(np.uint8, order="C")
        (fx, _, cx), (_, fy, cy), _ = frame["K"].tolist()
        # MATLAB's first pixel is 1.
        camera = Camera(image.shape[1], image.shape[0], fx, fy, cx - 1, cy - 1)
        return Record(image, camera, depth, labels, up_from_tilt(frame["Rtilt"]))

    def annotations(self, index: int) -> Annotations | None:
        frame = self._frames[self._rows[self.names[index]]]
        objects, tilt, room = [], frame["Rtilt"], frame.get("gtCorner3D", ())
        for box in np.atleast_1d(frame.get("groundtruth3DBB", ())):
            box = box if isinstance(box, dict) else vars(box)  # SciPy leaves structs within structs as objects
            # The rows of `basis` are the box's axes, and `coeffs` its half sizes.
            corners = box["centroid"] + (2 * UNIT_CORNERS * box["coeffs"]) @ box["basis"]
            objects.append((box["classname"], box_around(corners, tilt, box["orientation"])))
        return Annotations(objects, box_around(room.T, tilt) if np.size(room) else None)

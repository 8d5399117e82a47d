"""NYU Depth v2 (Silberman et al., ECCV 2012), as a folder of images or from its official files."""

import json
from abc import ABC
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from psd_perception.data.images import read_image, read_map, to_metres
from psd_perception.datasets.annotations import Annotations, box_around, up_from_tilt
from psd_perception.datasets.data_set import DataSet, Split, read_names
from psd_perception.datasets.matlab import open_hdf5, read_variable
from psd_perception.datasets.sample import Record, Sample
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera

LABELLED_FILE = "nyu_depth_v2_labeled.mat"
KINECT = Camera(640, 480, 518.8579, 519.4696, 325.5824, 253.7362)  # from the data set's toolbox
WHITE_BORDER = 8
# Outside this region the depth camera saw nothing, and the depth is extrapolated.
MEASURED = np.s_[40:472, 36:608]
SCORED = np.s_[45:471, 41:601]  # the crop of Eigen et al.


class Nyuv2(DataSet, ABC):
    has_labels = True

    def for_training(self, index: int, truth_stride: int) -> Sample:
        stored, edge = self.record(index), WHITE_BORDER
        # No real camera has the white border, so the network must not learn its scale from it.
        image = cv2.copyMakeBorder(stored.image[edge:-edge, edge:-edge], edge, edge, edge, edge, cv2.BORDER_REPLICATE)
        depth = np.full(image.shape[:2], np.nan, np.float32)
        if stored.depth is not None:
            depth[MEASURED] = stored.depth[MEASURED]
        return replace(stored, image=image, depth=depth).complete(truth_stride)

    def for_scoring(self, index: int) -> Sample:
        return super().for_scoring(index).within(SCORED)


def _annotations(frame: dict[str, Any]) -> Annotations | None:
    if frame.get("boxes") is None:
        return None
    objects = []
    for box in frame["boxes"]:
        corners = np.array([[*corner, box[z]] for corner in box["corners_xy"] for z in ("z_min", "z_max")])
        objects.append((box["cls"], box_around(corners, np.array(frame["Rtilt"]))))
    return Annotations(objects)


class Nyuv2Folder(Nyuv2):
    def __init__(self, root: Path, split: Split) -> None:
        self._root, self.names = root, read_names(root / f"{split}.txt")
        try:
            geometry = json.loads((root / "geometry.json").read_bytes())
            (fx, _, cx), (_, fy, cy), _ = geometry["K"]
            frames = [geometry["frames"][name] for name in self.names]
            self._poses = [(up_from_tilt(np.array(frame["Rtilt"])), frame["camera_height"]) for frame in frames]
            self._annotations = [_annotations(frame) for frame in frames]
        except (ValueError, LookupError, TypeError) as error:
            raise PsdError(f"{root / 'geometry.json'} does not describe these frames: {error!r}") from error
        self._camera = replace(KINECT, fx=fx, fy=fy, cx=cx, cy=cy)

    def _read(self, index: int) -> Record:
        name = self.names[index]
        image = read_image(self._root / "rgb" / f"{name}.jpg")
        depth, labels = (read_map(self._root / kind / f"{name}.png") for kind in ("depth", "label40"))
        return Record(image, self._camera, to_metres(depth), labels, *self._poses[index])

    def annotations(self, index: int) -> Annotations | None:
        return self._annotations[index]


class Nyuv2Official(Nyuv2):
    def __init__(self, root: Path, split: Split) -> None:
        self._path = root / LABELLED_FILE
        numbers = read_variable(root / "splits.mat", "trainNdxs" if split == "train" else "testNdxs")
        self.names = [f"{int(number):04d}" for number in np.ravel(numbers)]
        self._classes = np.append(0, read_variable(root / "classMapping40.mat", "mapClass")).astype(np.uint8)

    def _read(self, index: int) -> Record:
        with open_hdf5(self._path) as file:
            # MATLAB counts from 1, and stores its axes in the opposite order.
            image, depth, labels = (
                np.ascontiguousarray(file[name][int(self.names[index]) - 1].T)
                for name in ("images", "depths", "labels")
            )
            return Record(image, KINECT, to_metres(depth.astype(np.float32)), self._classes[labels])

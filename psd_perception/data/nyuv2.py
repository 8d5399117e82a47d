"""NYU Depth v2 (Silberman et al., ECCV 2012), in the folder layout of docs/training.md."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from psd_perception.data.images import read_image, read_map, to_metres
from psd_perception.data.sample import Sample
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import fit_normals

WHITE_BORDER = 8
# Outside this region the depth camera saw nothing, and the depth is extrapolated.
MEASURED = np.s_[40:472, 36:608]
TRUTH_SIZE = (320, 240)  # finer than any output of the network
NORMAL_WINDOW = 7


class Nyuv2:
    def __init__(self, root: Path, split: str) -> None:
        self.root = root
        try:
            self.names = (root / f"{split}.txt").read_text(encoding="utf-8-sig").split()
            geometry = json.loads((root / "geometry.json").read_bytes())
            (fx, _, cx), (_, fy, cy), _ = geometry["K"]
            self.geometry = [geometry["frames"][name] for name in self.names]
        except (OSError, ValueError, KeyError) as error:
            raise PsdError(f"{root} is not an NYUv2 folder: {error!r}") from error
        if not self.names:
            raise PsdError(f"{root / split}.txt names no frames")
        self.camera = Camera(640, 480, fx, fy, cx, cy)

    def __len__(self) -> int:
        return len(self.names)

    def original(self, index: int) -> Sample:
        """The frame as it is stored, for scoring. The data set has no normals."""
        name, geometry = self.names[index], self.geometry[index]
        right, forward, up = geometry["Rtilt"][2]
        return Sample(
            image=read_image(self.root / "rgb" / f"{name}.jpg"),
            camera=self.camera,
            depth=to_metres(read_map(self.root / "depth" / f"{name}.png")),
            labels=read_map(self.root / "label40" / f"{name}.png"),
            normals=np.empty((0, 0, 3), np.float32),
            up=np.array([right, -up, forward]),
            camera_height=geometry["camera_height"],
        )

    def __getitem__(self, index: int) -> Sample:
        """The frame as it is trained on."""
        stored, edge = self.original(index), WHITE_BORDER
        # No real camera has the white border, so the network must not learn its scale from it.
        image = cv2.copyMakeBorder(stored.image[edge:-edge, edge:-edge], edge, edge, edge, edge, cv2.BORDER_REPLICATE)
        depth = np.full_like(stored.depth, np.nan)
        depth[MEASURED] = stored.depth[MEASURED]
        depth = cv2.resize(depth, TRUTH_SIZE, interpolation=cv2.INTER_AREA)
        labels = cv2.resize(stored.labels, TRUTH_SIZE, interpolation=cv2.INTER_NEAREST)
        normals = fit_normals(depth, self.camera.resized(*TRUTH_SIZE), NORMAL_WINDOW)
        return replace(stored, image=image, depth=depth, labels=labels, normals=normals)

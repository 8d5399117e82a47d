"""NYU Depth v2 (Silberman et al., ECCV 2012), in the folder layout of docs/training.md."""

import json
from pathlib import Path

import cv2
import numpy as np

from psd_perception.data.images import read_image, read_map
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

    def __getitem__(self, index: int) -> Sample:
        name, geometry, edge = self.names[index], self.geometry[index], WHITE_BORDER
        # No real camera has the white border, so the network must not learn its scale from it.
        inner = read_image(self.root / "rgb" / f"{name}.jpg")[edge:-edge, edge:-edge]
        image = cv2.copyMakeBorder(inner, edge, edge, edge, edge, cv2.BORDER_REPLICATE)
        millimetres = read_map(self.root / "depth" / f"{name}.png")[MEASURED]
        depth = np.full(image.shape[:2], np.nan, np.float32)
        depth[MEASURED] = np.where(millimetres > 0, millimetres * np.float32(0.001), np.nan)
        depth = cv2.resize(depth, TRUTH_SIZE, interpolation=cv2.INTER_AREA)
        labels = read_map(self.root / "label40" / f"{name}.png")
        right, forward, up = geometry["Rtilt"][2]
        return Sample(
            image=image,
            camera=self.camera,
            depth=depth,
            labels=cv2.resize(labels, TRUTH_SIZE, interpolation=cv2.INTER_NEAREST),
            normals=fit_normals(depth, self.camera.resized(*TRUTH_SIZE), NORMAL_WINDOW),
            up=np.array([right, -up, forward]),
            camera_height=geometry["camera_height"],
        )

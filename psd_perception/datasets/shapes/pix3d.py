"""Pix3D (Sun et al., CVPR 2018), as it unpacks."""

import json
import logging
from pathlib import Path

import numpy as np

from psd_perception.data.images import read_image, read_image_size
from psd_perception.datasets.data_set import Split
from psd_perception.datasets.shapes.shape_set import ShapeSet, ShapeView, of_split, read_unit_mesh
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.mesh import Mesh
from psd_perception.network.scene.spec import SceneSpec

INDEX_FILE = "pix3d.json"
SENSOR_WIDTH_MM = 32
BOX_FROM_MODEL = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])  # a model has y up, and its front towards -z
OPTICAL_FROM_PIX3D = np.diag([-1, -1, 1])  # its cameras have x to the left and y up
log = logging.getLogger(__name__)


class Pix3d(ShapeSet):
    views_each = 1

    def __init__(self, root: Path, split: Split, spec: SceneSpec) -> None:
        self._root = root
        try:
            entries = json.loads((root / INDEX_FILE).read_bytes())
            models = set(of_split(sorted({entry["model"] for entry in entries}), split))
            named = [(entry, spec.kind_of_shape(entry["category"])) for entry in entries if entry["model"] in models]
            usable = [(entry, kind) for entry, kind in named if kind and self._mask_fits(entry)]
            self.kinds = [kind for _, kind in usable]
            self._files = [[root / entry[name] for name in ("img", "mask", "model")] for entry, _ in usable]
            self._cameras = [
                (float(entry["focal_length"]), np.column_stack([entry["rot_mat"], entry["trans_mat"]]))
                for entry, _ in usable
            ]
        except (ValueError, LookupError, TypeError) as error:
            raise PsdError(f"{root / INDEX_FILE} is not Pix3D's list of images: {error!r}") from error

    def _mask_fits(self, entry: dict[str, str]) -> bool:
        """The official set has two that do not, table/0045 and table/1749, whose masks do not match their images."""
        fits = read_image_size(self._root / entry["img"]) == read_image_size(self._root / entry["mask"])
        if not fits:
            log.warning("leaving out %s, because its mask has another size", self._root / entry["img"])
        return fits

    def mesh(self, index: int) -> Mesh:
        return read_unit_mesh(self._files[index][2], BOX_FROM_MODEL)[0]

    def view(self, index: int, rng: np.random.Generator) -> ShapeView:
        (image_file, mask_file, model_file), (focal_mm, pose) = self._files[index], self._cameras[index]
        image, mask = read_image(image_file), read_image(mask_file)[..., 0] > 127
        if mask.shape != image.shape[:2]:
            raise PsdError(f"{mask_file} has another size than its image")
        camera = Camera.centred(image.shape[1], image.shape[0], focal_mm * image.shape[1] / SENSOR_WIDTH_MM)
        mesh, model_from_unit = read_unit_mesh(model_file, BOX_FROM_MODEL)
        camera_from_unit = np.vstack([OPTICAL_FROM_PIX3D @ pose, [0, 0, 0, 1]]) @ model_from_unit
        return ShapeView(self.kinds[index], image, camera, mask, mesh, camera_from_unit)

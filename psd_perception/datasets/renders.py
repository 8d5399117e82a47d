"""A folder that `psd render` wrote. docs/rendering.md has the format."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from psd_perception.data.images import read_image, read_map, to_metres
from psd_perception.datasets.annotations import Annotations
from psd_perception.datasets.data_set import DataSet, Split
from psd_perception.datasets.sample import Record
from psd_perception.errors import PsdError
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import unit
from psd_perception.geometry.tilt import camera_from_level

FORMAT_VERSION = 1
MANIFEST = "render.json"
# The format fixes these ids. Recipes are not installed with the library, so they cannot be read from nyu40.yaml.
NYU40 = (
    "wall", "floor", "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf",
    "picture", "counter", "blinds", "desk", "shelves", "curtain", "dresser", "pillow", "mirror", "floor mat",
    "clothes", "ceiling", "books", "refrigerator", "television", "paper", "towel", "shower curtain", "box",
    "whiteboard", "person", "night stand", "toilet", "sink", "lamp", "bathtub", "bag", "other structure",
    "other furniture", "other prop",
)  # fmt: skip


def place_files(root: Path) -> list[Path]:
    return sorted(root.glob("places/[0-9]*.json"))


def encode_normals(normals: np.ndarray) -> np.ndarray:
    return np.rint(127 * np.nan_to_num(normals) + 128).astype(np.uint8)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise PsdError(f"{path} is damaged: {error}") from error


_read_place = lru_cache(maxsize=4)(_read_json)


class Renders(DataSet):
    has_labels = True
    exact = True

    def __init__(self, root: Path, split: Split) -> None:
        manifest = _read_json(root / MANIFEST)
        if manifest.get("format_version") != FORMAT_VERSION:
            raise PsdError(f"{root} is not a render of format version {FORMAT_VERSION}")
        if split == "train" and manifest["split"] == "test":
            raise PsdError(f"{root} holds test rooms, which are not to be trained on")
        self._root = root
        self._frames = {name: frame for path in place_files(root) for name, frame in _read_json(path)["frames"].items()}
        self.names = list(self._frames)
        if not self.names:
            raise PsdError(f"{root} has no finished place yet; run `psd render` again")

    def annotations(self, index: int) -> Annotations:
        """The camera's own room, whole, and every object of which a pixel is seen."""
        name = self.names[index]
        place, frame = _read_place(self._root / "places" / f"{name.partition('-')[0]}.json"), self._frames[name]
        pose = np.array(frame["place_from_camera"])
        to_level = np.linalg.inv(pose @ camera_from_level(pose[2, :3]))
        pixels = np.bincount(read_map(self._root / "instances" / f"{name}.png").ravel())
        seen = [place["objects"][number] for number in np.flatnonzero(pixels[1:])]
        room, *boxes = (
            Box.from_array(np.array(each["box"])).moved(to_level) for each in (place["rooms"][frame["room"]], *seen)
        )
        objects = [(each["label"], box) for each, box in zip(seen, boxes, strict=True)]
        return Annotations(objects, room, [self._root / each["mesh"] for each in seen])

    def _read(self, index: int) -> Record:
        name = self.names[index]
        camera, pose = Camera(**self._frames[name]["camera"]), np.array(self._frames[name]["place_from_camera"])
        depth, labels = (read_map(self._root / kind / f"{name}.png") for kind in ("depth", "labels"))
        return Record(
            read_image(self._root / "rgb" / f"{name}.jpg"),
            replace(camera, distortion=tuple(camera.distortion)),
            to_metres(depth),
            labels,
            up=pose[2, :3],
            camera_height=pose[2, 3],
            normals=unit(read_image(self._root / "normals" / f"{name}.png").astype(np.float32) - 128),
        )

"""A map as files: map_server's image and YAML, the cloud as a PLY, and the objects as JSON."""

import json
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import pydantic
import trimesh
import yaml

from psd_perception.data.images import encode_png, read_image
from psd_perception.errors import PsdError, naming
from psd_perception.files import partial_path, write_atomically
from psd_perception.geometry import rigid
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.cloud import POINT, to_ply
from psd_perception.mapping.floor_plan import draw_floor_plan
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.map import Map
from psd_perception.pipeline.scene.scene import SceneObject
from psd_perception.settings import Settings, read_yaml

FORMAT_VERSION = 1
FILES = DESCRIPTION, IMAGE, CLOUD, OBJECTS, PLAN = "map.yaml", "map.pgm", "map.ply", "objects.json", "floor_plan.png"
FREE_GREY, OCCUPIED_GREY, UNKNOWN_GREY = 254, 0, 205
# map_server reads the unknown grey as 0.19608, so Nav2's usual free_thresh of 0.25 would make it free.
FREE_THRESHOLD, OCCUPIED_THRESHOLD = 0.196, 0.65

Triple = tuple[float, float, float]


class _Description(Settings):
    """map_server's YAML file."""

    image: str
    mode: Literal["trinary"] = "trinary"
    resolution: pydantic.PositiveFloat
    origin: Triple
    negate: bool
    occupied_thresh: float
    free_thresh: float


class _Object(Settings):
    id: int = pydantic.Field(ge=0, lt=2**31)
    name: str
    score: float
    centre: Triple
    size: Triple
    yaw: float


class _Objects(Settings):
    format_version: Literal[1]
    map_from_level: tuple[float, ...] = pydantic.Field(min_length=7, max_length=7)
    classes: tuple[str, ...]
    objects: tuple[_Object, ...]


def prepare_folder(folder: Path, overwrite: bool) -> None:
    """Refuses one that cannot be written, or whose map would be lost."""
    with naming(folder):
        if not overwrite and (taken := next((name for name in FILES if (folder / name).exists()), None)):
            raise PsdError(f"it already has {taken}; choose another folder, or ask to overwrite")
        with partial_path(folder) as trial:
            trial.touch()


def save_map(map_: Map, folder: Path, route: np.ndarray | None = None) -> None:
    """Replaces the FILES in the folder, each of them atomically."""
    grid = map_.grid
    greys = np.select([grid.cells == FREE, grid.cells == OCCUPIED], [FREE_GREY, OCCUPIED_GREY], UNKNOWN_GREY)
    description = {
        "image": IMAGE,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [*grid.origin.round(6).tolist(), 0.0],
        "negate": 0,
        "occupied_thresh": OCCUPIED_THRESHOLD,
        "free_thresh": FREE_THRESHOLD,
    }
    objects = {
        "format_version": FORMAT_VERSION,
        "map_from_level": rigid.to_pose(map_.map_from_level),
        "classes": map_.classes,
        "objects": list(map(_describe, map_.objects)),
    }
    contents = {
        IMAGE: cv2.imencode(".pgm", greys[::-1].astype(np.uint8))[1].tobytes(),
        DESCRIPTION: yaml.safe_dump(description, sort_keys=False, default_flow_style=None).encode(),
        CLOUD: to_ply(map_.cloud),
        OBJECTS: json.dumps(objects, indent=1).encode(),
        PLAN: encode_png(draw_floor_plan(map_, route)),
    }
    with naming(folder):
        for name, content in contents.items():
            write_atomically(folder / name, content)


def _describe(each: SceneObject) -> dict[str, Any]:
    box = {"centre": each.box.centre.round(3).tolist(), "size": each.box.size.round(3).tolist()}
    return {"id": each.id, "name": each.name, "score": round(each.score, 3), **box, "yaw": round(each.box.yaw, 4)}


def load_map(folder: Path) -> Map:
    """From the folder that `save_map` wrote, or from the YAML file in it."""
    description = folder if folder.is_file() else folder / DESCRIPTION
    grid, path = _read_grid(description), description.with_name(OBJECTS)
    with naming(path):
        try:
            document = json.loads(path.read_bytes())
        except ValueError as error:
            raise PsdError(f"this is not JSON: {error}") from error
        stored = _Objects.parse(document, f"not the objects of a map of format version {FORMAT_VERSION}")
        if strange := {each.name for each in stored.objects} - {*stored.classes}:
            raise PsdError(f"'{min(strange)}' is not one of its classes")
        map_from_level = rigid.from_pose(stored.map_from_level)
    objects = tuple(
        SceneObject(
            each.id,
            each.name,
            stored.classes.index(each.name) + 1,
            each.score,
            Box.from_array(np.array([*each.centre, *each.size, each.yaw])),
            None,
        )
        for each in stored.objects
    )
    return Map(grid, _read_cloud(description.with_name(CLOUD)), objects, stored.classes, map_from_level)


def _read_grid(path: Path) -> Grid:
    described = _Description.parse(read_yaml(path), str(path))
    if described.origin[2]:
        raise PsdError(f"{path}: the origin's yaw must be 0, because Nav2 ignores it")
    greys = read_image(path.parent / described.image).mean(2)[::-1]
    darkness = greys / 255 if described.negate else 1 - greys / 255
    is_free = darkness < min(described.free_thresh, FREE_THRESHOLD)
    cells = np.select([darkness > described.occupied_thresh, is_free], [OCCUPIED, FREE], UNKNOWN)
    return Grid(cells.astype(np.int8), np.array(described.origin[:2]), described.resolution)


def _read_cloud(path: Path) -> np.ndarray:
    with naming(path), path.open("rb") as file:
        try:
            vertex = trimesh.exchange.ply.load_ply(file)["metadata"]["_ply_raw"]["vertex"]
            cloud = np.empty(vertex["length"], POINT)
            if len(cloud):
                for name in ("x", "y", "z", "label"):
                    cloud[name] = vertex["data"][name].ravel()
                red, green, blue = (vertex["data"][name].ravel().astype("u4") for name in ("red", "green", "blue"))
                cloud["rgb"] = (red << 16 | green << 8 | blue).view("f4")
        except (ValueError, LookupError) as error:
            raise PsdError(f"this is not a whole PLY file with x, y, z, red, green, blue and label: {error}") from error
    return cloud

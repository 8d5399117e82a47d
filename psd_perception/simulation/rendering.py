"""Renders places into a data set's folder. Each is a function of the seed and its number, so a run can be resumed."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from numpy.random import Generator
from tqdm import tqdm

from psd_perception.data.images import encode_png, to_millimetres
from psd_perception.datasets.renders import FORMAT_VERSION, MANIFEST, encode_normals, place_files
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.building import DROP_SHARE
from psd_perception.simulation.furnished_place import FurnishedPlace
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.place import Item, Room
from psd_perception.simulation.resuming import claim
from psd_perception.simulation.sensor import photograph
from psd_perception.simulation.viewpoints import Mounting, Viewpoint, draw_viewpoint

FRAMES_PER_PLACE = {"train": 25, "test": 10}
PLACES_PER_PALETTE = 32  # a network that knows a texture by heart reads the scale from it
NEAREST_M = 0.12
ATTEMPTS = 300


def render_data_set(
    folder: Path, frames: int, assets: Assets, seed: int, mounting: Mounting, drop_share: float = DROP_SHARE
) -> int:
    """Adds whole places until the folder has at least that many frames. Returns how many it has."""
    settings = {"format_version": FORMAT_VERSION, "split": assets.split, "seed": seed, "mounting": asdict(mounting)}
    claim(folder / MANIFEST, settings | {"drop_share": drop_share})
    each = FRAMES_PER_PLACE[assets.split]
    done = {int(path.stem) for path in place_files(folder)}
    missing = [number for number in range(-(-frames // each)) if number not in done]
    total = each * (len(done) + len(missing))
    with tqdm(initial=each * len(done), total=total, unit="frame", mininterval=2) as progress:
        for _ in render_places(folder, missing, assets, seed, mounting, drop_share):
            progress.update()
    return total


def render_places(
    folder: Path, numbers: Iterable[int], assets: Assets, seed: int, mounting: Mounting, drop_share: float
) -> Iterator[str]:
    """Yields each frame's name once it is written."""
    for edition, group in groupby(numbers, lambda number: number // PLACES_PER_PALETTE):
        palette = Palette(assets, seed, edition)
        for number in group:
            rng = np.random.default_rng([seed, assets.split == "test", number])
            place = FurnishedPlace(Workshop(assets, palette, rng), drop_share)
            described: dict[str, Any] = place.describe() | {"frames": {}}
            for thing, item in zip(described["objects"], place.objects, strict=True):
                thing["mesh"] = _write_mesh(folder, item)
            for index in range(FRAMES_PER_PLACE[assets.split]):
                name = f"{number:05d}-{index:02d}"
                described["frames"][name] = _write_frame(place, folder, name, mounting, rng)
                yield name
            # Last, because this file is what makes the frames part of the data set.
            write_atomically(folder / f"places/{number:05d}.json", json.dumps(described).encode())


def _write_frame(place: FurnishedPlace, folder: Path, name: str, mounting: Mounting, rng: Generator) -> dict[str, Any]:
    room, view = _find_viewpoint(place, mounting, rng)
    pose = view.place_from_camera
    traced = place.tracer.render(view.camera.rays(), pose, place.lighting(view.position), int(rng.integers(2**31)))
    image = cv2.cvtColor(photograph(np.nan_to_num(traced.radiance), rng), cv2.COLOR_RGB2BGR)
    files = {
        f"rgb/{name}.jpg": cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])[1],
        f"depth/{name}.png": encode_png(to_millimetres(traced.depth)),
        f"labels/{name}.png": encode_png(place.labels(traced)),
        f"instances/{name}.png": encode_png(place.instances(traced)),
        f"normals/{name}.png": encode_png(encode_normals(traced.normals)),
    }
    for path, content in files.items():
        write_atomically(folder / path, bytes(content), durable=False)
    number = next(index for index, each in enumerate(place.rooms) if each is room)
    return {"camera": asdict(view.camera), "place_from_camera": pose.tolist(), "room": number}


def _find_viewpoint(place: FurnishedPlace, mounting: Mounting, rng: Generator) -> tuple[Room, Viewpoint]:
    odds = np.array([room.area**0.4 * (1 if room.pit is None else 1.5) for room in place.rooms])
    for _ in range(ATTEMPTS):
        room = place.rooms[rng.choice(len(odds), p=odds / odds.sum())]
        if view := draw_viewpoint(room, mounting, rng):
            depth = place.tracer.distances(view.camera.resized(16, 12).rays(), view.place_from_camera)
            # A very low camera has the floor itself nearer than anything else may be.
            if depth.min() > min(NEAREST_M, view.position[2]) and np.median(depth) > 0.15:
                return room, view
    raise PsdError("the camera fits nowhere in the rooms; is its height below the ceiling?")


def _write_mesh(folder: Path, item: Item) -> str:
    """In the unit box, from -0.5 to 0.5. A shape that recurs is written once."""
    model = item.piece.model
    vertices = (model.vertices - model.bounds.mean(0)) / np.maximum(item.piece.size, 1e-6)
    shape = item.piece.asset or hashlib.sha256(np.rint(vertices * 1000).astype(np.int16).tobytes()).hexdigest()[:16]
    if not (path := folder / f"meshes/{shape}.ply").exists():
        write_atomically(
            path, trimesh.Trimesh(vertices, model.faces, process=False).export(file_type="ply"), durable=False
        )
    return f"meshes/{path.name}"

"""Renders places into a data set's folder. Each is a function of the seed and its number, so a run can be resumed."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from numpy.random import Generator
from tqdm import tqdm

from psd_perception.data.images import encode_png, to_millimetres
from psd_perception.datasets.renders import FORMAT_VERSION, MANIFEST, NYU40, encode_normals, place_files
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.building import DROP_SHARE, build
from psd_perception.simulation.furnishing import Furnisher
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.model import join
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.place import Item, Room
from psd_perception.simulation.sensor import photograph
from psd_perception.simulation.tracer import Tracer
from psd_perception.simulation.viewpoints import Mounting, Viewpoint, draw_viewpoint

FRAMES_PER_PLACE = {"train": 25, "test": 10}
NEAREST_M = 0.12
ATTEMPTS = 300
OTHER_ROOMS_LIGHT = 0.1  # the odds of being sampled, against the lights of the camera's own room


def render_data_set(
    folder: Path, frames: int, assets: Assets, seed: int, mounting: Mounting, drop_share: float = DROP_SHARE
) -> int:
    """Adds whole places until the folder has at least that many frames. Returns how many it has."""
    settings = {"format_version": FORMAT_VERSION, "split": assets.split, "seed": seed, "mounting": asdict(mounting)}
    _claim(folder, json.dumps(settings | {"drop_share": drop_share}, indent=1))
    palette, each = Palette(assets, seed), FRAMES_PER_PLACE[assets.split]
    done = {int(path.stem) for path in place_files(folder)}
    missing = [number for number in range(-(-frames // each)) if number not in done]
    total = each * (len(done) + len(missing))
    with tqdm(initial=each * len(done), total=total, unit="frame", mininterval=2) as progress:
        for number in missing:
            rng = np.random.default_rng([seed, assets.split == "test", number])
            place = FurnishedPlace(Workshop(assets, palette, rng), drop_share)
            described: dict[str, Any] = place.describe(folder) | {"frames": {}}
            for index in range(each):
                name = f"{number:05d}-{index:02d}"
                described["frames"][name] = place.write_frame(folder, name, mounting, rng)
                progress.update()
            # Last, because this file is what makes the frames part of the data set.
            write_atomically(folder / f"places/{number:05d}.json", json.dumps(described).encode())
    return total


def _claim(folder: Path, manifest: str) -> None:
    if (folder / MANIFEST).exists():
        if (folder / MANIFEST).read_text() != manifest:
            raise PsdError(f"{folder} was rendered with other settings (see its {MANIFEST}); choose another --out")
    elif folder.exists() and any(folder.iterdir()):
        raise PsdError(f"{folder} is not empty, and holds no render to resume; choose another --out")
    write_atomically(folder / MANIFEST, manifest.encode())


class FurnishedPlace:
    def __init__(self, shop: Workshop, drop_share: float = DROP_SHARE) -> None:
        self.rooms = build(shop, drop_share)
        for room in self.rooms:
            Furnisher(room, shop).furnish()
        items = [item for room in self.rooms for item in room.items]
        self.objects = [item for item in items if not item.structural]
        self.tracer = Tracer(join(item.model for item in items))
        faces = [len(item.piece.model.faces) for item in items]
        is_object = np.array([not item.structural for item in items])
        self._labels = np.repeat(np.array([NYU40.index(item.piece.label) + 1 for item in items], np.uint8), faces)
        self._instances = np.repeat((is_object.cumsum() * is_object).astype(np.uint16), faces)

    def describe(self, folder: Path) -> dict[str, Any]:
        """The rooms and objects, whose meshes are written to the folder."""
        rooms = [{"kind": room.kind, "box": room.box.as_array().tolist()} for room in self.rooms]
        for described, room in zip(rooms, self.rooms, strict=True):
            described["pit"] = None if room.pit is None else room.pit.tolist()
        objects = [
            {"label": item.piece.label, "box": item.box.as_array().round(4).tolist(), "mesh": _write_mesh(folder, item)}
            for item in self.objects
        ]
        return {"rooms": rooms, "objects": objects}

    def write_frame(self, folder: Path, name: str, mounting: Mounting, rng: Generator) -> dict[str, Any]:
        room, view = self._find_viewpoint(mounting, rng)
        lights = [(light, 1 if each is room else OTHER_ROOMS_LIGHT) for each in self.rooms for light in each.lights]
        odds = [
            share * light.power.mean() / (4 + np.square(light.centre - view.position).sum()) for light, share in lights
        ]
        pose, seed = view.place_from_camera, int(rng.integers(2**31))
        traced = self.tracer.render(view.camera.rays(), pose, [light for light, _ in lights], np.array(odds), seed)
        seen = np.isfinite(traced.depth)
        image = cv2.cvtColor(photograph(np.nan_to_num(traced.radiance), rng), cv2.COLOR_RGB2BGR)
        files = {
            f"rgb/{name}.jpg": cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])[1],
            f"depth/{name}.png": encode_png(to_millimetres(traced.depth)),
            f"labels/{name}.png": encode_png(self._labels[traced.faces] * seen),
            f"instances/{name}.png": encode_png(self._instances[traced.faces] * seen),
            f"normals/{name}.png": encode_png(encode_normals(traced.normals)),
        }
        for path, content in files.items():
            write_atomically(folder / path, bytes(content), durable=False)
        number = next(index for index, each in enumerate(self.rooms) if each is room)
        return {"camera": asdict(view.camera), "place_from_camera": pose.tolist(), "room": number}

    def _find_viewpoint(self, mounting: Mounting, rng: Generator) -> tuple[Room, Viewpoint]:
        odds = np.array([room.area**0.4 * (1 if room.pit is None else 1.5) for room in self.rooms])
        for _ in range(ATTEMPTS):
            room = self.rooms[rng.choice(len(odds), p=odds / odds.sum())]
            if view := draw_viewpoint(room, mounting, rng):
                depth = self.tracer.distances(view.camera.resized(16, 12).rays(), view.place_from_camera)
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

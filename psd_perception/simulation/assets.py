"""The furniture models: Sweet Home 3D's libraries (CC0 and CC BY 3.0), as Debian and Ubuntu package them."""

import io
import json
import re
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import cv2
import numpy as np
import trimesh

from psd_perception.errors import PsdError, naming
from psd_perception.files import write_atomically
from psd_perception.runtime.cache import cache_folder
from psd_perception.settings import read_yaml
from psd_perception.simulation.model import Material, Model, from_mesh, join

RenderSplit = Literal["train", "test"]

PACKAGE = "sweethome3d-furniture"
CATALOGUE = "PluginFurnitureCatalog.properties"
ROLES: dict[str, dict[str, Any]] = read_yaml(Path(__file__).with_name("furniture.yaml"))
TEST_EVERY = 5  # of each role's models, one in so many is kept for test rooms
TEXTURE_SIDE = 256
GEOMETRY = ("vertices", "normals", "uvs", "faces", "face_materials")
FRONT_X_UP_Z = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])  # the libraries have y up and the front towards +z


def default_asset_folder() -> Path:
    return cache_folder() / "render_assets"


def download_assets(folder: Path) -> None:
    """Unpacks the libraries from the system's package archive. Needs no root, and installs nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        if subprocess.call(f"apt-get download {PACKAGE} && dpkg-deb --extract ./*.deb .", shell=True, cwd=scratch):
            raise PsdError(
                f"apt-get could not get {PACKAGE}; run `sudo apt-get update`, or put .sh3f files in {folder}"
            )
        folder.mkdir(parents=True, exist_ok=True)
        for library in Path(scratch).rglob("*.sh3f"):
            write_atomically(folder / library.name, library.read_bytes())
        shutil.copy(Path(scratch, "usr/share/doc", PACKAGE, "copyright"), folder)


@dataclass(frozen=True)
class Asset:
    library: Path
    entry: dict[str, str]  # from the library's catalogue
    role: str

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", f"{self.library.stem}-{PurePosixPath(self.entry['model']).stem}")

    @property
    def label(self) -> str:
        return ROLES[self.role]["label"]

    @property
    def size(self) -> np.ndarray:
        return np.array([float(self.entry[side]) for side in ("depth", "width", "height")]) / 100

    @property
    def elevation(self) -> float:
        return float(self.entry.get("elevation", 0)) / 100

    @cached_property
    def model(self) -> Model:
        """Standing on the origin. Parsing is slow, so the result is kept beside the engines."""
        path = cache_folder() / "render_models" / f"{self.name}-{self.library.stat().st_size}.npz"
        if not path.exists():
            with naming(f"{self.library}: {self.entry['model']}"):
                write_atomically(path, _packed(self._parse()), durable=False)
        with np.load(path) as stored:
            materials = tuple(
                Material(colour, stored.get(f"texture{index}"), gloss=gloss)
                for index, (colour, gloss) in enumerate(json.loads(str(stored["materials"])))
            )
            return Model(*(stored[name] for name in GEOMETRY), materials)  # type: ignore[call-arg]

    def _parse(self) -> Model:
        file = PurePosixPath(self.entry["model"].lstrip("/"))
        with zipfile.ZipFile(self.library) as archive:
            beside = (PurePosixPath(name) for name in archive.namelist() if not name.endswith("/"))
            files = {str(n.relative_to(file.parent)): archive.read(str(n)) for n in beside if file.parent in n.parents}
        parts = trimesh.load(io.BytesIO(files[file.name]), "obj", resolver=files, force="scene", process=False)
        meshes = (mesh for mesh in parts.geometry.values() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces))
        model = join(from_mesh(mesh, _material(mesh), getattr(mesh.visual, "uv", None)) for mesh in meshes)
        rotation = np.array(self.entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
        turn = (FRONT_X_UP_Z @ rotation).T.astype(np.float32)
        model = replace(model, vertices=model.vertices @ turn, normals=model.normals @ turn)
        low, high = model.bounds
        scale = self.size / np.maximum(high - low, 1e-6)
        return model.moved(-scale * [*(low + high)[:2] / 2, low[2]], scale=scale)


def _material(mesh: trimesh.Trimesh) -> Material:
    stated = getattr(mesh.visual, "material", None)
    if stated is None:
        return Material((0.6, 0.6, 0.6))
    gloss = float(np.mean(stated.specular[:3])) / 400
    # trimesh gives an untextured material a tiny image of its own.
    if stated.image is None or min(stated.image.size) < 8 or mesh.visual.uv is None:
        return Material((0.85 * (stated.diffuse[:3] / 255) ** 2.2 + 0.01).tolist(), gloss=gloss)
    texture = cv2.resize(np.asarray(stated.image.convert("RGB")), (TEXTURE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return Material((0.9, 0.9, 0.9), texture, gloss=gloss)


def _packed(model: Model) -> bytes:
    arrays = {name: getattr(model, name) for name in GEOMETRY}
    arrays |= {f"texture{i}": each.texture for i, each in enumerate(model.materials) if each.texture is not None}
    content = io.BytesIO()
    np.savez(content, materials=json.dumps([(each.colour, each.gloss) for each in model.materials]), **arrays)
    return content.getvalue()


def _catalogue(library: Path) -> list[Asset]:
    try:
        with zipfile.ZipFile(library) as archive:
            text = archive.read(CATALOGUE).decode("latin-1")
    except (zipfile.BadZipFile, KeyError) as error:
        raise PsdError(f"{library} is not a Sweet Home 3D furniture library: {error}") from error
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\r?$", text, re.MULTILINE):
        entries[number][key] = value
    return [Asset(library, entry, role) for entry in entries.values() if (role := _role(entry))]


def _role(entry: dict[str, str]) -> str | None:
    for role, rule in ROLES.items():
        least, most = rule.get("heights", (0, 3))
        if re.fullmatch(rule["names"], entry["name"].lower()) and least <= float(entry["height"]) / 100 <= most:
            return role if entry["model"].endswith(".obj") else None
    return None


class Assets:
    """The models and textures of one split. The two splits share none."""

    def __init__(self, folder: Path, split: RenderSplit) -> None:
        found = [asset for library in sorted(folder.glob("*.sh3f")) for asset in _catalogue(library)]
        if not found:
            raise PsdError(f"{folder} has no furniture libraries (.sh3f); `psd render --get-assets` fetches them")
        self.split = split
        self._splits: dict[str, dict[str, list[Asset]]] = {"train": defaultdict(list), "test": defaultdict(list)}
        for role in ROLES:
            members = sorted((asset for asset in found if asset.role == role), key=lambda asset: asset.name)
            for index, asset in enumerate(members):
                self._splits["test" if index % TEST_EVERY == 1 else "train"][role].append(asset)

    def of_role(self, role: str) -> list[Asset]:
        return self._splits[self.split][role]

    @cached_property
    def textures(self) -> dict[int, np.ndarray]:
        """By their checksums."""
        own, trained = self._textures_of(self.split), self._textures_of("train")
        return own if self.split == "train" else {key: each for key, each in own.items() if key not in trained}

    def _textures_of(self, split: str) -> dict[int, np.ndarray]:
        materials = (each for role in ROLES for asset in self._splits[split][role] for each in asset.model.materials)
        return {texture_key(each.texture): each.texture for each in materials if each.texture is not None}


def texture_key(texture: np.ndarray) -> int:
    return zlib.crc32(texture.data)

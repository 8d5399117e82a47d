"""The things in a labelled cloud. They are found again from each new cloud, so one that has gone is forgotten."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from psd_perception.errors import PsdError
from psd_perception.geometry.boxes import Box
from psd_perception.pipeline.scene.scene import SceneObject
from psd_perception.settings import describe_unknown

NOT_OBJECTS = re.compile(r"wall|floor( mat)?|ceiling|other .*")
ALSO_CALLED = {"couch": "sofa", "fridge": "refrigerator", "tv": "television", "bookcase": "bookshelf"}
CELL_M = 0.1  # parts in cells that touch belong together
LEAST_AREA_M2 = 0.1
FRAGMENT_SHARE, FRAGMENT_M = 0.25, 0.3  # a part so much smaller than another, and so near, is a piece of it
LOWEST_TOP_M = 0.15  # labels bleed onto the floor
TRIM = 0.02


def positions(cloud: np.ndarray) -> np.ndarray:
    return np.column_stack([cloud[axis] for axis in "xyz"])


def find_objects(cloud: np.ndarray, classes: Sequence[str], spacing: float, has_floor: bool) -> list[SceneObject]:
    """Largest first, and without ids. The score is the share of the points in its box that have its label."""
    points, found = positions(cloud), []
    for label, name in enumerate(classes, 1):
        if NOT_OBJECTS.fullmatch(name):
            continue
        for part in _parts(points[cloud["label"] == label], LEAST_AREA_M2 / spacing**2):
            if has_floor and part[:, 2].max() < LOWEST_TOP_M:
                continue
            box = Box.around(part, _heading(part, spacing), TRIM)
            box = replace(box, size=box.size + spacing)
            nearby = np.flatnonzero(np.abs(cloud["x"] - box.centre[0]) < np.linalg.norm(box.size) / 2)
            inside = nearby[(np.abs(box.in_unit(points[nearby])) <= 0.5).all(1)]
            found.append(
                (len(part), SceneObject(0, name, label, float(np.mean(cloud["label"][inside] == label)), box, None))
            )
    return [each for _, each in sorted(found, key=lambda pair: -pair[0])]


def _heading(points: np.ndarray, spacing: float) -> float:
    """The one at which the points crowd most into rows and columns. The smallest box would lie askew round an L."""
    yaws = np.radians(np.arange(0, 90, 3))
    # The shaking hides the rows and columns of the voxels themselves.
    shaken = points[:, :2] + np.random.default_rng(0).uniform(-0.5, 0.5, (len(points), 2)) * spacing
    turned = (shaken[:: 1 + len(points) // 500] @ [1, 1j])[:, None] * np.exp(-1j * yaws)
    gaps = np.diff(np.quantile([turned.real, turned.imag], np.linspace(0, 1, 13), axis=1), axis=0)
    return float(yaws[np.log(gaps + 1e-3).sum((0, 1)).argmin()])


def _parts(points: np.ndarray, least_points: float) -> list[np.ndarray]:
    """Connected ones, each with the fragments near it."""
    if len(points) < least_points:
        return []
    cells = tuple(((points - points.min(0)) / CELL_M).astype(int).T)
    filled = np.zeros(np.max(cells, axis=1) + 1, bool)
    filled[cells] = True
    numbers = ndimage.label(filled, np.ones((3, 3, 3)))[0][cells]
    sizes, wholes = np.bincount(numbers), list[np.ndarray]()
    for number in np.argsort(-sizes)[: np.count_nonzero(sizes >= least_points)]:
        part = points[numbers == number]
        for index, whole in enumerate(wholes):
            if len(part) < FRAGMENT_SHARE * len(whole) and cKDTree(whole).query(part)[0].min() < FRAGMENT_M:
                wholes[index] = np.concatenate([whole, part])
                break
        else:
            wholes.append(part)
    return wholes


class Identities:
    """An object keeps the id of the one of its class that it overlaps most. No id is given twice."""

    def __init__(self, known: Sequence[SceneObject] = ()) -> None:
        self._known, self._last_id = list(known), max((each.id for each in known), default=0)

    def give(self, found: list[SceneObject]) -> tuple[SceneObject, ...]:
        self._known = [replace(each, id=self._take_id(each)) for each in found]
        return tuple(self._known)

    def _take_id(self, found: SceneObject) -> int:
        overlaps = [_grown(found).iou(_grown(each)) if each.label == found.label else 0.0 for each in self._known]
        if any(overlaps):
            return self._known.pop(int(np.argmax(overlaps))).id
        self._last_id += 1
        return self._last_id


def _grown(each: SceneObject) -> Box:
    """One side of an object is a sheet, which the least shift would take clear of itself."""
    return replace(each.box, size=each.box.size + 4 * CELL_M)


def class_named(text: str, classes: Sequence[str]) -> str:
    """The class that "Sofa", "night_stand" or "where is the couch?" asks for."""
    names = {word: name for word, name in ALSO_CALLED.items() if name in classes} | {name: name for name in classes}
    for word in sorted(names, key=len, reverse=True):
        pattern = " ?".join(map(re.escape, word.replace("_", " ").split()))
        if re.search(rf"\b{pattern}s?\b", text.replace("_", " "), re.IGNORECASE):
            return names[word]
    raise PsdError(describe_unknown(text, names, "class"))

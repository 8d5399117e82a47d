"""Which pixels are which piece of furniture: from the labels, or within a box or a rectangle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry.boxes import Box, turn
from psd_perception.geometry.camera import Camera
from psd_perception.network.scene.spec import MOST_OBJECTS, Kind
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

LEAST_PIXELS = 10
CELL_M = 0.06
GAP_SHARE = 0.15  # of a kind's longest side: parts that are nearer than that belong together
JOINED_SHARE = 1.15  # of its usual length
FARTHEST_M = 15.0
SPLIT_ROUNDS = 6
BOX_MARGIN_M = 0.12


@dataclass(frozen=True)
class Rectangle:
    """What a detector found, in pixels of the frame."""

    name: str
    centre: tuple[float, float]
    size: tuple[float, float]
    score: float = 1.0


@dataclass(frozen=True)
class Detection:
    kind: str
    mask: np.ndarray  # of the geometry
    score: float | None = None  # a detector's


def _groups(ground: np.ndarray, gap: float) -> np.ndarray:
    """Numbers the points so that those which are connected, as seen from above, share a number."""
    reach = max(1, round(gap / CELL_M))
    columns, rows = ((ground - ground.min(0)) / CELL_M).astype(int).T
    occupied = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    occupied[rows, columns] = 1
    return cv2.connectedComponents(cv2.dilate(occupied, np.ones((reach, reach), np.uint8)))[1][rows, columns]


def _lengthwise(points: np.ndarray) -> tuple[np.ndarray, float]:
    """How far along the group's longest axis each point lies, and its length but for strays."""
    centred = points - points.mean(0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    strays = round(0.03 * len(along))
    low, high = np.sort(along)[[strays, -1 - strays]]
    return along - low, high - low


def _joined(ground: np.ndarray, parts: list[np.ndarray], usual: float) -> list[np.ndarray]:
    """Joins parts that together are no longer than a usual piece, as when something stands before its middle."""
    wholes: list[np.ndarray] = []
    for part in sorted(parts, key=len, reverse=True):
        for index, whole in enumerate(wholes):
            # Even shares of both, or a small part would be trimmed away as strays.
            if _lengthwise(ground[np.concatenate([part, whole[:: len(whole) // len(part)]])])[1] <= usual:
                wholes[index] = np.concatenate([whole, part])
                break
        else:
            wholes.append(part)
    return wholes


def _split(ground: np.ndarray, members: np.ndarray, kind: Kind) -> Iterator[np.ndarray]:
    """Cuts a group across its length until each part could be one piece, as with chairs that touch."""
    if len(members) < LEAST_PIXELS:
        return
    points = ground[members]
    along, length = _lengthwise(points)
    if length <= kind.longest:
        yield members
        return
    count = max(2, round(length / kind.usual_length))
    parts = (along / length * count).clip(0, count - 1).astype(int)
    for _ in range(SPLIT_ROUNDS):
        middles = np.array([points[parts == part].mean(0) for part in np.unique(parts)])
        parts = np.square(points[:, None] - middles).sum(2).argmin(1)
    for part in np.unique(parts):
        yield from _split(ground, members[parts == part], kind)


def _pieces(geometry: RoomGeometry, name: str, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Masks that divide these pixels among pieces of that kind."""
    places = np.flatnonzero(pixels & geometry.known & (geometry.depth < FARTHEST_M))
    if len(places) < LEAST_PIXELS:
        return
    ground, kind = geometry.points.reshape(-1, 3)[places, :2], geometry.spec.kinds[name]
    groups = _groups(ground, GAP_SHARE * kind.longest)
    parts = [part for group in np.unique(groups) for part in _split(ground, np.flatnonzero(groups == group), kind)]
    for members in _joined(ground, parts, JOINED_SHARE * kind.usual_length):
        mask = np.zeros(pixels.shape, bool)
        mask.flat[places[members]] = True
        yield mask


def from_labels(geometry: RoomGeometry) -> list[Detection]:
    found = [
        Detection(kind, mask)
        for kind in geometry.spec.kinds
        for mask in _pieces(geometry, kind, geometry.labelled((kind,)))
    ]
    return sorted(found, key=lambda each: -each.mask.sum())[:MOST_OBJECTS]


def within(geometry: RoomGeometry, kind: str, box: Box) -> Detection:
    """The pixels in a box that has been found: those of its class, or if they are few, all but the room's own."""
    axes = turn(box.yaw).T
    along = axes @ geometry.points.reshape(-1, 3).T - (axes @ box.centre)[:, None]
    outside = (np.abs(along) > box.size[:, None] / 2 + BOX_MARGIN_M).any(0)
    inside = geometry.visible & ~outside.reshape(geometry.visible.shape)
    own, things = (
        inside & (geometry.labels == geometry.spec.labels((kind,))[0]),
        inside & ~geometry.floor & ~geometry.walls,
    )
    return Detection(kind, own if own.sum() > things.sum() / 4 else things)


def from_rectangles(geometry: RoomGeometry, camera: Camera, rectangles: Sequence[Rectangle]) -> list[Detection]:
    """`camera` took the frame. A rectangle of no known kind, or with no depth in it, is left out."""
    pixels, found = camera.project(geometry.camera.rays()), list[Detection]()
    background = geometry.floor | geometry.walls | geometry.labelled(geometry.spec.ceiling_classes)
    for rectangle in sorted(rectangles, key=lambda each: -each.score):
        if len(found) == MOST_OBJECTS or not (kind := geometry.spec.kind_named(rectangle.name)):
            continue
        inside = (2 * np.abs(pixels - rectangle.centre) <= rectangle.size).all(-1)
        # Where the labels disagree with the detector, the detector is believed.
        for candidates in (geometry.labelled((kind,)), ~background, geometry.known):
            if (inside & candidates).sum() > inside.sum() / 8 and (
                masks := list(_pieces(geometry, kind, inside & candidates))
            ):
                found.append(Detection(kind, max(masks, key=np.sum), rectangle.score))
                break
    return found

"""The camera's pitch and roll, from the floor and upright edges over many views."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import angles_from_up, fit_up, line_planes, up_from_angles
from psd_perception.pipeline.perception import Perception

LEAST_FLOOR_SHARE = 0.02
KEPT_VIEWS, FIRST_VIEWS = 41, 9
# A measurement costs as much as the rest of the frame, and a view that has not changed only repeats the last one.
SPACING_VIEWS, SPACING_SECONDS = 0.3, 2.0
NOTABLE = math.radians(3)
LEAST_POOLED_VIEWS = 4  # fewer say too little of how well they agree
POOLED_NORMALS = 200  # of each view
# The normals' errors repeat from view to view, and those of the edges cancel. So edges gain weight with the views.
POOLED_LINE_GAIN, AMPLE_VIEWS = 10, 15
WIDE_SCATTER = math.radians(1.5)  # views that agree better than this have good normals, and need the edges less
LONG_LINE = 0.2  # in radians. A shorter one is often mere texture


@dataclass(frozen=True)
class _View:
    up: np.ndarray
    normals: np.ndarray
    planes: np.ndarray  # of its straight edges, as line_planes gives them
    lengths: np.ndarray


def _measure(found: Perception) -> _View | None:
    """None without the floor in view, for walls alone do not tell which way is up."""
    estimate = found.estimate
    usable = estimate.visible & np.isfinite(estimate.normals[..., 0])
    on_floor = estimate.normals[usable & estimate.labelled_floor]
    if len(on_floor) <= LEAST_FLOOR_SHARE * estimate.visible.sum():
        return None
    start = np.median(on_floor, 0)
    lines = line_planes(found.network_input, found.mapping.network_camera, estimate.visible)
    normals = estimate.normals[::2, ::2][usable[::2, ::2]]
    up = fit_up(normals, start / np.linalg.norm(start), lines)
    return _View(up, normals[:: len(normals) // POOLED_NORMALS + 1].copy(), *lines)


def _pooled_up(views: deque[_View]) -> np.ndarray:
    """One view's edges seldom fix both angles, but those of several do."""
    start = up_from_angles(*np.median([angles_from_up(view.up) for view in views], 0))
    if len(views) < LEAST_POOLED_VIEWS:
        return start
    normals, planes, lengths = (
        np.concatenate([getattr(view, name) for view in views]) for name in ("normals", "planes", "lengths")
    )
    weights = lengths * np.minimum(lengths / LONG_LINE, 1) * POOLED_LINE_GAIN / max(len(views), AMPLE_VIEWS)
    scatter = np.linalg.norm(np.std([view.up for view in views], 0))
    return fit_up(normals, start, (planes, weights * min(scatter / WIDE_SCATTER, 1) ** 2))


class Mounting:
    """Finds the tilt of a camera that is bolted on, or checks the one that is given."""

    def __init__(self) -> None:
        self._offsets: deque[np.ndarray] = deque(maxlen=KEPT_VIEWS)  # measured pitch and roll, less the given
        self._pool: deque[_View] = deque(maxlen=KEPT_VIEWS)  # while no tilt is given
        self._found_up: np.ndarray | None = None
        self._views, self._seconds = math.inf, 0.0

    def see(self, found: Perception, views: float, seconds: float) -> tuple[Floor | None, list[str]]:
        """The floor with the tilt that was found, if none was given; and what is wrong with a given one."""
        given, is_open = found.floor, found.settings.lacks_tilt and not found.frame.floor
        if not given:
            return None, []
        self._views, self._seconds = self._views + views, self._seconds + seconds
        is_urgent = is_open and len(self._pool) < FIRST_VIEWS
        is_due = self._views >= SPACING_VIEWS and (is_urgent or self._seconds >= SPACING_SECONDS)
        if is_due and not found.warning and (view := _measure(found)):
            self._views, self._seconds = 0.0, 0.0
            if is_open:
                self._pool.append(view)
                self._found_up = _pooled_up(self._pool)
            else:
                difference = np.subtract(angles_from_up(view.up), angles_from_up(given.up))
                self._offsets.append((difference + math.pi) % math.tau - math.pi)
        if is_open:
            return None if self._found_up is None else Floor(self._found_up, given.camera_height), []
        return None, self._conflicts(given)

    def _conflicts(self, given: Floor) -> list[str]:
        if len(self._offsets) < 3:
            return []
        angles, offsets = np.array(angles_from_up(given.up)), np.median(self._offsets, 0)
        # Looking straight down, every roll is the same tilt.
        sizes = np.abs(offsets) * [1, math.cos(angles[0])]
        return [
            f"the camera's {name} looks like {angle + offset:.2f} rad, and {round(angle, 2) + 0:.2f} was given"
            for name, angle, offset, size in zip(("pitch", "roll"), angles, offsets, sizes, strict=True)
            if size > NOTABLE * max(1, math.sqrt(FIRST_VIEWS / len(self._offsets)))
        ]

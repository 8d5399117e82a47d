"""The camera's pitch and roll, from the floor and upright edges over many views."""

import math
from collections import deque

import numpy as np

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import angles_from_up, fit_up, line_planes, up_from_angles
from psd_perception.pipeline.perception import Perception

LEAST_FLOOR_SHARE = 0.02
KEPT_VIEWS, FIRST_VIEWS = 41, 9
# A measurement costs as much as the rest of the frame, and a view that has not changed only repeats the last one.
SPACING_VIEWS, SPACING_SECONDS = 0.3, 2.0
NOTABLE = math.radians(3)


def measure_up(found: Perception) -> np.ndarray | None:
    """None without the floor in view, for walls alone do not tell which way is up."""
    estimate = found.estimate
    usable = estimate.visible & np.isfinite(estimate.normals[..., 0])
    on_floor = estimate.normals[usable & estimate.labelled_floor]
    if len(on_floor) <= LEAST_FLOOR_SHARE * estimate.visible.sum():
        return None
    start = np.median(on_floor, 0)
    lines = line_planes(found.network_input, found.mapping.network_camera, estimate.visible)
    return fit_up(estimate.normals[::2, ::2][usable[::2, ::2]], start / np.linalg.norm(start), lines)


class Mounting:
    """Finds the tilt of a camera that is bolted on, or checks the one that is given."""

    def __init__(self) -> None:
        self._offsets: deque[np.ndarray] = deque(maxlen=KEPT_VIEWS)  # measured pitch and roll, less the given
        self._offset, self._views, self._seconds = np.zeros(2), math.inf, 0.0

    def see(self, found: Perception, views: float, seconds: float) -> tuple[Floor | None, list[str]]:
        """The floor with the tilt that was found, if none was given; and what is wrong with a given one."""
        given, is_open = found.floor, found.settings.lacks_tilt and not found.frame.floor
        if not given:
            return None, []
        self._views, self._seconds = self._views + views, self._seconds + seconds
        is_urgent = is_open and len(self._offsets) < FIRST_VIEWS
        is_due = self._views >= SPACING_VIEWS and (is_urgent or self._seconds >= SPACING_SECONDS)
        if is_due and not found.warning and (up := measure_up(found)) is not None:
            difference = np.subtract(angles_from_up(up), angles_from_up(given.up))
            self._offsets.append((difference + math.pi) % math.tau - math.pi)
            self._offset, self._views, self._seconds = np.median(self._offsets, 0), 0.0, 0.0
        if is_open:
            return Floor(up_from_angles(*self._offset), given.camera_height) if self._offsets else None, []
        return None, self._conflicts(given)

    def _conflicts(self, given: Floor) -> list[str]:
        if len(self._offsets) < 3:
            return []
        angles = np.array(angles_from_up(given.up))
        # Looking straight down, every roll is the same tilt.
        sizes = np.abs(self._offset) * [1, math.cos(angles[0])]
        return [
            f"the camera's {name} looks like {angle + offset:.2f} rad, and {round(angle, 2) + 0:.2f} was given"
            for name, angle, offset, size in zip(("pitch", "roll"), angles, self._offset, sizes, strict=True)
            if size > NOTABLE * max(1, math.sqrt(FIRST_VIEWS / len(self._offsets)))
        ]

"""Draws a map from above, for people."""

import cv2
import numpy as np

from psd_perception.mapping.grid import FREE, OCCUPIED
from psd_perception.mapping.map import Map
from psd_perception.outputs.overlay import LABEL_COLOURS

UNKNOWN_RGB, FREE_RGB, OCCUPIED_RGB, ROUTE_RGB = (206, 210, 214), (255, 255, 255), (40, 44, 52), (30, 110, 230)
LONGEST_SIDE = 1000
MARGIN_M = 0.5
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


def draw_floor_plan(
    map_: Map, route: np.ndarray | None = None, bounds: np.ndarray | None = None, side: int = LONGEST_SIDE
) -> np.ndarray:
    """RGB bytes, with x to the right and y up.

    Args:
        route: N x 2 or more, the camera's positions in the level frame.
        bounds: The lowest and the highest x and y to show. By default, all that is known.
        side: The longer one's pixels.
    """
    grid, route = map_.grid, np.empty((0, 2)) if route is None else route[:, :2]
    if bounds is None:
        known = np.concatenate([grid.centres(grid.cells >= FREE), route, *(x.box.corners[:, :2] for x in map_.objects)])
        known = known if len(known) else np.zeros((1, 2))
        bounds = np.array([known.min(0) - MARGIN_M, known.max(0) + MARGIN_M])
    (left, bottom), (right, top) = bounds
    scale = side / max(right - left, top - bottom)

    def pixels(points: np.ndarray) -> np.ndarray:
        return np.rint((points[..., :2] - [left, top]) * [scale, -scale]).astype(np.int32)

    width, height = pixels(np.array([right, bottom]))
    places = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) / [scale, -scale] + [left, top]
    cells = grid.at(places).reshape(height, width, 1)
    picture = np.select([cells == FREE, cells == OCCUPIED], [FREE_RGB, OCCUPIED_RGB], UNKNOWN_RGB).astype(np.uint8)
    cv2.polylines(picture, [pixels(route)], False, ROUTE_RGB, 2, cv2.LINE_AA)
    written = np.zeros((height, width), bool)
    for each in map_.objects:
        outline = pixels(each.box.corners[[0, 2, 6, 4]])
        cv2.polylines(picture, [outline], True, (0.8 * LABEL_COLOURS[each.label]).tolist(), 2, cv2.LINE_AA)
    for each in map_.objects:
        _write(picture, written, each.name, pixels(each.box.centre), (0.6 * LABEL_COLOURS[each.label]).tolist())
    cv2.line(picture, (12, int(height) - 12), (12 + round(scale), int(height) - 12), OCCUPIED_RGB, 3)
    cv2.putText(picture, "1 m", (12, int(height) - 20), FONT, FONT_SCALE, OCCUPIED_RGB, 1, cv2.LINE_AA)
    return picture


def _write(picture: np.ndarray, written: np.ndarray, text: str, centre: np.ndarray, colour: list[float]) -> None:
    """Unless it would cover another name, or is off the picture."""
    (width, height), descent = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    x, y = int(centre[0]) - width // 2, int(centre[1]) + height // 2
    area = np.s_[max(y - height - 2, 0) : max(y + descent, 0), max(x - 2, 0) : max(x + width + 2, 0)]
    if not written[area].any():
        written[area], picture[area] = True, 191 + picture[area] // 4
        cv2.putText(picture, text, (x, y), FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)

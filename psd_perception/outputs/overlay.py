"""A picture of the results, for people."""

import colorsys
import math

import cv2
import numpy as np

from psd_perception.network.spec import UNKNOWN_LABEL
from psd_perception.outputs.reduced import reduced
from psd_perception.pipeline.perception import Perception

PANEL_WIDTH = 640
DEPTH_RANGE_M = (0.4, 8.0)  # fixed, so that a colour means the same distance in every frame
NAMED_CLASSES = 6
GOLDEN_RATIO = 0.618034

_HUES = [colorsys.hsv_to_rgb(i * GOLDEN_RATIO % 1, 0.85 - 0.2 * (i % 3), 255 - 60 * (i % 2)) for i in range(256)]
LABEL_COLOURS = np.array(_HUES, np.uint8)
LABEL_COLOURS[UNKNOWN_LABEL] = 0
DEPTH_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[::-1, 0, ::-1].copy()
DEPTH_COLOURS[0] = 0


def _paint(indices: np.ndarray, colours: np.ndarray) -> np.ndarray:
    return cv2.LUT(cv2.cvtColor(indices, cv2.COLOR_GRAY2RGB), colours[None])


def caption(panel: np.ndarray, text: str, position: tuple[int, int] = (6, 18)) -> np.ndarray:
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    x, y = min(position[0], max(panel.shape[1] - width - 2, 0)), position[1]
    panel[max(y - height - 2, 0) : y + descent, max(x - 2, 0) : x + width + 2] //= 3
    cv2.putText(panel, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return panel


def draw_depth(depth: np.ndarray, title: str = "depth") -> np.ndarray:
    near, far = DEPTH_RANGE_M
    gain = 254 / math.log(far / near)
    levels = cv2.patchNaNs(np.log(depth.clip(near, far), dtype=np.float32), math.log(near) - 1 / gain)
    panel = _paint(cv2.convertScaleAbs(levels, alpha=gain, beta=1 - gain * math.log(near)), DEPTH_COLOURS)
    return caption(panel, f"{title}: red {near:g} m, blue {far:g} m")


def draw_labels(labels: np.ndarray, image: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    panel = cv2.addWeighted(_paint(labels.astype(np.uint8, copy=False), LABEL_COLOURS), 0.65, image, 0.35, 0)
    step = 8
    coarse = labels[::step, ::step]
    areas = np.bincount(coarse.ravel(), minlength=256)[1 : len(classes) + 1]
    for index in np.argsort(-areas)[: min(NAMED_CLASSES, np.count_nonzero(areas))]:
        # Each name goes where its class is thickest.
        inside = cv2.distanceTransform(np.pad(coarse == index + 1, 1).view(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
        column, row = cv2.minMaxLoc(inside)[3]
        caption(panel, classes[index], (max(column * step - 4 * len(classes[index]), 2), max(row * step, 36)))
    return caption(panel, "labels")


def draw_normals(normals: np.ndarray) -> np.ndarray:
    """Right is red, up is green, and towards the camera is blue. NaN is black."""
    shading = cv2.transform(normals, np.column_stack([np.diag([127, -127, -127]), [128] * 3]))
    return caption(cv2.convertScaleAbs(cv2.patchNaNs(shading, 0)), "normals")


def draw_overlay(perception: Perception) -> np.ndarray:
    """RGB bytes: the image and each result that the frame has, two to a row."""
    height, width = perception.frame.image.shape[:2]
    perception = reduced(perception, max(1, round(PANEL_WIDTH * width / max(width, height))))
    image = perception.image
    panels = [image]
    if "depth" in perception.tasks:
        panels.append(draw_depth(perception.depth))
    if "labels" in perception.tasks:
        panels.append(draw_labels(perception.labels, image, perception.spec.classes))
    if "normals" in perception.tasks:
        panels.append(draw_normals(perception.normals))
    if len(panels) % 2:
        panels.append(np.zeros_like(image))
    height, width = image.shape[:2]
    picture = np.empty((len(panels) // 2, height, 2, width, 3), np.uint8)
    for index, panel in enumerate(panels):
        picture[index // 2, :, index % 2] = panel
    return picture.reshape(-1, 2 * width, 3)

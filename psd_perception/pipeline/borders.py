"""Makes the network's coarse outputs fit for full size: depth edges sharp, and label borders smooth."""

import cv2
import numpy as np

LEAST_STEP = 0.02  # in log depth
STEEPENING = 20


def sharpen_edges(depth: np.ndarray, window: int) -> np.ndarray:
    """Moves each pixel on a blurred step towards the side that it is nearer to. Slopes stay as they are."""
    log_depth, near, wide = np.log(depth), *(np.ones((side, side), np.uint8) for side in (window, 2 * window - 1))
    low, high = cv2.erode(log_depth, near), cv2.dilate(log_depth, near)
    # Over twice the distance a slope rises twice as much, and a step no more.
    step = 2 * (high - low) - cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, wide)
    strength = cv2.dilate(step / (LEAST_STEP + (high - low) / 8) - 1, np.ones((3, 3), np.uint8)).clip(0, 1)
    # At the image's rim the wide window is cut short, and every slope would pass for a step.
    strength[:window], strength[-window:], strength[:, :window], strength[:, -window:] = 0, 0, 0, 0
    steep = (log_depth + (STEEPENING - 1) * (log_depth - (low + high) / 2)).clip(low, high)
    return depth * np.exp(strength * (steep - log_depth))


def enlarge_labels(labels: np.ndarray, zoom: float) -> np.ndarray:
    """Doubled until it is nearly `zoom` times as large. Each time a median rounds off the blocks, and adds no class."""
    window = 5
    while zoom > 1.6:
        labels = cv2.medianBlur(cv2.resize(labels, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), window)
        window, zoom = 3, zoom / 2  # the first has left only small steps, and the wide median takes five times as long
    return labels

"""Finds corners, and follows them from one grey image to the next."""

import cv2
import numpy as np

MOST_CORNERS = 150
SPACINGS_ACROSS = 32
ROUND_TRIP_PIXELS = 0.4
# OpenCV takes eight of a window's columns at once, and any that are left over one by one.
WINDOW = (16, 11)
FLOW = {"winSize": WINDOW, "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)}
HALVINGS = 3
LEAST_ROUNDNESS = 0.03  # of the squared slopes in the two directions. A stricter limit leaves too few corners


def principal_slopes(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the mean products of a patch's slopes: the squared slope in its weakest direction, and its strongest."""
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return mean - spread, mean + spread


def follow(previous: np.ndarray, current: np.ndarray, pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Where the N x 2 pixels are now. NaN for one that does not lead back to its start, or is no longer usable."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(previous, current, pixels, None, maxLevel=HALVINGS, **FLOW)
    # The way back needs no search. It is enough that the match does not pull away from the start.
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(
        current, previous, moved, pixels.copy(), maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW, **FLOW
    )
    kept = (found & found_back)[:, 0].view(bool) & (np.hypot(*(back - pixels).T) < ROUND_TRIP_PIXELS)
    kept &= cv2.remap(usable, moved[None], None, cv2.INTER_NEAREST)[0] > 0
    return np.where(kept[:, None], moved, np.float32(np.nan))


def find_more(image: np.ndarray, pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """New corners, away from those at the N x 2 pixels, if those have become few."""
    if len(pixels) > 0.8 * MOST_CORNERS:
        return np.empty((0, 2), np.float32)
    free, spacing = usable.copy(), max(image.shape) // SPACINGS_ACROSS
    for centre in pixels.astype(int).tolist():
        cv2.circle(free, centre, spacing, 0, cv2.FILLED)
    corners = cv2.goodFeaturesToTrack(image, MOST_CORNERS - len(pixels), 0.005, spacing, mask=free)
    return np.empty((0, 2), np.float32) if corners is None else _off_edges(image, corners.reshape(-1, 2))


def _off_edges(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """In a bare room, the best corners are the jags of straight edges. They move with the pixels, and not the room."""
    across, down = (cv2.Sobel(image, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    columns, rows = corners.astype(int).T
    products = (cv2.blur(each, WINDOW)[rows, columns] for each in (across**2, across * down, down**2))
    weaker, stronger = principal_slopes(*products)
    return corners[weaker > LEAST_ROUNDNESS * stronger]

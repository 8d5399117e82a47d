"""Finds corners, and follows them from one grey image to the next."""

import cv2
import numpy as np

MOST_CORNERS = 150
SPACINGS_ACROSS = 32
ROUND_TRIP_PIXELS = 0.4
# OpenCV takes eight of a window's columns at once, and any that are left over one by one.
FLOW = {"winSize": (16, 11), "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)}
HALVINGS = 3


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
    return np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)

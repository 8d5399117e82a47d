"""Recognises an image that shows nothing. The network would still imagine a room in it."""

import cv2
import numpy as np


def blindness(image: np.ndarray) -> str | None:
    """Says why an image shows nothing, if it does."""
    # Averaging takes out the sensor's noise, which a covered lens has plenty of.
    samples = cv2.resize(image, (128, 96), interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(cv2.resize(samples, (32, 24), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    darkest, brightest = np.sort(grey, axis=None)[[8, -9]]
    if brightest < 10:
        return "the image is black; is the lens covered, or the light off?"
    if darkest > 245:
        return "the image is saturated; check the exposure"
    if brightest - darkest < 10:
        return "the image is featureless; is the lens covered, or up against something?"
    return None

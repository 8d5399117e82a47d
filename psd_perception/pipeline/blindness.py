"""Recognises an image that shows too little. The network would still imagine a room in it."""

import math

import cv2
import numpy as np

from psd_perception.data.images import is_torn
from psd_perception.geometry.median import median

# Noise is measured on this few pixels. Finer grain does the network little harm, and JPEG and denoising hide it.
NOISE_SIZE, CONTRAST_SIZE = (112, 84), (32, 24)
# Cancels smooth shading and level or upright edges, and keeps white noise at its strength (Immerkær, 1996).
NOISE_KERNEL = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
MEDIAN_DEVIATION = 0.6745  # of a normal distribution, in standard deviations
LEAST_NOISE = 0.1  # rounding to bytes leaves this much
DARK_LEVEL = 80
# The least contrast over noise. Below 30 the depth's error grows fast. In a bright picture, grain is more often carpet.
LEAST_SNR_DARK, LEAST_SNR_BRIGHT = 30, 15


def blindness(image: np.ndarray) -> str | None:
    """Says why an image cannot be trusted, if it cannot."""
    if is_torn(image):
        return "the image is torn, with rows of flat grey or green; is the camera's cable or bus losing data?"
    grey = _small_grey(image)
    # Averaging takes out the sensor's noise, which a covered lens has plenty of.
    levels = np.sort(cv2.resize(grey, CONTRAST_SIZE, interpolation=cv2.INTER_AREA), axis=None)
    darkest, middle, brightest = levels[[8, len(levels) // 2, -9]].tolist()
    contrast = brightest - darkest
    if brightest < 10:
        return "the image is black; is the lens covered, or the light off?"
    if darkest > 245:
        return "the image is saturated; check the exposure"
    if contrast < 10:
        return "the image is featureless; is the lens covered, or up against something?"
    if contrast < _noise(grey) * (LEAST_SNR_DARK if middle < DARK_LEVEL else LEAST_SNR_BRIGHT):
        return "the image is too noisy; is there too little light?"
    return None


def _small_grey(image: np.ndarray) -> np.ndarray:
    # Halving is OpenCV's fast case of averaging.
    while image.shape[1] >= 4 * NOISE_SIZE[0] and image.shape[0] >= 4 * NOISE_SIZE[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.resize(grey, NOISE_SIZE, interpolation=cv2.INTER_AREA)


def _noise(grey: np.ndarray) -> float:
    """Its standard deviation. The median ignores the few pixels that are on a corner or a slanted edge."""
    residuals = np.abs(cv2.filter2D(grey, -1, NOISE_KERNEL))[1:-1:2, 1:-1:2]
    return math.hypot(median(residuals) / MEDIAN_DEVIATION, LEAST_NOISE)

"""From radiance to the picture that a cheap camera would take of it."""

import math

import cv2
import numpy as np
from numpy.random import Generator

DIM_SHARE = 0.08
ADAPTATION_SECONDS = 0.8  # of a video camera's exposure and white balance


def photograph(radiance: np.ndarray, rng: Generator) -> np.ndarray:
    """RGB bytes, with vignetting, imperfect exposure and white balance, blur, glare, noise and sharpening."""
    return _develop(radiance, _meter(radiance), rng, rng)


class VideoSensor:
    """One camera's flaws in every frame, with an exposure that follows the light."""

    def __init__(self, rng: Generator) -> None:
        self._make, self._noise = int(rng.integers(2**31)), np.random.default_rng(rng.integers(2**31))
        self._metered, self._seconds = np.ones(3), -math.inf

    def photograph(self, radiance: np.ndarray, seconds: float) -> np.ndarray:
        kept = math.exp((self._seconds - seconds) / ADAPTATION_SECONDS)
        self._metered, self._seconds = self._metered**kept * _meter(radiance) ** (1 - kept), seconds
        return _develop(radiance, self._metered, np.random.default_rng(self._make), self._noise)


def _meter(radiance: np.ndarray) -> np.ndarray:
    return np.minimum(radiance[::8, ::8], 4 * radiance[::8, ::8].mean()).reshape(-1, 3).mean(0) + 1e-6


def _develop(radiance: np.ndarray, sample: np.ndarray, rng: Generator, noise_rng: Generator) -> np.ndarray:
    """`sample` is the colour that the camera takes for grey. `rng` gives the camera's flaws."""
    height, width = radiance.shape[:2]
    off_centre = np.add.outer(*(np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in (height, width)))
    dim = rng.random() < DIM_SHARE
    exposure = (rng.uniform(0.03, 0.1) if dim else 0.25 * np.exp(rng.normal(0, 0.3))) / sample.mean()
    balance = (sample.mean() / sample) ** rng.uniform(0, 0.5) * np.exp(rng.normal(0, 0.04, 3))
    light = cv2.transform(radiance, np.diag(exposure * balance)) * (1 - rng.uniform(0, 0.2) * off_centre)[..., None]
    small = cv2.GaussianBlur(cv2.resize(light, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA), (0, 0), 2)
    softened = cv2.GaussianBlur(np.minimum(light, 2), (0, 0), 0.5 + 0.6 * rng.random() ** 3)
    light = cv2.addWeighted(softened, 1, cv2.resize(small, (width, height)), rng.uniform(0, 0.06), 0)
    # Photon noise is even in the square root of the light, which is also most of a gamma curve.
    noise = cv2.resize(noise_rng.standard_normal((height // 2, width // 2, 3), np.float32), (width, height))
    root = cv2.addWeighted(
        cv2.sqrt(np.maximum(light, 0)),
        180,
        noise,
        rng.uniform(1, 4) if dim else 2 * rng.random() ** 2,
        0,
        dtype=cv2.CV_8U,
    )
    linear = (np.arange(256) / 180) ** 2
    shoulder = linear / (1 + linear**3) ** (1 / 3) * 1.04
    image = cv2.LUT(root, (255 * shoulder ** (1 / rng.uniform(1.7, 2.4))).clip(0, 255).astype(np.uint8))
    sharpening = rng.uniform(0, 0.8) * (rng.random() < 0.5)
    return cv2.addWeighted(image, 1 + sharpening, cv2.GaussianBlur(image, (0, 0), 1.2), -sharpening, 0)

"""How the picture and the camera moved from one frame to the next, from the images alone."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry import resection
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import times
from psd_perception.pipeline.estimate import unit_depth_points

# In grey levels of an image whose contrast is normalised to a deviation of CONTRAST.
CONTRAST, LARGEST_MISMATCH = 50, 14
LEAST_MATCHED_SHARE = 0.4  # below it the scene was cut
POSE_SAMPLES, LEAST_POSE_SAMPLES = 400, 30
STILL_PIXELS = 1.5  # a point that ends farther than this from where the camera's motion puts it has moved

_pixels = lru_cache(maxsize=4)(Camera.pixels)


def tracking_image(image: np.ndarray, camera: Camera, visible: np.ndarray) -> np.ndarray:
    """Grey, of the camera's size, and with any change of exposure taken out."""
    grey = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (camera.width, camera.height), interpolation=cv2.INTER_AREA
    )
    mean, deviation = (float(value.item()) for value in cv2.meanStdDev(grey, mask=visible.view(np.uint8)))
    gain = CONTRAST / max(deviation, 5.0)
    return cv2.addWeighted(grey, gain, grey, 0, 128 - gain * mean)


@dataclass(frozen=True)
class Motion:
    """Every image here is of the current frame."""

    origins: np.ndarray  # where each pixel was in the previous frame
    matched: np.ndarray  # where it looks the same as there
    depth: np.ndarray  # the previous depth, carried over; NaN where unmatched or moving by itself

    def fetch(self, previous: np.ndarray) -> np.ndarray:
        return _fetch(previous, self.origins, smooth=False)


def _fetch(previous: np.ndarray, origins: np.ndarray, smooth: bool) -> np.ndarray:
    interpolation = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    return cv2.remap(previous, origins, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


class Tracker:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        # More rounds of either hardly steady the results further. With no refinement at all, they shake 3% more.
        self._flow.setVariationalRefinementIterations(2)
        self._flow.setGradientDescentIterations(8)

    def track(
        self, previous: np.ndarray, current: np.ndarray, previous_depth: np.ndarray, camera: Camera, visible: np.ndarray
    ) -> Motion | None:
        """Between two tracking images. None if they do not show the same scene."""
        origins = _pixels(camera) + self._flow.calc(current, previous, None)
        mismatch = cv2.blur(cv2.absdiff(_fetch(previous, origins, smooth=True), current), (5, 5))
        was_visible = cv2.remap(visible.view(np.uint8), origins, None, cv2.INTER_NEAREST).view(bool)
        matched = (mismatch < LARGEST_MISMATCH) & visible & was_visible
        if np.count_nonzero(matched) < LEAST_MATCHED_SHARE * np.count_nonzero(visible):
            return None
        earlier = _fetch(times(unit_depth_points(camera), previous_depth), origins, smooth=True)
        moved = _move_with_camera(earlier, matched & np.isfinite(earlier[..., 2]), camera)
        return Motion(origins, matched, np.where(matched, moved, np.float32(np.nan)))


def _move_with_camera(earlier: np.ndarray, usable: np.ndarray, camera: Camera) -> np.ndarray:
    """Finds the motion that puts the earlier points on their pixels, and gives their depth after it."""
    step, unknown = max(round((usable.size / POSE_SAMPLES) ** 0.5), 1), np.full(usable.shape, np.nan, np.float32)
    every, rays = np.s_[::step, ::step], unit_depth_points(camera)
    sampled, tolerance = usable[every], STILL_PIXELS / camera.fx
    if np.count_nonzero(sampled) < LEAST_POSE_SAMPLES:
        return unknown
    noise = tolerance / resection.LARGEST_MISS
    pose = resection.locate(np.eye(4), earlier[every][sampled], rays[every][sampled][:, :2], noise)
    if pose is None:
        return unknown
    x, y, depth = cv2.split(cv2.transform(earlier, pose[:3]))
    misses = cv2.magnitude(x - rays[..., 0] * depth, y - rays[..., 1] * depth)
    return np.where(misses < tolerance * depth, depth, unknown)

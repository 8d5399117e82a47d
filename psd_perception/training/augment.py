"""Chooses a random lens, pose and exposure for each training sample."""

import cv2
import numpy as np

from psd_perception.datasets.reprojection import mirror, render
from psd_perception.datasets.sample import Sample
from psd_perception.datasets.viewpoints import moved_view, rotation
from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import PADDING_RGB, NetworkSpec, Shape
from psd_perception.training.recipe import Augmentation

LOW_CAMERA_M = (0.2, 0.8)
CLOSE_UP_M = (0.3, 0.9)


def augment(
    sample: Sample, shape: Shape, spec: NetworkSpec, settings: Augmentation, rng: np.random.Generator
) -> Sample:
    if rng.random() < 0.5:
        sample = mirror(sample)
    view = _random_view(sample, shape, spec, settings, rng)
    if settings.photometric:
        padding = cv2.inRange(view.image, np.array(PADDING_RGB), np.array(PADDING_RGB))
        cv2.copyTo(_degrade(view.image, settings.roughness, rng), ~cv2.medianBlur(padding, 3), view.image)
    return view


def _random_view(
    sample: Sample, shape: Shape, spec: NetworkSpec, settings: Augmentation, rng: np.random.Generator
) -> Sample:
    source, (height, width) = sample.camera, shape
    filling_focal = max(source.fx * width / source.width, source.fy * height / source.height)
    # The pipeline crops or shrinks a view to this range too.
    filling_focal = np.clip(filling_focal, *spec.focal_range)
    least, usual, most = np.log(settings.zoom)
    log_zoom = rng.uniform(least, most) if rng.random() < 0.3 else rng.normal(usual, (most - least) / 11)
    if sample.exact:
        # Renders already come from every lens, and shrinking one would only spend the run on padding.
        log_zoom = abs(log_zoom - usual) / 2
    camera = Camera.centred(width, height, float(filling_focal * np.exp(log_zoom)))
    strong = rng.random() < settings.strong_roll_share
    roll = np.radians(rng.normal(0, settings.strong_roll_deg if strong else settings.roll_deg))

    draw = rng.random()
    if draw < settings.low_camera_share + settings.close_up_share and not sample.exact:
        low = draw < settings.low_camera_share
        metres = rng.uniform(*(LOW_CAMERA_M if low else CLOSE_UP_M))
        if view := moved_view(sample, camera, low, metres, roll, spec.depth_stride, rng):
            return view

    # Turning, where others crop, leaves the principal point in the centre, as on a real camera.
    source_view = np.arctan([source.height / 2 / source.fy, source.width / 2 / source.fx])
    slack = np.maximum(source_view - np.arctan(np.array(shape) / 2 / camera.fx), 0)
    pitch, yaw = rng.uniform(-1, 1, 2) * (slack + 0.015)
    return render(sample, camera, rotation(pitch, yaw, roll), truth_stride=spec.depth_stride)


def _degrade(image: np.ndarray, roughness: float, rng: np.random.Generator) -> np.ndarray:
    """White balance, exposure, grey images, motion blur, defocus, dim light and a blank frame."""
    saturation = 0.0 if rng.random() < 0.06 * roughness else rng.uniform(0.65, 1.35)
    colour = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    image = cv2.transform(image, colour * np.exp(rng.normal(0, 0.06, 3)))
    dim = rng.random() < 0.08 * roughness
    gain = rng.uniform(0.2, 0.5) if dim else np.exp(rng.normal(0, 0.15))
    curve = 255 * gain * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.18))
    image = cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))
    blur = rng.random()
    if blur < 0.12 * roughness:
        reach, streak = rng.integers(-5, 6, 2), np.zeros((11, 11), np.float32)
        cv2.line(streak, tuple((5 - reach).tolist()), tuple((5 + reach).tolist()), (1.0,))
        image = cv2.filter2D(image, -1, streak / streak.sum())
    elif blur < 0.24 * roughness:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    if dim or rng.random() < 0.1 * roughness:
        noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(1, 5)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        corner, shade = (image.shape[1] - 1, image.shape[0] - 1), float(rng.choice([0, 255], p=[0.3, 0.7]))
        cv2.rectangle(image, (0, 0), corner, (shade,) * 3, int(rng.integers(3, 10)))
    return image

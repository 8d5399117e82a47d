"""Chooses a random lens, pose and exposure for each training sample."""

import cv2
import numpy as np

from psd_perception.data.sample import Sample
from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import PADDING_RGB, Shape
from psd_perception.training.recipe import Augmentation
from psd_perception.training.views import mirror, render

LOW_CAMERA_M = (0.2, 0.9)
CLOSE_UP_M = (0.35, 1.0)
LEAST_KNOWN_SHARE = 0.4
MOVE_ATTEMPTS = 3


def augment(sample: Sample, shape: Shape, settings: Augmentation, rng: np.random.Generator) -> Sample:
    if rng.random() < 0.5:
        sample = mirror(sample)
    view = _random_view(sample, shape, settings, rng)
    if settings.photometric:
        padding = cv2.inRange(view.image, np.array(PADDING_RGB), np.array(PADDING_RGB))
        cv2.copyTo(_degrade(view.image, settings.roughness, rng), ~cv2.medianBlur(padding, 3), view.image)
    return view


def _rotation(pitch: float, yaw: float, roll: float) -> np.ndarray:
    return np.asarray(cv2.Rodrigues(np.array([pitch, yaw, 0.0]))[0] @ cv2.Rodrigues(np.array([0.0, 0, roll]))[0])


def _random_view(sample: Sample, shape: Shape, settings: Augmentation, rng: np.random.Generator) -> Sample:
    source, (height, width) = sample.camera, shape
    filling_focal = max(source.fx * width / source.width, source.fy * height / source.height)
    least, usual, most = np.log(settings.zoom)
    log_zoom = rng.uniform(least, most) if rng.random() < 0.3 else rng.normal(usual, (most - least) / 11)
    camera = Camera.centred(width, height, filling_focal * float(np.exp(log_zoom)))
    strong = rng.random() < settings.strong_roll_share
    roll = np.radians(rng.normal(0, settings.strong_roll_deg if strong else settings.roll_deg))

    draw = rng.random()
    if draw < settings.low_camera_share + settings.close_up_share:
        choose_pose = _low_pose if draw < settings.low_camera_share else _close_pose
        for _ in range(MOVE_ATTEMPTS):
            if pose := choose_pose(sample, rng):
                view = render(sample, camera, pose[0] @ _rotation(0, 0, roll), pose[1])
                if np.isfinite(view.depth).mean() > LEAST_KNOWN_SHARE:
                    return view

    # Turning, where others crop, leaves the principal point in the centre, as on a real camera.
    source_view = np.arctan([source.height / 2 / source.fy, source.width / 2 / source.fx])
    slack = np.maximum(source_view - np.arctan(np.array(shape) / 2 / camera.fx), 0)
    pitch, yaw = rng.uniform(-1, 1, 2) * (slack + 0.015)
    return render(sample, camera, _rotation(pitch, yaw, roll))


def _low_pose(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """A nearly level camera at a robot's height, moved forward to where the floor was seen."""
    if sample.up is None or sample.camera_height is None:
        return None
    forward = np.array([0, 0, 1]) - sample.up * sample.up[2]
    forward /= np.linalg.norm(forward)
    level = np.column_stack([np.cross(forward, sample.up), -sample.up, forward])
    drop = sample.camera_height - rng.uniform(*LOW_CAMERA_M)
    advance = rng.uniform(0.25, 0.6) * np.nanmedian(sample.depth[::8, ::8])
    return level @ _rotation(rng.normal(-0.03, 0.1), rng.normal(0, 0.1), 0), forward * advance - sample.up * drop


def _close_pose(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """A camera just short of one of the nearer surfaces, looking at it."""
    pixels = (rng.uniform(0.2, 0.85, (6, 2)) * sample.depth.shape[::-1]).astype(int)
    depths = sample.depth[pixels[:, 1], pixels[:, 0]]
    if np.isnan(depths).all():
        return None
    nearest = np.nanargmin(depths)
    ray = np.append(sample.truth_camera.unproject(pixels[nearest].astype(float)), 1)
    advance = max(depths[nearest] - rng.uniform(*CLOSE_UP_M), 0)
    return _rotation(-np.arctan(ray[1]) * 0.7, np.arctan(ray[0]) * 0.7, 0), ray * advance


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

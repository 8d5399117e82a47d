"""A room with corners enough for ORB-SLAM3, and a vocabulary made from it."""

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.slam.vocabulary import make_vocabulary
from support import Scene

CAMERA = Camera.centred(320, 240, 260)
PATCHES = (0, 768, (9000, 2)), (4, 16, (9000, 2)), (0, 256, 9000)  # the ranges of their corners, sizes and greys


def papered_room(seed=0):
    """Rooms of different seeds have nothing in common."""
    scene, random = Scene(wall=3.0), np.random.default_rng(seed)
    scene.boxes = [[(2, 0.2, 0), (2.5, 0.8, 0.7)], [(1.6, -1.2, 0), (2.2, -0.7, 1.1)]]
    for corner, size, grey in zip(*(random.integers(*span) for span in PATCHES), strict=True):
        cv2.rectangle(scene.paper, (*corner.tolist(), *size.tolist()), [int(grey)] * 3, cv2.FILLED)
    scene.paper = cv2.GaussianBlur(scene.paper, (3, 3), 0)
    return scene


def write_vocabulary(path):
    images = [papered_room(seed).render(CAMERA, Scene.pose(yaw=seed))[0] for seed in range(4)]
    path.write_text(make_vocabulary(images, levels=3))
    return path


def walk(index):
    """The camera's pose at each tenth of a second, on a gentle curve."""
    return Scene.pose(0.03 * index, 0.002 * index**2, yaw=0.01 * index)

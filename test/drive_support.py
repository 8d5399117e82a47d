"""A short drive through a textured room, as a robot would record it."""

from functools import cache

import cv2
import numpy as np

from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from support import Scene

CAMERA = Camera(200, 150, 140, 140, 99.5, 74.5, distortion=(-0.15, 0.03, 0, 0, 0))
AHEAD, LEFT, HEIGHT, PITCH, YAW = 0.15, -0.04, 0.4, 0.25, 0.05
BASE_FROM_CAMERA = Scene.pose(AHEAD, LEFT, HEIGHT, PITCH, YAW)
OPTICAL = "eye_optical_frame"
# How far the robot goes, and how far it turns, from each frame to the next.
TOUR = ((0.06, 0.0),) * 10 + ((0.05, 0.09),) * 8 + ((0.01, -0.1),) * 12 + ((0.06, 0.02),) * 12


def poses_along(moves):
    poses = [np.eye(4)]
    for distance, angle in moves:
        step = np.eye(4)
        step[:3, :3], step[:2, 3] = cv2.Rodrigues(np.array([0, 0, angle]))[0], (distance, distance * angle / 2)
        poses.append(poses[-1] @ step)
    return np.array(poses[1:])


@cache
def drive(moves):
    """Each frame's odom_from_base, image, depth, labels and normals."""
    scene, frames = Scene(wall=4.0), []
    scene.boxes = [[(2.6, 0.9, 0), (3.1, 1.5, 0.9)], [(2.8, -1.6, 0), (3.3, -0.9, 0.6)]]
    coarse = np.random.default_rng(2).integers(0, 256, (128, 128, 1), np.uint8).repeat(3, 2)
    paper = cv2.resize(coarse, (768, 768), interpolation=cv2.INTER_CUBIC)
    for pose in poses_along(moves):
        _, depth, labels, normals = scene.render(CAMERA, pose @ BASE_FROM_CAMERA)
        # The scene's own paper is streaked on the floor, and has no corners there.
        x, y, z = cv2.split(rigid.apply(pose @ BASE_FROM_CAMERA, CAMERA.points(depth)))
        spots = np.where((labels == 2)[..., None], np.dstack([x * 50, y * 90]), np.dstack([x + y, z]) * 70) % 767
        frames.append((pose, cv2.remap(paper, spots, None, cv2.INTER_LINEAR), depth, labels, normals))
    return frames


def write_drive(path, moves=TOUR, calibrated=True):
    """A bag of images and odometry. One that is calibrated also has the lens and the mounting."""
    with BagWriter(path) as bag:
        for index, (pose, image, *_) in enumerate(drive(moves)):
            stamp_ns = 10**9 + index * 2 * 10**8
            seen, odom = bag.messages(stamp_ns, OPTICAL), bag.messages(stamp_ns, "odom")
            info = seen.camera_info(CAMERA)
            bag.write("/tf", stamp_ns, odom.transform("base_link", pose))
            if calibrated:
                bag.write("/tf_static", stamp_ns, odom.in_frame("base_link").transform(OPTICAL, BASE_FROM_CAMERA))
            else:
                info.k, info.p = np.zeros(9), np.zeros(12)
            bag.write("/image", stamp_ns, seen.image(image, "rgb8"))
            bag.write("/camera_info", stamp_ns, info)
            bag.write("/odom", stamp_ns, odom.odometry("base_link", pose))
    return path

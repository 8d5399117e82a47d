"""Views of a room of boxes, with exact depth unless a test spoils it."""

import math

import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.view import View, confidence_of
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene

CAMERA, CLASSES = Camera.centred(80, 60, 55), ("wall", "floor", "sofa")
SOFA = [(1.4, -0.4, 0), (1.9, 0.4, 0.45)]
SECOND = 10**9


def small_room(*boxes):
    """From -1 to 2.52 along x, and from -1.52 to 1.52 along y."""
    scene = Scene()
    scene.room, scene.boxes = np.array([[-1, -1.52, 0], [2.52, 1.52, 2.4]]), list(boxes)
    return scene


def pose_at(x=0.0, y=0.0, yaw=0.0, height=0.5):
    return Scene.pose(x, y, height, pitch=0.3, yaw=yaw)


def view_of(scene, pose, stamp_ns, knows_floor=True, scale=1.0, error=0.04):
    image, depth, labels, _ = scene.render(CAMERA, pose)
    floor = Floor.from_transform(pose) if knows_floor else None
    return View(CAMERA, depth * scale, depth > 0, confidence_of(error * depth), labels, image, stamp_ns, floor)


def new_mapper(**options):
    return Mapper(CLASSES, MapSettings(map_max_range=3), PipelineSettings(obstacle_max_height=0.6), **options)


def approach():
    return [pose_at(x, 0.2 * math.sin(6 * x), 0.3 * math.cos(9 * x)) for x in np.linspace(-0.5, 0.7, 8)]


def mapped(scene, poses, mapper=None, start=1):
    mapper = mapper or new_mapper()
    for number, pose in enumerate(poses, start):
        mapper.add(view_of(scene, pose, number * SECOND), pose)
    return mapper


def cell(map_, x, y):
    return map_.grid.at(np.array([[x, y]]))[0]

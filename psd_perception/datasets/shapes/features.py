"""A picture of one object whose box is given, as the mesh network reads it. For training and scoring."""

from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.shapes.shape_set import ShapeView
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import z_buffer
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

SURFACE_POINTS = 50_000


@dataclass(frozen=True)
class SeenShape:
    appearance: np.ndarray
    camera: Camera
    depth: np.ndarray  # the predicted one, scaled to the box
    mask: np.ndarray


def see_shape(pipeline: Pipeline, view: ShapeView, spec: SceneSpec) -> SeenShape | None:
    """None if the object is out of sight."""
    found = pipeline.infer(Frame(view.image, view.camera))
    if found.features is None or not (geometry := RoomGeometry.of(found.estimate, spec)):
        return None
    mask = cv2.remap(view.mask.view(np.uint8), view.camera.project(geometry.camera.rays()), None, cv2.INTER_NEAREST) > 0
    # Points, because a real model can have too many faces to draw.
    surface = view.mesh.sample(SURFACE_POINTS, np.random.default_rng(0))
    ratios = (z_buffer(surface[None], geometry.camera, view.camera_from_unit) / geometry.depth)[mask]
    if not np.isfinite(ratios).any():
        return None
    depth = geometry.depth * geometry.visible * np.nanmedian(ratios)
    return SeenShape(network_inputs.appearance(found.features, mask), geometry.camera, depth, mask)

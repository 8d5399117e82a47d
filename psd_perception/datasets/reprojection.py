"""Renders a sample as another camera would have seen it, keeping depth and normals true."""

from dataclasses import replace

import cv2
import numpy as np

from psd_perception.datasets.sample import Sample
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import z_buffer
from psd_perception.network.spec import PADDING_RGB

SPLAT_DENSITY = 0.35  # cells to a source pixel each way: few enough that a near surface has no gaps
NEAREST_VISIBLE_M = 0.2
OCCLUSION_TOLERANCE = 0.05
UNKNOWN = (np.nan,) * 3


def mirror(sample: Sample) -> Sample:
    flip_x = np.array([-1, 1, 1], np.float32)
    return replace(
        sample,
        image=cv2.flip(sample.image, 1),
        camera=replace(sample.camera, cx=sample.camera.width - 1 - sample.camera.cx),
        depth=cv2.flip(sample.depth, 1),
        labels=cv2.flip(sample.labels, 1),
        normals=cv2.transform(cv2.flip(sample.normals, 1), np.diag(flip_x)),
        up=None if sample.up is None else sample.up * flip_x,
        original_from_camera=sample.original_from_camera * [*flip_x, 1],
    )


def render(
    sample: Sample, camera: Camera, rotation: np.ndarray, position: np.ndarray | None = None, truth_stride: int = 2
) -> Sample:
    """The view of `camera`, whose axes (the columns of `rotation`) and position are in the sample's frame.

    What the original camera did not see has no ground truth in the result.
    """
    truth_camera = camera.resized(camera.width // truth_stride, camera.height // truth_stride)
    if position is None:
        # A camera that only turns sees the same thing along each ray, whatever its distance.
        depth, offset = np.ones((truth_camera.height, truth_camera.width), np.float32), np.zeros(3)
    else:
        depth, offset = _depth_seen_from(sample, truth_camera, rotation, position), position
    pose = np.vstack([np.column_stack([rotation, offset]), [0, 0, 0, 1]])
    points = cv2.transform(truth_camera.points(depth), pose[:3])
    rays = points[..., :2] / np.maximum(points[..., 2:], 1e-3)
    lookup = sample.truth_camera.project(rays)

    def look_up(truth: np.ndarray, outside: tuple[float, ...]) -> np.ndarray:
        return cv2.remap(truth, lookup[..., 0], lookup[..., 1], cv2.INTER_NEAREST, borderValue=outside)

    ratio = look_up(sample.depth, UNKNOWN) / points[..., 2]
    labels = look_up(sample.labels, (0,))
    normals = cv2.transform(look_up(sample.normals, UNKNOWN), rotation.T)
    if position is not None:
        hidden = ~(np.abs(ratio - 1) < OCCLUSION_TOLERANCE)
        depth[hidden], labels[hidden], normals[hidden] = np.nan, 0, np.nan
    else:
        depth = ratio
    up = None if sample.up is None else rotation.T @ sample.up
    height = None if sample.up is None or sample.camera_height is None else sample.camera_height + offset @ sample.up
    image = _warp_image(sample, camera, rays)
    original_from_camera, measured = (
        sample.original_from_camera @ pose,
        None if truth_stride > 1 else np.isfinite(depth),
    )
    return Sample(image, camera, depth, labels, normals, up, height, original_from_camera, sample.exact, measured)


def _warp_image(sample: Sample, camera: Camera, rays: np.ndarray) -> np.ndarray:
    # Shrinking first avoids the aliasing that the pipeline's own resize does not have.
    shrink = min(1.0, 1.25 * camera.fx / sample.camera.fx)
    size = (round(sample.camera.width * shrink), round(sample.camera.height * shrink))
    image = cv2.resize(sample.image, size, interpolation=cv2.INTER_AREA)
    lookup = cv2.resize(sample.camera.resized(*size).project(rays), (camera.width, camera.height))
    return cv2.remap(image, lookup[..., 0], lookup[..., 1], cv2.INTER_LINEAR, borderValue=PADDING_RGB)


def _depth_seen_from(sample: Sample, camera: Camera, rotation: np.ndarray, position: np.ndarray) -> np.ndarray:
    """A z-buffer of the sample's points, with each hole filled from its nearest neighbour."""
    shrink = min(1.0, SPLAT_DENSITY * sample.truth_camera.fx / camera.fx)
    grid = camera.resized(round(camera.width * shrink), round(camera.height * shrink))
    to_view = np.column_stack([rotation.T, -rotation.T @ position])
    inverse = 1 / z_buffer(sample.truth_camera.points(sample.depth), grid, to_view, NEAREST_VISIBLE_M)
    holes = np.isnan(inverse)
    if holes.all():
        return np.full((camera.height, camera.width), np.nan, np.float32)
    _, nearest = cv2.distanceTransformWithLabels(holes.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    filled = cv2.medianBlur(inverse[~holes][nearest - 1], 3)
    return 1 / cv2.resize(filled, (camera.width, camera.height))

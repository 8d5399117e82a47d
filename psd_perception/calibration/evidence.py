"""Measures depth where a robot without a depth camera can: at tracked corners, at a lidar's points and on the floor."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from psd_perception.calibration.lens import reconstruct_closely
from psd_perception.calibration.reconstruction import Stretch
from psd_perception.calibration.tracking import Sightings
from psd_perception.calibration.travel import local_scales, metres_per_unit, trust
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import land, z_buffer
from psd_perception.pipeline.perception import Perception

LEAST_PARALLAX = math.radians(2.5)
LEAST_FLOOR_DESCENT = 0.12  # nearer the horizon, half a degree of pitch is over 7% of the depth
LEAST_FLOOR_UPNESS = 0.85
FLOOR_SPACING = 8  # pixels
AGREEMENT = 0.25  # in log depth. A measurement that is farther from the corrected depth is of something else
NEARBY_PIXELS = 5
LEAST_MATCHES = 30
ODOMETRY_REACH = 20  # keyframes. Over more, a stretch's unit drifts by more than the odometry's noise averages out


def direct_depth(found: Perception) -> np.ndarray:
    """An image of the depths that the floor and the ranges give, and NaN elsewhere. The lens must be a pinhole."""
    camera, ranges, floor = found.mapping.output_camera, found.frame.ranges, found.floor
    measured = np.full(found.depth.shape, np.nan, np.float32)
    if floor and "labels" in found.tasks:
        descent = camera.points(np.ones_like(measured)) @ -floor.up
        on_floor = (found.labels == found.spec.floor_label) & (descent > LEAST_FLOOR_DESCENT)
        if "normals" in found.tasks:
            on_floor &= found.normals @ floor.up > LEAST_FLOOR_UPNESS
        on_floor = cv2.erode(on_floor.view(np.uint8), np.ones((NEARBY_PIXELS,) * 2, np.uint8)).view(bool)
        measured[on_floor] = floor.camera_height / descent[on_floor]
    if ranges is not None and np.isfinite(ranges).all(1).any():
        ranged = z_buffer(ranges[None, np.isfinite(ranges).all(1)].astype(np.float32), camera, np.eye(4))
        measured = np.where(np.isfinite(ranged), ranged, measured)
    return np.where(np.abs(np.log(measured / found.depth)) < AGREEMENT, measured, np.float32(np.nan))


def sparse_points(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """N x 3 of a depth image's points, with at most one in each small square."""
    pixels = np.argwhere(np.isfinite(depth))
    _, firsts = np.unique(pixels // FLOOR_SPACING @ [camera.width, 1], return_index=True)
    return camera.points(depth)[tuple(pixels[firsts].T)]


def triangulate(
    sightings: Sequence[Sightings],
    camera: Camera,
    odometry: np.ndarray,
    direct: dict[int, np.ndarray],
    direct_camera: Camera,
) -> dict[int, np.ndarray]:
    """For the keyframes whose scale is known, N x 3 points in metres.

    The scale is from each keyframe's odom_from_camera, or where that is NaN, from its `direct` depth image.
    """
    found = dict[int, np.ndarray]()
    lens = reconstruct_closely(sightings, camera)
    for rough in lens.stretches:
        stretch = rough.without_strays(lens.camera)
        stretch = stretch.keeping((stretch.parallax() > LEAST_PARALLAX)[stretch.point])
        # Each point goes on the given lens's ray, which is where the other images of the frame have it.
        rays = Camera.centred(camera.width, camera.height, camera.fx).unproject(stretch.pixels)
        seen = (np.column_stack([rays, np.ones(len(rays))]) * stretch.seen_points()[:, 2:]).astype(np.float32)
        scales = metres_per_unit(stretch, odometry[:, :3, 3], ODOMETRY_REACH, trust(rough, odometry))
        scales = np.where(np.isnan(scales), _scales_from_direct(stretch, seen, direct, direct_camera), scales)
        for view in np.flatnonzero(np.isfinite(scales)):
            found[int(stretch.keyframes[view])] = seen[stretch.view == view] * np.float32(scales[view])
    return found


def _scales_from_direct(
    stretch: Stretch, seen: np.ndarray, direct: dict[int, np.ndarray], camera: Camera
) -> np.ndarray:
    places, ratios = [np.empty(0)], [np.empty(0)]
    for view, keyframe in enumerate(stretch.keyframes.tolist()):
        if keyframe in direct and (stretch.view == view).any():
            # A corner is seldom on the very pixel of a lidar's point.
            nearby = cv2.dilate(np.nan_to_num(direct[keyframe]), np.ones((NEARBY_PIXELS,) * 2, np.uint8))
            _, pixels, depths = land(seen[None, stretch.view == view], camera, np.eye(4), near_plane=0)
            measured = nearby.ravel()[pixels]
            ratios.append((measured / depths)[measured > 0])
            places.append(np.full(len(ratios[-1]), view))
    return local_scales(len(stretch.keyframes), np.concatenate(places), np.concatenate(ratios), LEAST_MATCHES)

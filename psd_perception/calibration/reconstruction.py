"""Structure from motion on tracked corners, by COLMAP (Schönberger and Frahm, CVPR 2016). Only this file imports it."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pycolmap

from psd_perception.calibration.tracking import Sightings
from psd_perception.geometry.camera import Camera

LONGEST_STRETCH = 120  # keyframes. It bounds the drift of the scale, and keeps the cost linear
PAIR_GAPS = (1, 2, 3, 4, 6, 8, 12, 16)  # in keyframes
LEAST_SHARED_CORNERS = 12
TYPICAL_ERROR_PIXELS, STRAY_PIXELS, LARGEST_ERROR_PIXELS = 0.3, 0.7, 2.0
LEAST_PARALLAX_DEG = 0.2  # so little gives no depth, but it carries the reconstruction through a turn on the spot
# Two views of a floor or a wall fit a second, wrong scene as well, and only later views tell. So there are several
# attempts. Each asks this error in pixels, and this parallax in degrees, of the two keyframes that it starts from.
FIRST_PAIRS = ((0.5, 3.0), (0.3, 6.0), (1.0, 1.5))
PIXEL_CENTRE = 0.5  # in COLMAP

pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value


@dataclass(frozen=True)
class Stretch:
    """Keyframes that are joined by the points that they share. It has its own origin and its own unit of length."""

    keyframes: np.ndarray  # K indices into the recording's, in order
    camera_from_world: np.ndarray  # K x 4 x 4
    points: np.ndarray  # P x 3
    # For each of M sightings: which of the K saw which of the P, and where.
    view: np.ndarray
    point: np.ndarray
    pixels: np.ndarray

    @property
    def world_from_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_from_world)

    def seen_points(self) -> np.ndarray:
        """M x 3: each sighting's point, in its keyframe's optical frame."""
        poses = self.camera_from_world[self.view]
        return np.einsum("mij,mj->mi", poses[:, :3, :3], self.points[self.point]) + poses[:, :3, 3]

    def errors(self, camera: Camera) -> np.ndarray:
        """Each sighting's distance from where its point projects, in pixels."""
        seen = self.seen_points()
        return np.linalg.norm(camera.project(seen[:, :2] / seen[:, 2:]) - self.pixels, axis=1)

    def without_strays(self, camera: Camera) -> "Stretch":
        """Without the points that too few keyframes confirm, or that moved, slid or lie behind a camera."""
        counts = np.bincount(self.point)
        errors = np.where(self.seen_points()[:, 2] > 0, self.errors(camera), np.inf)
        steady = (counts > 2) & (np.bincount(self.point, np.square(errors)) < counts * STRAY_PIXELS**2)
        return self.keeping(steady[self.point])

    def parallax(self) -> np.ndarray:
        """For each point, about the widest angle between its sightings' rays."""
        rays = self.points[self.point] - self.world_from_camera[self.view, :3, 3]
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        least, most = np.ones_like(self.points), -np.ones_like(self.points)
        np.minimum.at(least, self.point, rays)
        np.maximum.at(most, self.point, rays)
        return np.linalg.norm(most - least, axis=1)

    def keeping(self, sightings: np.ndarray) -> "Stretch":
        """With only these sightings, and only the points that have two of them."""
        kept = sightings & (np.bincount(self.point, sightings, len(self.points)) >= 2)[self.point]
        points, point = np.unique(self.point[kept], return_inverse=True)
        return replace(self, points=self.points[points], view=self.view[kept], point=point, pixels=self.pixels[kept])


def support(stretches: Sequence[Stretch], camera: Camera) -> float:
    """How many sightings they explain, beyond those that any scene can by where it puts its points."""
    explained = sum(np.fmax(1 - np.square(each.errors(camera) / STRAY_PIXELS), 0).sum() for each in stretches)
    return float(explained) - 1.5 * sum(len(each.points) for each in stretches)


def reconstruct(keyframes: Sequence[Sightings], camera: Camera, attempts: int = len(FIRST_PAIRS)) -> list[Stretch]:
    """Through a lens that is held fixed. Keyframes that join no stretch are left out."""
    stretches = []
    for part in np.array_split(np.arange(len(keyframes)), max(1, math.ceil(len(keyframes) / LONGEST_STRETCH))):
        found = (_map([keyframes[index] for index in part.tolist()], camera, attempt) for attempt in range(attempts))
        best = max(found, key=lambda each: support(each, camera))
        stretches += [replace(stretch, keyframes=part[stretch.keyframes]) for stretch in best]
    return stretches


def _map(keyframes: Sequence[Sightings], camera: Camera, attempt: int) -> list[Stretch]:
    first_error, first_parallax = FIRST_PAIRS[attempt]
    options = pycolmap.IncrementalPipelineOptions(
        # One thread and a seed give the same result every time.
        num_threads=1,
        random_seed=attempt,
        extract_colors=False,
        min_num_matches=LEAST_SHARED_CORNERS,
        min_model_size=5,
        max_model_overlap=3,
        structure_less_registration_fallback=False,
        ba_refine_focal_length=False,
        ba_refine_extra_params=False,
        # The defaults are for photographs far apart. A video's keyframes need far less adjusting.
        ba_global_frames_ratio=1.5,
        ba_global_points_ratio=1.5,
        ba_global_max_refinements=1,
        ba_global_max_num_iterations=15,
        ba_local_max_refinements=1,
        ba_local_max_num_iterations=10,
        mapper={
            "init_min_num_inliers": 40,
            "init_max_error": first_error,
            "init_max_forward_motion": 1.0,
            "init_min_tri_angle": first_parallax,
            "abs_pose_max_error": 2 * LARGEST_ERROR_PIXELS,
            "abs_pose_min_num_inliers": LEAST_SHARED_CORNERS,
            "filter_max_reproj_error": LARGEST_ERROR_PIXELS,
            "filter_min_tri_angle": LEAST_PARALLAX_DEG,
            "ba_local_min_tri_angle": 1.0,
        },
        triangulation={"min_angle": LEAST_PARALLAX_DEG, "complete_max_reproj_error": LARGEST_ERROR_PIXELS},
    )
    pinhole, ideal = undistorted(keyframes, camera)
    with tempfile.TemporaryDirectory(prefix="psd-colmap-") as folder:
        _write_database(Path(folder, "tracks.db"), ideal, pinhole)
        models = pycolmap.incremental_mapping(Path(folder, "tracks.db"), folder, folder, options)
    return [_as_stretch(model, keyframes) for model in models.values() if model.num_points3D()]


def undistorted(keyframes: Sequence[Sightings], camera: Camera) -> tuple[Camera, list[Sightings]]:
    """As a pinhole would see them, so that any of ROS's lens models will do. NaN where the lens gives no ray."""
    pinhole = Camera.centred(camera.width, camera.height, camera.fx)
    return pinhole, [Sightings(each.tracks, pinhole.project(camera.unproject(each.pixels))) for each in keyframes]


def _write_database(path: Path, keyframes: Sequence[Sightings], camera: Camera) -> None:
    with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
        camera_id = database.write_camera(_to_colmap(camera, coefficients=0))
        for index, keyframe in enumerate(keyframes):
            database.write_image(pycolmap.Image(name=str(index), camera_id=camera_id, image_id=index + 1), True)
            database.write_keypoints(index + 1, np.nan_to_num(keyframe.pixels + PIXEL_CENTRE).astype(np.float32))
            for earlier in (index - gap for gap in PAIR_GAPS if gap <= index):
                _, there, here = np.intersect1d(keyframes[earlier].tracks, keyframe.tracks, return_indices=True)
                has_rays = np.isfinite(keyframes[earlier].pixels[there, 0] + keyframe.pixels[here, 0])
                pair = pycolmap.TwoViewGeometry(
                    config=pycolmap.TwoViewGeometryConfiguration.CALIBRATED,
                    inlier_matches=np.column_stack([there, here])[has_rays].astype(np.uint32),
                )
                database.write_two_view_geometry(earlier + 1, index + 1, pair)


def _as_stretch(model: pycolmap.Reconstruction, keyframes: Sequence[Sightings]) -> Stretch:
    indices, points = np.array(sorted(model.reg_image_ids())) - 1, list(model.points3D.values())
    seen = [
        (each.image_id - 1, each.point2D_idx, at) for at, point in enumerate(points) for each in point.track.elements
    ]
    keyframe, point = (np.array([each[column] for each in seen], int) for column in (0, 2))
    pixels = np.array([keyframes[index].pixels[corner] for index, corner, _ in seen]).reshape(-1, 2)
    positions = np.array([each.xyz for each in points]).reshape(-1, 3)
    return Stretch(indices, _poses(model, indices + 1), positions, np.searchsorted(indices, keyframe), point, pixels)


def _poses(model: pycolmap.Reconstruction, image_ids: np.ndarray) -> np.ndarray:
    return np.array([np.vstack([model.image(each).cam_from_world().matrix(), [0, 0, 0, 1]]) for each in image_ids])


def _to_colmap(camera: Camera, coefficients: int) -> pycolmap.Camera:
    """With square pixels, and that many radial coefficients."""
    name = ("SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")[coefficients]
    if camera.lens == "equidistant":
        name = ("SIMPLE_FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE")[coefficients]
    values = [camera.fx, camera.cx + PIXEL_CENTRE, camera.cy + PIXEL_CENTRE, *camera.distortion[:coefficients]]
    return pycolmap.Camera(
        camera_id=1, model=name, width=camera.width, height=camera.height, params=values, has_prior_focal_length=True
    )


def adjust(stretches: Sequence[Stretch], camera: Camera) -> list[Stretch]:
    """A robust bundle adjustment through a known pinhole."""
    return _adjust(stretches, _to_colmap(camera, 0), pycolmap.BundleAdjustmentOptions(refine_focal_length=False))[0]


def adjust_lens(
    stretches: Sequence[Stretch], camera: Camera, coefficients: int, principal_point: bool = False
) -> tuple[list[Stretch], Camera]:
    """One bundle adjustment of them all, with the focal length and that many radial coefficients free."""
    options = pycolmap.BundleAdjustmentOptions(refine_principal_point=principal_point)
    adjusted, (focal, cx, cy, *radial) = _adjust(stretches, _to_colmap(camera, coefficients), options)
    distortion = (*radial, *[0.0] * (len(camera.distortion) - coefficients))
    return adjusted, replace(
        camera, fx=focal, fy=focal, cx=cx - PIXEL_CENTRE, cy=cy - PIXEL_CENTRE, distortion=distortion
    )


def _adjust(
    stretches: Sequence[Stretch], camera: pycolmap.Camera, options: pycolmap.BundleAdjustmentOptions
) -> tuple[list[Stretch], np.ndarray]:
    model, config, numbering = pycolmap.Reconstruction(), pycolmap.BundleAdjustmentConfig(), []
    model.add_camera_with_trivial_rig(camera)
    for stretch in stretches:
        image_ids = model.num_images() + 1 + np.arange(len(stretch.keyframes))
        point_ids = [model.add_point3D(point, pycolmap.Track()) for point in stretch.points]
        for view, image_id in enumerate(image_ids.tolist()):
            seen = stretch.view == view
            image = pycolmap.Image(str(image_id), stretch.pixels[seen] + PIXEL_CENTRE, 1, image_id)
            model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(stretch.camera_from_world[view, :3]))
            for corner, point in enumerate(stretch.point[seen].tolist()):
                model.add_observation(point_ids[point], pycolmap.TrackElement(image_id, corner))
            config.add_image(image_id)
        numbering.append((image_ids, point_ids))
    options.print_summary = False
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = TYPICAL_ERROR_PIXELS
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = 1, 40, 1e-4
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    return [
        replace(
            stretch,
            camera_from_world=_poses(model, image_ids),
            points=np.array([model.point3D(each).xyz for each in point_ids]).reshape(-1, 3),
        )
        for stretch, (image_ids, point_ids) in zip(stretches, numbering, strict=True)
    ], model.camera(1).params.copy()

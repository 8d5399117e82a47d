"""A small map of the last seconds' corners, which keeps one scale while the network's own wanders with the view.

Depth that is only handed from frame to frame drifts as fast as the network does, because the network's errors in
shape become errors in scale. Parallax takes those out of the map.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry import bundle, resection, rigid
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.epipolar import refine_motion
from psd_perception.pipeline.input_mapping import InputMapping
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.scale import corners
from psd_perception.pipeline.scale.filter import Change
from psd_perception.pipeline.scale.parallax import Pair

KEYFRAMES, KEYFRAME_SECONDS = 8, 0.28
KEYFRAME_SHIFT = 0.01  # of the median corner, in radians
# The network's depth counts as worse than it is, because its errors repeat from one keyframe to the next.
PIXEL_NOISE, DEPTH_NOISE = 0.6, 0.17
LEAST_LANDMARKS = 12
MARGIN = np.ones((5, 5), np.uint8)  # the edge of the padding has corners that never move

PAIRS = 2
BEST_BASELINE, LEAST_BASELINE = 0.15, 0.02  # as shares of the scene's depth
LEAST_DISTANCE_M = 0.02
WIDE_TURN = 0.4  # in radians; views that differ by more have little in common
TURN_ERROR, DIRECTION_ERROR = 0.007, 0.015  # of the odometry between two views, in radians


@dataclass
class _Map:
    camera: Camera
    image: np.ndarray  # the latest, in grey
    pose: np.ndarray  # the latest camera_from_world
    pixels: np.ndarray  # N x 2 in the latest image; NaN for a point that is no longer followed
    points: np.ndarray  # N x 3
    keyframes: np.ndarray  # K x 4 x 4
    sightings: np.ndarray  # K x N x 3, as geometry.bundle has them
    odometry: np.ndarray  # K x 4 x 4 odom_from_camera, or NaN
    pictures: list[np.ndarray]  # the keyframes', in grey and at half size
    seconds: float  # since the last keyframe

    @classmethod
    def empty(cls, camera: Camera, image: np.ndarray) -> "_Map":
        none = np.empty((0, 2), np.float32), np.empty((0, 3)), np.empty((0, 4, 4)), np.empty((0, 0, 3))
        return cls(camera, image, np.eye(4), *none, np.empty((0, 4, 4)), [], seconds=np.inf)

    @property
    def followed(self) -> np.ndarray:
        return np.isfinite(self.pixels[:, 0])

    @property
    def noise(self) -> np.ndarray:
        return np.array([PIXEL_NOISE / self.camera.fx, PIXEL_NOISE / self.camera.fy, DEPTH_NOISE])

    def sight(self, pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """`depth` has half the image's size."""
        columns, rows = np.fmin(np.fmax(pixels / 2, 0), np.subtract(depth.shape[::-1], 1)).astype(int).T  # NaN gives 0
        return np.column_stack([self.camera.unproject(pixels.astype(float)), np.log(depth[rows, columns])])


@lru_cache(maxsize=4)
def _usable(mapping: InputMapping) -> np.ndarray:
    inner = cv2.erode(mapping.visible.view(np.uint8), MARGIN, borderValue=0)
    return cv2.resize(inner, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)


class Landmarks:
    """For each frame call `track`, and then `settle` with the scale that the frame is given."""

    def __init__(self) -> None:
        self._map: _Map | None = None
        self._mapped: float | None = None  # the log scale at which this frame's depth agrees with the map
        self._settled = 0.0

    def track(self, found: Perception, seconds: float) -> Change | None:
        """None if the map is no longer in view."""
        image, camera = cv2.cvtColor(found.network_input, cv2.COLOR_RGB2GRAY), found.mapping.network_camera
        self._usable, self._small = _usable(found.mapping), cv2.resize(image, None, fx=0.5, fy=0.5)
        self._depth, self._mapped = found.estimate.depth, None
        self._odometry = np.full((4, 4), np.nan) if found.frame.odometry is None else found.frame.odometry
        if (known := self._map) and known.camera == camera and (followed := known.followed).any():
            known.pixels[followed] = corners.follow(known.image, image, known.pixels[followed], self._usable)
            known.image, known.seconds = image, known.seconds + seconds
            self._mapped = self._locate(known)
        if self._mapped is None:
            self._map = _Map.empty(camera, image)
            return None
        return Change(self._mapped - self._settled, self._scatter)

    def _locate(self, known: _Map) -> float | None:
        if (followed := known.followed).sum() < LEAST_LANDMARKS:
            return None
        points, sightings = known.points[followed], known.sight(known.pixels[followed], self._depth)
        if (pose := resection.locate(known.pose, points, sightings[:, :2], known.noise[0])) is None:
            return None
        local = rigid.apply(pose, points)
        known.pose, depths = pose, np.maximum(local[:, 2], resection.NEAREST_M)
        self._shift = np.median(np.linalg.norm(sightings[:, :2] - known.sightings[-1, followed, :2], axis=1))
        ratios = np.log(depths) - sightings[:, 2]
        mapped = float(np.median(ratios))
        self._scatter = float(np.median(np.abs(ratios - mapped)))
        return mapped

    def pairs(self) -> list[Pair]:
        """This view with the keyframes that are best to measure parallax against, if both have odometry."""
        if not (known := self._map) or self._mapped is None or np.isnan(self._odometry).any():
            return []
        seen, driven = known.keyframes @ np.linalg.inv(known.pose), np.linalg.inv(known.odometry) @ self._odometry
        seen[:, :3, 3] /= math.exp(self._mapped)
        by_eye, by_wheel = (np.linalg.norm(poses[:, :3, 3], axis=1) for poses in (seen, driven))
        baselines = by_eye / np.median(self._depth[::4, ::4]) + 1e-9
        shared = np.isfinite(known.sightings[..., 0]) & known.followed
        # A robot that stands, turns on the spot or spins its wheels has none.
        usable = (baselines > LEAST_BASELINE) & (by_wheel > LEAST_DISTANCE_M) & (shared.sum(1) >= LEAST_LANDMARKS)
        costs = np.abs(np.log(baselines / BEST_BASELINE)) + np.square(np.arccos(seen[:, 2, 2].clip(-1, 1)) / WIDE_TURN)
        pairs = []
        for index in [index for index in costs.argsort() if usable[index]][:PAIRS]:
            rays = known.camera.unproject(known.pixels[shared[index]].astype(float))
            errors = PIXEL_NOISE / known.camera.fx, TURN_ERROR, DIRECTION_ERROR
            motion = refine_motion(seen[index], driven[index], rays, known.sightings[index, shared[index], :2], errors)
            off = np.linalg.norm(cv2.Rodrigues(seen[index, :3, :3] @ driven[index, :3, :3].T)[0])
            pairs.append(
                Pair(self._small, known.pictures[index], motion, by_wheel[index], baselines[index], float(off))
            )
        return pairs

    def settle(self, log_scale: float) -> None:
        known, self._settled = self._map, log_scale
        assert known
        if self._mapped is not None:
            factor = np.exp(log_scale - self._mapped)
            for lengths in (known.points, known.pose[:3, 3], known.keyframes[:, :3, 3]):
                lengths *= factor
        # Views from one spot would push out those that have parallax.
        if self._mapped is None or (known.seconds >= KEYFRAME_SECONDS and self._has_changed(known)):
            self._add_keyframe(known, self._depth * np.float32(np.exp(log_scale)))

    def _has_changed(self, known: _Map) -> bool:
        has_lost_many = known.followed.sum() < 0.8 * np.isfinite(known.sightings[-1, :, 0]).sum()
        return bool(has_lost_many or self._shift > KEYFRAME_SHIFT)

    def _add_keyframe(self, known: _Map, depth: np.ndarray) -> None:
        fresh = corners.find_more(known.image, known.pixels[known.followed], self._usable)
        rays, log_depths = np.hsplit(known.sight(fresh, depth), [2])
        local = np.column_stack([rays, np.ones(len(rays))]) * np.exp(log_depths)
        pixels = np.vstack([known.pixels, fresh])
        points = np.vstack([known.points, (local - known.pose[:3, 3]) @ known.pose[:3, :3]])
        earlier = np.pad(known.sightings[1 - KEYFRAMES :], ((0, 0), (0, len(fresh)), (0, 0)), constant_values=np.nan)
        sightings = np.concatenate([earlier, known.sight(pixels, depth)[None]])
        keyframes = np.concatenate([known.keyframes[1 - KEYFRAMES :], known.pose[None]])
        shared = np.isfinite(sightings[..., 0]).sum(0) > 1
        if (live := shared & np.isfinite(pixels[:, 0])).any():
            before = rigid.apply(known.pose, points[live])[:, 2]
            keyframes, points[shared] = bundle.adjust(keyframes, points[shared], sightings[:, shared], known.noise)
            # Images say nothing of the scale, so whatever the adjustment did to it is undone.
            factor = np.median(before / rigid.apply(keyframes[-1], points[live])[:, 2])
            points[shared] *= factor
            keyframes[:, :3, 3] *= factor
        kept = shared | np.isfinite(pixels[:, 0])
        self._map = _Map(
            known.camera,
            known.image,
            keyframes[-1].copy(),
            pixels[kept],
            points[kept],
            keyframes,
            sightings[:, kept],
            np.concatenate([known.odometry[1 - KEYFRAMES :], self._odometry[None]]),
            [*known.pictures[1 - KEYFRAMES :], self._small],
            0,
        )

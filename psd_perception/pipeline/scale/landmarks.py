"""A small map of the last seconds' corners, which keeps one scale while the network's own wanders with the view.

Depth that is only handed from frame to frame drifts as fast as the network does, because the network's errors in
shape become errors in scale. Parallax takes those out of the map.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.geometry import bundle, resection, rigid
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scale import corners

KEYFRAMES, KEYFRAME_SECONDS = 8, 0.28
# The network's depth counts as worse than it is, because its errors repeat from one keyframe to the next.
PIXEL_NOISE, DEPTH_NOISE = 0.6, 0.17
LEAST_LANDMARKS = 12
MARGIN = np.ones((5, 5), np.uint8)  # the edge of the padding has corners that never move


@dataclass
class _Map:
    camera: Camera
    image: np.ndarray  # the latest, in grey
    pose: np.ndarray  # the latest camera_from_world
    pixels: np.ndarray  # N x 2 in the latest image; NaN for a point that is no longer followed
    points: np.ndarray  # N x 3
    keyframes: np.ndarray  # K x 4 x 4
    sightings: np.ndarray  # K x N x 3, as geometry.bundle has them
    seconds: float  # since the last keyframe

    @classmethod
    def empty(cls, camera: Camera, image: np.ndarray) -> "_Map":
        none = np.empty((0, 2), np.float32), np.empty((0, 3)), np.empty((0, 4, 4)), np.empty((0, 0, 3))
        return cls(camera, image, np.eye(4), *none, seconds=np.inf)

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


class Landmarks:
    """For each frame call `track`, and then `settle` with the scale that the frame is given."""

    def __init__(self) -> None:
        self._map: _Map | None = None

    def track(self, network_input: np.ndarray, camera: Camera, estimate: Estimate, seconds: float) -> float | None:
        """The log scale at which this frame's depth agrees with the map, if the map is still in view."""
        image = cv2.cvtColor(network_input, cv2.COLOR_RGB2GRAY)
        inner = cv2.erode(estimate.visible.view(np.uint8), MARGIN, borderValue=0)
        self._usable = cv2.resize(inner, image.shape[::-1], interpolation=cv2.INTER_NEAREST)
        self._depth, self._mapped = estimate.depth, None
        if (known := self._map) and known.camera == camera and (followed := known.followed).any():
            known.pixels[followed] = corners.follow(known.image, image, known.pixels[followed], self._usable)
            known.image, known.seconds = image, known.seconds + seconds
            self._mapped = self._locate(known)
        if self._mapped is None:
            self._map = _Map.empty(camera, image)
        return self._mapped

    def _locate(self, known: _Map) -> float | None:
        if (followed := known.followed).sum() < LEAST_LANDMARKS:
            return None
        points, sightings = known.points[followed], known.sight(known.pixels[followed], self._depth)
        if (pose := resection.locate(known.pose, points, sightings[:, :2], known.noise[0])) is None:
            return None
        known.pose, depths = pose, np.maximum(rigid.apply(pose, points)[:, 2], resection.NEAREST_M)
        return float(np.median(np.log(depths) - sightings[:, 2]))

    def settle(self, log_scale: float) -> None:
        known = self._map
        assert known
        if self._mapped is not None:
            factor = np.exp(log_scale - self._mapped)
            for lengths in (known.points, known.pose[:3, 3], known.keyframes[:, :3, 3]):
                lengths *= factor
        if known.seconds >= KEYFRAME_SECONDS:
            self._add_keyframe(known, self._depth * np.float32(np.exp(log_scale)))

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
        if shared.any():
            keyframes, points[shared] = bundle.adjust(keyframes, points[shared], sightings[:, shared], known.noise)
        kept = shared | np.isfinite(pixels[:, 0])
        self._map = _Map(
            known.camera,
            known.image,
            keyframes[-1].copy(),
            pixels[kept],
            points[kept],
            keyframes,
            sightings[:, kept],
            0,
        )

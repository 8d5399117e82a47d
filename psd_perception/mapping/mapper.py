"""Makes a map from views and their poses, for the node, the command line and the evaluation alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.mapping.alignment import find_scales
from psd_perception.mapping.footing import stand_on_floor
from psd_perception.mapping.ground import Ground
from psd_perception.mapping.keyframes import Keyframe, Keyframes
from psd_perception.mapping.levelling import Level, find_level
from psd_perception.mapping.map import Map
from psd_perception.mapping.objects import Identities, find_objects, positions
from psd_perception.mapping.resuming import merge_grids, still_holds
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.view import View
from psd_perception.mapping.volume import Volume
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.settings import PipelineSettings

FLOOR_CLASSES = ("floor", "floor mat")
LEAST_VIEWS_BETWEEN_REBUILDS = 4
LARGEST_SIDE_M = 200.0


class Mapper:
    """Fuses each view as it comes. It makes the map again from its keyframes when their poses change, and whenever
    as many views have come as it keeps, which at most doubles the work.

    Args:
        classes: The names of the labels, from label 1.
        robot: Gives the heights between which things are in the way.
        saved: A map to go on from. It holds wherever nothing newer is seen.
    """

    def __init__(
        self,
        classes: Sequence[str],
        settings: MapSettings | None = None,
        robot: PipelineSettings | None = None,
        saved: Map | None = None,
    ) -> None:
        self._classes, self._settings, robot = tuple(classes), settings or MapSettings(), robot or PipelineSettings()
        self._heights = robot.obstacle_min_height, robot.obstacle_max_height
        self._floor_labels = [label for label, name in enumerate(classes, 1) if name in FLOOR_CLASSES]
        if not self._floor_labels:
            raise PsdError("a map needs a model with labels, and a class named floor")
        if saved and saved.classes != self._classes:
            raise PsdError("the saved map was made by a model with other classes")
        self._saved, self._identities = saved, Identities(saved.objects if saved else ())
        self._level = Level(np.linalg.inv(saved.map_from_level), True) if saved else Level(np.eye(4), False)
        self.keyframes, self._views_to_rebuild = Keyframes(), 1
        self._empty()

    @property
    def has_floor(self) -> bool:
        return self._level.has_floor

    @property
    def route(self) -> np.ndarray:
        """N x 3: where the latest keyframes were taken, in the level frame."""
        return np.array([each.fused_at[:3, 3] for each in self.keyframes.recent]).reshape(-1, 3)

    @one_blas_thread()
    def add(self, view: View, map_from_camera: np.ndarray, odom_from_camera: np.ndarray | None = None) -> bool:
        """Returns whether the map changed. With odometry, a jump between the two frames is taken for a loop closure."""
        has_moved = odom_from_camera is not None and self.keyframes.follow_odometry(map_from_camera, odom_from_camera)
        if has_moved:
            self.rebuild()
        if not (self.keyframes.wants(map_from_camera, view.stamp_ns) and view.trusted.any()):
            return has_moved
        places = [map_from_camera[:3, 3], *(each.pose[:3, 3] for each in self.keyframes.all)]
        if not np.ptp(places, axis=0).max() < LARGEST_SIDE_M:
            raise PsdError(f"the camera's pose would make the map more than {LARGEST_SIDE_M:.0f} m across")
        if view.floor:
            view = stand_on_floor(view, view.floor, view.floor_pixels(self._floor_labels, view.floor))
        self.keyframes.add(view, map_from_camera, self._fuse(view, map_from_camera))
        self._views_to_rebuild -= 1
        if not self._views_to_rebuild:
            self.rebuild()
        return True

    def follow_path(self, path: dict[int, np.ndarray]) -> bool:
        """Takes a SLAM's poses by their stamps, as it has now corrected them. Returns whether the map changed."""
        if has_moved := bool(path) and self.keyframes.follow_path(path):
            self.rebuild()
        return has_moved

    @one_blas_thread()
    def rebuild(self) -> None:
        """Makes the map again from the keyframes. Call it after moving them, and before the last `map`."""
        self.keyframes.thin()
        keyframes = self.keyframes.all = _aligned(list(map(self._without_what_has_gone, self.keyframes.all)))
        if not self._saved:
            self._level = find_level(keyframes, self._floor_labels) if keyframes else Level(np.eye(4), False)
        self._empty()
        self.keyframes.all = [replace(x, fused_at=self._fuse(x.scaled_view, x.pose, x.count)) for x in keyframes]
        self._views_to_rebuild = max(LEAST_VIEWS_BETWEEN_REBUILDS, len(keyframes)) if keyframes else 1

    def map(self) -> Map:
        cloud = self._volume.surface()
        grid = self._ground.grid(cloud)
        if saved := self._saved:
            holds = still_holds(saved.cloud, saved.grid, cloud, grid) & ~self._volume.has_gone(positions(saved.cloud))
            cloud, grid = (
                np.concatenate([cloud, saved.cloud[holds]]),
                merge_grids(saved.grid, grid, self._ground.doubted),
            )
        objects = self._identities.give(
            find_objects(cloud, self._classes, self._settings.map_resolution, self.has_floor)
        )
        return Map(grid, cloud, objects, self._classes, np.linalg.inv(self._level.from_map))

    def _empty(self) -> None:
        resolution, max_range = self._settings.map_resolution, self._settings.map_max_range
        self._volume = Volume(resolution, max_range)
        self._ground = Ground(resolution, max_range, self._heights, self._floor_labels)

    def _fuse(self, view: View, map_from_camera: np.ndarray, count: int = 1) -> np.ndarray:
        """Returns level_from_camera."""
        pose = self._level.pose(map_from_camera, view.floor)
        if self.has_floor:
            self._ground.fuse(view, pose, count)
        self._volume.fuse(view, pose, count)
        return pose

    def _without_what_has_gone(self, keyframe: Keyframe) -> Keyframe:
        """The views that cleared it may not all be kept, and it must not come back."""
        points = keyframe.scaled_view.points
        gone = points[..., 2] < self._settings.map_max_range
        places = rigid.apply(keyframe.fused_at, points[gone])
        gone[gone] = self._volume.has_gone(places) | self._ground.has_gone(places)
        return replace(keyframe, view=keyframe.view.without(gone)) if gone.any() else keyframe


def _aligned(keyframes: list[Keyframe]) -> list[Keyframe]:
    """A known floor gives the better scale. A robot that drives along a wall would agree with itself at any."""
    if not keyframes or any(each.view.floor for each in keyframes):
        return keyframes
    scales = find_scales([each.view for each in keyframes], [each.pose for each in keyframes])
    return [replace(each, scale=scale) for each, scale in zip(keyframes, scales, strict=True)]

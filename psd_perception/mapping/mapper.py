"""Makes a map from views and their poses, for the node, the command line and the evaluation alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psd_perception.geometry import rigid
from psd_perception.mapping.alignment import find_scales
from psd_perception.mapping.ground import Ground
from psd_perception.mapping.keyframes import Keyframe, Keyframes
from psd_perception.mapping.levelling import Level, find_level
from psd_perception.mapping.map import Map
from psd_perception.mapping.objects import Identities, find_objects
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.view import View
from psd_perception.mapping.volume import Volume
from psd_perception.pipeline.settings import PipelineSettings

FLOOR_CLASSES = ("floor", "floor mat")
FIRST_REBUILD = 4


class Mapper:
    """Fuses each view as it comes, and makes the map again from its keyframes when their poses change.

    Args:
        classes: The names of the labels, from label 1.
        robot: Gives the heights between which things are in the way.
    """

    def __init__(
        self, classes: Sequence[str], settings: MapSettings | None = None, robot: PipelineSettings | None = None
    ) -> None:
        self._classes, self._settings, robot = tuple(classes), settings or MapSettings(), robot or PipelineSettings()
        self._heights = robot.obstacle_min_height, robot.obstacle_max_height
        self._floor_labels = [label for label, name in enumerate(classes, 1) if name in FLOOR_CLASSES]
        self.keyframes, self._identities = Keyframes(), Identities()
        self._level = Level(np.eye(4), has_floor=False)
        self._views_to_rebuild = 1
        self._empty()

    def add(self, view: View, map_from_camera: np.ndarray, odom_from_camera: np.ndarray | None = None) -> bool:
        """Returns whether the map changed. With odometry, a jump between the two frames is taken for a loop closure."""
        has_moved = odom_from_camera is not None and self.keyframes.follow_odometry(map_from_camera, odom_from_camera)
        if has_moved:
            self.rebuild()
        if not self.keyframes.wants(map_from_camera, view.stamp_ns) or not np.isfinite(view.depth).any():
            return has_moved
        self.keyframes.add(view, map_from_camera, self._fuse(view, map_from_camera))
        self._views_to_rebuild -= 1
        if not self._views_to_rebuild:
            self.rebuild()
        return True

    def rebuild(self) -> None:
        """Makes the map again from the keyframes. Call it after moving them, and before the last `map`."""
        self.keyframes.thin()
        keyframes = list(map(self._without_what_has_gone, self.keyframes.all))
        self._empty()
        if keyframes:
            scales = find_scales([each.view for each in keyframes], [each.pose for each in keyframes])
            keyframes = [replace(each, scale=scale) for each, scale in zip(keyframes, scales, strict=True)]
            self._level = find_level(keyframes, self._floor_labels)
        self.keyframes.all = [
            replace(each, fused_at=self._fuse(each.scaled_view, each.pose, each.count)) for each in keyframes
        ]
        self._views_to_rebuild = max(FIRST_REBUILD, len(keyframes))

    def map(self) -> Map:
        cloud = self._volume.surface()
        objects = self._identities.give(find_objects(cloud, self._classes, self._settings.map_resolution))
        return Map(self._ground.grid(cloud), cloud, objects, self._classes, np.linalg.inv(self._level.from_map))

    @property
    def route(self) -> np.ndarray:
        """N x 3: where the keyframes were taken, in the level frame."""
        return np.array([each.fused_at[:3, 3] for each in self.keyframes.all]).reshape(-1, 3)

    def _empty(self) -> None:
        resolution, max_range = self._settings.map_resolution, self._settings.map_max_range
        self._volume = Volume(resolution, max_range)
        self._ground = Ground(resolution, max_range, self._heights, self._floor_labels)

    def _fuse(self, view: View, map_from_camera: np.ndarray, count: int = 1) -> np.ndarray:
        """Returns level_from_camera."""
        pose = self._level.pose(map_from_camera, view.floor)
        if self._level.has_floor:
            self._ground.fuse(view, pose, count)
        self._volume.fuse(view, pose, count)
        return pose

    def _without_what_has_gone(self, keyframe: Keyframe) -> Keyframe:
        """The views that cleared it may not all be kept, and it must not come back."""
        view = keyframe.view
        gone = np.isfinite(view.depth)
        gone[gone] = self._volume.has_gone(rigid.apply(keyframe.fused_at, keyframe.scaled_view.points[gone]))
        return replace(keyframe, view=view.without(gone))

"""Maps a recording, frame by frame."""

from dataclasses import replace

import numpy as np

from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.robot import NotKnownThenError
from psd_perception.errors import PsdError
from psd_perception.mapping.map import Map
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.poses import poses_at
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.view import View
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.slam.tracker import Tracker

Poses = tuple[np.ndarray, np.ndarray | None]


class RecordingMapper:
    """The poses are the tracker's if there is one, or else those of `map_frame`, which by default is TF's root."""

    def __init__(
        self,
        recording: Recording,
        pipeline: Pipeline,
        settings: MapSettings,
        map_frame: str = "",
        tracker: Tracker | None = None,
    ) -> None:
        self._recording, self._pipeline, self._map_frame, self._tracker = recording, pipeline, map_frame, tracker
        self.mapper = Mapper(pipeline.spec.classes, settings, pipeline.settings)
        self.placed = 0  # how many frames had a pose

    def check(self, stamped: StampedFrame) -> None:
        """Refuses a recording that has no poses or no calibration, from its first frame."""
        if not stamped.frame.camera:
            raise PsdError("a map needs the camera's intrinsics; give --calibration or --hfov-deg")
        if not self._tracker:
            self._recorded_poses(stamped)

    def perceive(self, stamped: StampedFrame) -> tuple[Perception, Poses | None]:
        frame, poses = stamped.frame, None if self._tracker else self._recorded_poses(stamped)
        if poses and frame.odometry is None:  # the distance travelled gives the depth its scale
            frame = replace(frame, odometry=poses[0] if poses[1] is None else poses[1])
        found = self._pipeline.run(frame)
        if self._tracker:
            images = found.rgbd_image, found.rgbd_depth, found.rgbd_camera
            track = self._tracker.track(*images, frame.stamp_ns, found.floor, frame.odometry)
            poses = None if track.pose is None else (track.pose, None)
        return found, poses

    def add(self, found: Perception, poses: Poses | None) -> None:
        if poses:
            self.placed += 1
            self.mapper.add(View.from_perception(found), *poses)

    def finish(self) -> Map:
        if self._tracker:
            self.mapper.keyframes.place(self._tracker.trajectory())
        if not self.mapper.keyframes.all:
            raise PsdError("no frame has both a usable image and a pose")
        self.mapper.rebuild()
        return self.mapper.map()

    def _recorded_poses(self, stamped: StampedFrame) -> Poses | None:
        tree, odometry = self._recording.transforms, stamped.frame.odometry
        if not (self._map_frame or tree.moves(stamped.frame_id)):
            if self._recording.odometry:
                return None if odometry is None else (odometry, None)
            raise PsdError("the recording has no poses of the camera; give --slam, or --odom-topic")
        try:
            return poses_at(
                tree, self._map_frame or tree.chain(stamped.frame_id)[-1], stamped.frame_id, stamped.stamp_ns
            )
        except NotKnownThenError:
            return None

"""The odometry of a robot's base, which needs no knowledge of where the camera is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.source import DEFAULT_FRAME
from psd_perception.data.robot import NotKnownThenError
from psd_perception.errors import PsdError
from psd_perception.geometry.tilt import camera_from_level

# The last is all that a TUM folder has.
USUAL_BASE_FRAMES = ("base_footprint", "base_link", DEFAULT_FRAME)


@dataclass(frozen=True)
class BasePoses:
    frame: str
    pose_at: Callable[[int], np.ndarray | None]

    @classmethod
    def open(cls, recording: Recording, base_frame: str) -> "BasePoses | None":
        if not (odometry := recording.odometry):
            return None
        if odometry.topic:
            if base_frame not in ("", odometry.topic.body_frame):
                raise PsdError(f"{recording.odom_topic} follows '{odometry.topic.body_frame}', and not '{base_frame}'")
            return cls(odometry.topic.body_frame, odometry.topic.poses.at)
        usual = (name for name in USUAL_BASE_FRAMES if name in recording.transforms.frames)
        frame = base_frame or next(usual, "base_link")
        with suppress(NotKnownThenError):
            recording.transforms.transform(recording.odom_frame, frame, 0)  # a wrong name fails now, and not later
        return cls(frame, partial(recording.transform, recording.odom_frame, frame))

    @property
    def are_of_camera(self) -> bool:
        """Such poses say nothing of a base, but they give the scale for the camera's height."""
        return "optical" in self.frame

    def at(self, stamps_ns: Sequence[int]) -> np.ndarray:
        """N x 4 x 4 odom_from_base, with NaN in a gap."""
        found = map(self.pose_at, stamps_ns)
        poses = np.array([np.full((4, 4), np.nan) if pose is None else pose for pose in found])
        if np.isnan(poses).all():
            raise PsdError("the odometry has no pose from the time of any image")
        if not self.are_of_camera:
            return poses
        up = np.nanmean(poses[:, 2, :3], axis=0)
        return poses @ camera_from_level(up / np.linalg.norm(up))

"""Fits the tracker's poses into a robot's TF tree, as REP 105 has it: map -> odom -> the robot."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.linalg import inv
from pydantic import Field

from psd_perception.data.robot import FIXED_FRAME_NAME, NotConnectedError, Transforms
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.settings import Settings
from psd_perception.slam.tracker import State, Track, Tracker, ground_from_camera, level_correction, planar

VISUAL_ODOM_FRAME = "visual_odom"  # not `odom`, so that wheels that start late can be told from it


class SlamSettings(Settings):
    vocabulary: str = Field("", description="ORB-SLAM3's vocabulary. Empty: the one that pyorbslam3 has downloaded.")
    map_frame: str = Field("map", min_length=1, description="The frame that the poses are in.")
    wheel_odom_frame: str = Field("", description="The odometry's frame. Empty: any with `odom` in its name.")


@dataclass(frozen=True)
class Layout:
    """The part that each frame above the camera plays."""

    camera: str
    body: str  # whose pose is reported
    root: str  # which has no parent yet, and is given one
    has_wheels: bool

    @classmethod
    def find(cls, ancestry: list[str], settings: SlamSettings, base_frame: str) -> "Layout":
        """`ancestry` is the camera's frame and its ancestors."""
        own = (settings.map_frame, VISUAL_ODOM_FRAME)
        camera, *above = [ancestry[0], *takewhile(lambda frame: frame not in own, ancestry[1:])]
        wheels = [name for name in above if name == settings.wheel_odom_frame or "odom" in name]
        if settings.wheel_odom_frame and settings.wheel_odom_frame not in wheels:
            raise NotConnectedError(f"no TF from '{camera}' to the wheel_odom_frame '{settings.wheel_odom_frame}'")
        robot = [camera, *takewhile(lambda name: name not in wheels and not FIXED_FRAME_NAME.search(name), above)]
        return cls(camera, base_frame or robot[-1], [camera, *above][-1], bool(wheels))

    @property
    def odom(self) -> str:
        return self.root if self.has_wheels else VISUAL_ODOM_FRAME


@dataclass(frozen=True)
class Fix:
    """What one frame gave. Whatever it did not measure is None."""

    track: Track
    map_from_body: np.ndarray | None = None
    body_step: np.ndarray | None = None  # the body's pose in its last tracked one
    odom_from_root: np.ndarray | None = None  # only where there are no wheels


class Localiser:
    """On a robot the map stays level: SLAM gives the place and the heading, and the robot its height and tilt."""

    def __init__(self, tracker: Tracker, layout: Layout, transforms: Transforms, mounting: PipelineSettings) -> None:
        self._tracker, self.layout, self._transforms, self._mounting = tracker, layout, transforms, mounting
        self._is_on_floor = bool(mounting.base_frame or (mounting.camera_height and not mounting.lacks_tilt))
        self._odom_from_camera: np.ndarray | None = None  # the sum of the camera's steps
        self._body_from_camera = np.eye(4)  # at the last tracked frame, as the camera may be on a joint
        self.map_from_odom = np.eye(4)

    def locate(self, image: np.ndarray, depth: np.ndarray, camera: Camera, stamp_ns: int) -> Fix:
        """Raises a NotKnownThenError or a NotConnectedError if TF lacks the camera's pose on the robot."""
        layout = self.layout
        body_from_camera, root_from_camera = (self._from_camera(name, stamp_ns) for name in (layout.body, layout.root))
        base_from_camera = self._base_from_camera(body_from_camera)
        wheels = root_from_camera if layout.has_wheels else None
        track = self._tracker.track(image, depth, camera, stamp_ns, None, wheels, base_from_camera)
        if track.pose is None and track.state != State.ADRIFT:
            return Fix(track)
        odom_from_camera = self._follow(track, base_from_camera) if wheels is None else wheels
        body_step = None if track.step is None else self._body_from_camera @ track.step @ inv(body_from_camera)
        self._body_from_camera = body_from_camera
        map_from_body = None
        if track.pose is not None:
            is_level = layout.has_wheels or self._is_on_floor
            self.map_from_odom = (
                level_correction(track.pose, odom_from_camera) if is_level else track.pose @ inv(odom_from_camera)
            )
            map_from_body = self.map_from_odom @ odom_from_camera @ inv(body_from_camera)
        odom_from_root = None if layout.has_wheels else odom_from_camera @ inv(root_from_camera)
        return Fix(track, map_from_body, body_step, odom_from_root)

    def _from_camera(self, frame: str, stamp_ns: int) -> np.ndarray:
        is_camera = frame == self.layout.camera  # which TF may never have heard of
        return np.eye(4) if is_camera else self._transforms.transform(frame, self.layout.camera, stamp_ns)

    def _base_from_camera(self, body_from_camera: np.ndarray) -> np.ndarray:
        """For a frame with z up, which is on the floor if the floor is known."""
        if self._mounting.camera_height or self.layout.body == self.layout.camera:
            return ground_from_camera(self._mounting.mounted_floor)
        raised = body_from_camera.copy()
        raised[2, 3] += self._mounting.base_height
        return raised

    def _follow(self, track: Track, base_from_camera: np.ndarray) -> np.ndarray:
        """odom_from_camera, which does not jump when the map is corrected."""
        pose = base_from_camera if self._odom_from_camera is None else self._odom_from_camera
        pose = pose if track.step is None else pose @ track.step
        self._odom_from_camera = planar(pose @ inv(base_from_camera)) @ base_from_camera if self._is_on_floor else pose
        return self._odom_from_camera


def check_frames_are_free(ancestry: list[str], settings: SlamSettings) -> None:
    """Call it before publishing anything."""
    if taken := {settings.map_frame, VISUAL_ODOM_FRAME}.intersection(ancestry):
        raise PsdError(f"another node already publishes the TF frame '{min(taken)}'; stop its SLAM or localisation")

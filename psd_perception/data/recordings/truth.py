"""A recording's ground truth, matched to its colour frames."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.data.calibration import Intrinsics
from psd_perception.data.recordings.pairing import Nearest
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.warping import z_buffer

LARGEST_OFFSET_SECONDS = 0.03
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    depth: np.ndarray | None  # lined up with the prediction
    world_from_camera: np.ndarray | None


class TruthReader:
    def __init__(self, recording: Recording, depth_topic: str = "", world_frame: str = "") -> None:
        self._recording, self._world_frame = recording, world_frame
        self._depths = Nearest(recording.source.measured_depths(depth_topic))

    def read(self, stamped: StampedFrame, camera: Camera) -> Truth:
        tree = self._recording.transforms
        world = self._world_frame or (tree.chain(stamped.frame_id)[-1] if tree.moves(stamped.frame_id) else "")
        pose = self._recording.transform(world, stamped.frame_id, stamped.stamp_ns) if world else None
        return Truth(self.depth(stamped, camera), pose)

    def depth(self, stamped: StampedFrame, camera: Camera) -> np.ndarray | None:
        seconds_apart, measured = self._depths.to(stamped.stamp_ns) or (0, None)
        if measured is None or seconds_apart > LARGEST_OFFSET_SECONDS:
            return None
        try:
            depth = measured.read()
        except PsdError as error:
            log.warning("%s has no true depth: %s", stamped.frame.name, error)
            return None
        height, width = depth.shape
        same_frame = measured.frame_id in (stamped.frame_id, "")
        sensor = Intrinsics().camera(width, height, measured.calibration, measured.topic)
        if same_frame and sensor in (None, camera.resized(width, height)):
            if abs(width * camera.height / (height * camera.width) - 1) > 0.01:
                raise PsdError(
                    f"the true depth is {width}x{height}, another shape than the image, and has no CameraInfo"
                )
            return cv2.resize(depth, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        if sensor is None:
            raise PsdError(f"the true depth is in frame '{measured.frame_id}', and has no CameraInfo to register it by")
        offset = (
            np.eye(4)
            if same_frame
            else self._recording.transform(stamped.frame_id, measured.frame_id, stamped.stamp_ns)
        )
        if offset is None:
            return None
        # At the sensor's own resolution, so that no gaps open for a hidden surface to show through.
        scale = min(1.0, 0.9 * sensor.fx / camera.fx)
        coarse = camera.resized(round(camera.width * scale), round(camera.height * scale))
        registered = z_buffer(sensor.points(depth), coarse, offset)
        return cv2.resize(registered, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)

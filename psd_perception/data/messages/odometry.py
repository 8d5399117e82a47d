"""The poses on a topic of nav_msgs/Odometry, whether from rclpy or from a bag."""

import math
from typing import Any

from psd_perception.data.pose_track import PoseTrack
from psd_perception.errors import PsdError


class OdometryTopic:
    def __init__(self) -> None:
        self.poses = PoseTrack()  # of body_frame
        self.body_frame = ""

    def add(self, stamp_ns: int, message: Any) -> None:
        if not hasattr(message, "child_frame_id") or not hasattr(message, "twist"):
            raise PsdError("its messages are not nav_msgs/Odometry")
        position, turn = message.pose.pose.position, message.pose.pose.orientation
        pose = [position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w]
        # A visual odometry that is lost sends zeros or NaN.
        if stamp_ns and any(pose[3:]) and math.isfinite(sum(pose)):
            self.body_frame = message.child_frame_id.lstrip("/")
            self.poses.add(stamp_ns, pose)

"""The SLAM node's outputs. A pose goes out only for a frame that was tracked."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from psd_perception.ros.messages import ros_messages
from psd_perception.ros.qos import LATCHED
from psd_perception.slam.localiser import Fix, Layout
from psd_perception.slam.tracker import State

# ORB-SLAM3 gives no covariance. These are nominal variances, for metres and radians, and for their rates.
COVARIANCE = np.diag([0.05**2] * 6).ravel().tolist()
UNKNOWN_COVARIANCE = np.diag([9999.0] * 6).ravel().tolist()  # as RTAB-Map marks a restart


class SlamPublisher:
    def __init__(self, node: Node, map_frame: str) -> None:
        self._node, self._map_frame = node, map_frame
        self._odometry = node.create_publisher(Odometry, "slam/odometry", 10)
        self._path = node.create_publisher(Path, "slam/path", LATCHED)
        self._tracking = node.create_publisher(Bool, "slam/tracking", LATCHED)
        self._transforms = node.create_publisher(TFMessage, "/tf", 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._is_tracking: bool | None = None

    def correction(self, layout: Layout, map_from_odom: np.ndarray, stamp_ns: int) -> None:
        self._transforms.publish(ros_messages(stamp_ns, self._map_frame).transform(layout.odom, map_from_odom))

    def fix(self, layout: Layout, fix: Fix, stamp_ns: int) -> None:
        if fix.odom_from_root is not None:
            self._transforms.publish(ros_messages(stamp_ns, layout.odom).transform(layout.root, fix.odom_from_root))
        if fix.map_from_body is None:
            return
        messages, track = ros_messages(stamp_ns, self._map_frame), fix.track
        odometry = messages.stamped("nav_msgs/msg/Odometry", child_frame_id=layout.body)
        odometry.pose.pose = messages.pose(fix.map_from_body)
        odometry.pose.covariance = UNKNOWN_COVARIANCE if track.state == State.RESTARTED else COVARIANCE
        odometry.twist.covariance = UNKNOWN_COVARIANCE if fix.body_step is None else COVARIANCE
        if fix.body_step is not None:
            turn = Rotation.from_matrix(fix.body_step[:3, :3]).as_rotvec()
            # Seen from half-way through the turn, an arc's chord lies along its velocity.
            shift = Rotation.from_rotvec(-turn / 2).apply(fix.body_step[:3, 3])
            odometry.twist.twist.linear = messages.vector(shift / track.step_seconds)
            odometry.twist.twist.angular = messages.vector(turn / track.step_seconds)
        self._odometry.publish(odometry)

    def path(self, poses: dict[int, np.ndarray], stamp_ns: int) -> None:
        each = ((ros_messages(time_ns, self._map_frame), pose) for time_ns, pose in poses.items())
        stamped = [at.stamped("geometry_msgs/msg/PoseStamped", pose=at.pose(pose)) for at, pose in each]
        self._path.publish(ros_messages(stamp_ns, self._map_frame).stamped("nav_msgs/msg/Path", poses=stamped))

    def tracking(self, is_tracking: bool) -> None:
        if is_tracking != self._is_tracking:
            self._is_tracking = is_tracking
            self._tracking.publish(Bool(data=is_tracking))

    def diagnostics(self, message: str, values: dict[str, object]) -> None:
        status = DiagnosticStatus(
            level=DiagnosticStatus.OK if message == State.TRACKING.value else DiagnosticStatus.WARN,
            name=self._node.get_fully_qualified_name(),
            message=message,
            hardware_id=self._node.get_namespace(),
            values=[KeyValue(key=name, value=str(value)) for name, value in values.items()],
        )
        messages = ros_messages(self._node.get_clock().now().nanoseconds, "")
        self._diagnostics.publish(messages.stamped("diagnostic_msgs/msg/DiagnosticArray", status=[status]))

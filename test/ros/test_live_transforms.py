"""TF that is late, stops or starts again, and the TF that Nav2 needs for the scan."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from rclpy.parameter import Parameter
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, TransformListener

from psd_perception.data.robot import NotKnownThenError
from psd_perception.errors import PsdError
from psd_perception.ros import transforms
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.transforms import LiveTransforms
from support import Scene

SECOND = 10**9


class Odometry:
    """Drives a base with a camera on it, and a LiveTransforms that hears of it."""

    def __init__(self, probe):
        self.probe, self.live = probe, LiveTransforms(probe.node)
        self._publisher = probe.node.create_publisher(TFMessage, "/tf", 10)
        probe.publish_static("base", "lens", Scene.pose())
        probe.wait_for(lambda: self.live.chain("lens") == ["lens", "base"])

    def report(self, seconds, x):
        pose = np.eye(4)
        pose[0, 3] = x
        self._publisher.publish(ros_messages(round(seconds * SECOND), "odom").transform("base", pose))

    def x(self, seconds):
        try:
            return self.live.transform("odom", "lens", round(seconds * SECOND))[0, 3]
        except PsdError:
            return None

    def drive(self, seconds, x):
        self.probe.wait_for(lambda: self.x(seconds) == x, lambda: self.report(seconds, x))


@pytest.fixture
def odometry(probe):
    return Odometry(probe)


def test_the_tree_tells_what_moves(odometry):
    assert not odometry.live.moves("lens")
    odometry.drive(300, x=1)
    assert (odometry.live.chain("lens"), odometry.live.moves("lens")) == (["lens", "base", "odom"], True)
    assert (odometry.live.chain("elsewhere"), odometry.live.moves("elsewhere")) == (["elsewhere"], False)


def test_a_late_transform_is_waited_for(probe, odometry, monkeypatch):
    assert transforms.PATIENCE_SECONDS > 0.1 + 0.06  # joints at 10 Hz that are 60 ms late
    odometry.drive(300, x=1)
    monkeypatch.setattr(transforms, "PATIENCE_SECONDS", 60)  # for a busy machine
    found = []
    threading.Thread(target=lambda: found.append(odometry.x(300.5))).start()
    time.sleep(0.06)
    odometry.report(301, x=3)
    assert probe.wait_for(lambda: found) == [pytest.approx(2)]


def test_transforms_that_have_stopped_are_waited_for_only_once(odometry, monkeypatch):
    odometry.drive(300, x=1)
    with pytest.raises(NotKnownThenError, match="no TF from 'lens' to 'odom'"):
        odometry.live.transform("odom", "lens", 301 * SECOND)
    monkeypatch.setattr(transforms, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pytest.fail))
    assert odometry.x(302) is None


def test_a_simulators_reset_forgets_the_last_run_but_not_the_mounting(probe, odometry):
    clock = probe.node.create_publisher(Clock, "/clock", 1)
    probe.node.set_parameters([Parameter("use_sim_time", value=True)])

    def set_clock(seconds):
        tick = Clock(clock=Time(seconds=seconds).to_msg())
        probe.wait_for(
            lambda: probe.node.get_clock().now().nanoseconds == seconds * SECOND, lambda: clock.publish(tick)
        )

    set_clock(5)
    odometry.drive(2, x=7)
    set_clock(1)
    odometry.drive(1, x=1)
    odometry.drive(3, x=3)
    assert odometry.x(2) == pytest.approx(2)


def test_a_bag_may_loop_without_simulated_time(odometry):
    odometry.drive(300, x=1)
    odometry.drive(1, x=2)
    assert odometry.x(300) is None


def test_one_frame_alone_gives_nav2_the_tf_that_it_asks_for(probe, start_node, room):
    """Its ObstacleLayer wants the scan's frame 0.05 s past the stamp too. A slow robot's next frame is too late."""
    tf, send, stamp = Buffer(), probe.camera(), time.time_ns()
    TransformListener(tf, probe.node)
    probe.listen("/scan", LaserScan)
    start_node(room.backend, hfov_deg=room.hfov_deg, camera_height=1, camera_pitch=0.25)
    (scan,) = probe.one_frame(["/scan"], lambda: send(room.image, stamp))
    probe.wait_for(
        lambda: tf.can_transform("lens", scan.header.frame_id, Time(nanoseconds=stamp)), lambda: send(room.image, stamp)
    )
    # tf2's message filter passes stamps through a double, which rounds them by a fraction of a microsecond.
    assert tf.can_transform("lens", scan.header.frame_id, Time(nanoseconds=stamp + 50_001_000))

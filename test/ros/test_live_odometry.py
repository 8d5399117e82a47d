"""What the node hands to the pipeline of the robot's motion and its clock, and what it makes of the answer."""

import itertools
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from psd_perception.geometry import rigid
from psd_perception.geometry.floor import Floor
from psd_perception.outputs.topics import XYZ
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.ros.messages import ros_messages
from support import Scene

SECOND = 10**9
MOUNTING = Scene.pose(x=0.2, height=0.3, pitch=0.25)


@pytest.fixture
def frames(probe, monkeypatch):
    """Those that the pipeline has refined."""
    seen, refine = [], Pipeline.refine
    monkeypatch.setattr(Pipeline, "refine", lambda self, found: seen.append(found.frame) or refine(self, found))
    probe.listen("/depth/image", Image)
    return seen


class Driver:
    """Drives along x at 1 m/s. Its newest pose is always 10 ms older than the image."""

    def __init__(self, probe, room, kind):
        self._send, self.started_ns = partial(probe.camera(), room.image), time.time_ns()
        self._build = "transform" if kind == "odom_frame" else "odometry"
        where = (TFMessage, "/tf") if kind == "odom_frame" else (Odometry, "/odom")
        self._poses = probe.node.create_publisher(*where, 10)

    def pose(self, stamp_ns):
        return rigid.from_pose([(stamp_ns - self.started_ns) / SECOND, 0, 0, 0, 0, 0, 1])

    def __call__(self, behind_ns=0):
        now_ns = time.time_ns() - behind_ns
        for stamp_ns in (now_ns - 40_000_000, now_ns - 10_000_000):
            self._poses.publish(getattr(ros_messages(stamp_ns, "odom"), self._build)("base", self.pose(stamp_ns)))
        time.sleep(0.02)
        self._send(now_ns)


def posed(frames):
    return [frame for frame in frames if frame.odometry is not None]


@pytest.mark.parametrize(
    ("kind", "cause"), [("odom_frame", "to 'odom' (TF's frames: base, lens"), ("odom_topic", "no pose has come")]
)
def test_results_go_out_without_odometry_and_use_it_when_it_comes(probe, start_node, room, frames, kind, cause):
    drive = Driver(probe, room, kind)
    probe.publish_static("base", "lens", MOUNTING)
    start_node(room.backend, hfov_deg=63, **{kind: "odom"})
    send = partial(probe.camera(), room.image)
    status, _ = probe.diagnostic(cause, send)
    assert "the scale is not corrected from odometry" in status.message
    probe.one_frame(["/depth/image"], send)

    def is_right(frame):
        return np.allclose(frame.odometry, drive.pose(frame.stamp_ns) @ MOUNTING, atol=1e-4)

    probe.wait_for(lambda: any(map(is_right, posed(frames))), drive)
    looped = partial(drive, 60 * SECOND)  # as a bag does
    probe.wait_for(lambda: any(frame.stamp_ns < drive.started_ns for frame in posed(frames)), looped)
    probe.diagnostic("older than the image", send)


def test_an_assumed_mounting_is_stated(probe, start_node, room, frames):
    drive = Driver(probe, room, "odom_topic")
    start_node(room.backend, hfov_deg=63, odom_topic="/odom", camera_height=1, camera_pitch=0.25)
    frame = probe.wait_for(lambda: posed(frames), drive)[-1]
    np.testing.assert_allclose(frame.odometry[:3, :3], MOUNTING[:3, :3], atol=1e-6)
    probe.wait_for(lambda: "face forward" in probe.diagnostic("", drive)[1].get("odometry", ""))


def test_a_scan_and_a_cloud_reach_the_frame(probe, start_node, room, frames):
    send, create = probe.camera(), probe.node.create_publisher
    scans, clouds = create(LaserScan, "/laser", 1), create(PointCloud2, "/landmarks", 1)
    probe.publish_static("base", "lens", Scene.pose(pitch=0))
    start_node(room.backend, hfov_deg=63, range_scan_topic="/laser", range_cloud_topic="/landmarks")

    def measure():
        messages = ros_messages(SECOND, "base")
        scans.publish(messages.laser_scan(np.float32([2]), 0.0, 0.1, (0.1, 9.0)))
        clouds.publish(messages.cloud(np.array([[(3, 0, 1)]], XYZ)))
        send(room.image, SECOND)

    probe.wait_for(lambda: frames and frames[-1].ranges is not None and len(frames[-1].ranges) == 2, measure)
    np.testing.assert_allclose(frames[-1].ranges, [[0, 1, 2], [0, 0, 3]], atol=1e-6)


def test_an_image_without_a_stamp_stays_in_the_sequence(probe, start_node, room, frames):
    send, started = probe.camera(), time.monotonic_ns()
    start_node(room.backend, hfov_deg=63)
    probe.one_frame(["/depth/image"], lambda: send(room.image, 1000 * SECOND))
    received = probe.received["/depth/image"]
    probe.wait_for(lambda: received[-1].header.stamp.sec == 0, lambda: send(room.image, 0))
    assert 0 < frames[-1].stamp_ns - 1000 * SECOND < time.monotonic_ns() - started


def test_a_conflict_is_a_warning(probe, start_node, room, monkeypatch):
    def conflicting(_, found):
        return replace(found, scale=replace(found.scale, conflicts=("the lidar says half of what the floor does",)))

    monkeypatch.setattr(Pipeline, "refine", conflicting)
    probe.listen("/depth/image", Image)
    start_node(room.backend, hfov_deg=63)
    send = partial(probe.camera(), room.image)
    probe.wait_for(lambda: probe.diagnostic("the lidar says half", send)[0].level == DiagnosticStatus.WARN)


def test_the_scans_frame_follows_the_pipelines_floor(probe, start_node, room, monkeypatch):
    floors, send, stamps = {}, probe.camera(), itertools.count(time.time_ns(), SECOND // 10)
    monkeypatch.setattr(Perception, "floor", property(lambda found: floors.get(found.frame.stamp_ns)))
    probe.listen("/scan", LaserScan)
    probe.listen("/tf", TFMessage)
    start_node(room.backend, hfov_deg=63, camera_height=1)

    def nod():
        floors[stamp := next(stamps)] = Floor.from_mounting(1, 0.2 + 0.01 * (len(floors) % 10))
        send(room.image, stamp)

    probe.wait_for(lambda: len(probe.received["/tf"]) > 2, nod)
    for link in (message.transforms[0] for message in probe.received["/tf"]):
        floor = floors[link.header.stamp.sec * SECOND + link.header.stamp.nanosec]
        np.testing.assert_allclose(rigid.from_pose(rigid.pose_of(link.transform)), floor.camera_from_level, atol=1e-6)

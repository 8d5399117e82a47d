"""From a camera's images to poses in TF, through the real nodes and the real ORB-SLAM3."""

import time

import numpy as np
import pytest
from launch_support import launch_command, launch_to_the_end, running_into
from nav_msgs.msg import Odometry, Path
from slam_support import CAMERA, papered_room, write_vocabulary
from std_msgs.msg import Bool
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.qos import LATCHED
from ros_support import Probe
from support import Scene, write_calibration

pytest.importorskip("pyorbslam3")
TURN = 0.02
# The tiny model's depth is noise, so the camera only turns, which looks the same at any depth.
ANY_DEPTH = {"max_depth_error": 1e6, "floor_scale": "false", "stabilise": "false", "frozen_timeout": 0}


def yaw_of(turn):
    return 2 * np.arctan(turn.z / turn.w)


def test_the_whole_chain(tiny_model, tmp_path):
    arguments = {"calibration": write_calibration(tmp_path / "camera.yaml", CAMERA), "base_frame": "base_link"}
    arguments |= {"vocabulary": write_vocabulary(tmp_path / "words.txt"), "model": tiny_model, **ANY_DEPTH}
    room, log = papered_room(), tmp_path / "log"
    with Probe() as probe, running_into(log, *launch_command("orb_slam3", **arguments)):
        probe.publish_static("base_link", "lens", Scene.pose())
        probe.listen("/psd/slam/odometry", Odometry)
        probe.listen("/psd/slam/path", Path, LATCHED)
        probe.listen("/psd/slam/tracking", Bool, LATCHED)
        probe.listen("/tf", TFMessage, 100)
        send, wheels = probe.camera(), probe.node.create_publisher(TFMessage, "/tf", 10)
        poses, tracking = probe.received["/psd/slam/odometry"], probe.received["/psd/slam/tracking"]

        def links(parent, child):
            transforms = (link for message in probe.received["/tf"] for link in message.transforms)
            return [link for link in transforms if (link.header.frame_id, link.child_frame_id) == (parent, child)]

        def look(yaw, beside=lambda: None):
            """Shows the view until there is a pose for it."""
            image, since = room.render(CAMERA, Scene.pose(yaw=yaw))[0], time.time_ns()
            probe.wait_for(lambda: poses and stamp_ns(poses[-1]) > since, lambda: (send(image), beside()))
            return poses[-1]

        first, *_, last = [look(TURN * step) for step in range(6)]
        assert (last.header.frame_id, last.child_frame_id) == ("map", "base_link")
        assert yaw_of(first.pose.pose.orientation) == pytest.approx(0, abs=0.01)
        assert yaw_of(last.pose.pose.orientation) == pytest.approx(5 * TURN, abs=TURN)
        assert (last.pose.pose.position.z, last.pose.pose.orientation.x) == pytest.approx((0, 0), abs=1e-6)

        def yaw_then(*frames):
            (link,) = probe.wait_for(lambda: [each for each in links(*frames) if stamp_ns(each) == stamp_ns(last)])
            return yaw_of(link.transform.rotation)

        # How much of the turn is a correction of the map depends on when ORB-SLAM3's mapping thread ran.
        correction, travelled = yaw_then("map", "visual_odom"), yaw_then("visual_odom", "base_link")
        assert correction + travelled == pytest.approx(yaw_of(last.pose.pose.orientation), abs=1e-6)
        assert abs(correction) < travelled
        path = probe.wait_for(lambda: probe.received["/psd/slam/path"])[-1]
        assert path.poses[0].pose.position.z == pytest.approx(1)

        dark_since, dark = time.time_ns(), np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
        status, _ = probe.diagnostic("tracking is lost", lambda: send(dark))
        assert status.level == status.WARN
        probe.wait_for(lambda: not tracking[-1].data)
        assert all(stamp_ns(each) < dark_since for each in poses + links("map", "visual_odom"))

        def stand_still():
            wheels.publish(ros_messages(time.time_ns() + 10**8, "odom").transform("base_link", np.eye(4)))

        # Wheels that start late take over. They miss the turn, so it shows in the correction above them.
        probe.wait_for(lambda: links("map", "odom"), lambda: (stand_still(), send(dark)))
        wheels_since = time.time_ns()
        for step in range(4):
            look(TURN * step, stand_still)
        # The camera goes on, because a pose can change only with another image.
        probe.wait_for(
            lambda: abs(yaw_of(links("map", "odom")[-1].transform.rotation) - 3 * TURN) < TURN,
            lambda: look(3 * TURN, stand_still),
        )
        assert all(stamp_ns(link) < wheels_since for link in links("visual_odom", "base_link"))
        probe.wait_for(lambda: tracking[-1].data, lambda: look(3 * TURN, stand_still))

        probe.call(Empty, "/psd/slam/reset", Empty.Request())
        probe.wait_for(lambda: abs(yaw_of(look(3 * TURN, stand_still).pose.pose.orientation)) < TURN / 2)
    assert "Traceback" not in log.read_text()


def test_a_missing_vocabulary_ends_the_launch_with_the_command_that_gets_it(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("PYORBSLAM3_CACHE", str(tmp_path))
    monkeypatch.delenv("PYORBSLAM3_VOCAB", raising=False)
    _, output = launch_to_the_end("orb_slam3", model=tiny_model)
    assert "pyorbslam3.vocabulary_path()" in output

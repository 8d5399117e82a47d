"""One run of sim.launch.py, on the tests' furniture and a model with random weights."""

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from geometry_msgs.msg import Twist
from launch_support import launch_command, running_into
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, LaserScan
from simulation_support import write_furniture
from std_msgs.msg import UInt32

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.ros.qos import LATCHED
from ros_support import Probe

pytest.importorskip("mitsuba")


def test_the_example_drives_on_simulated_time_and_a_collision_is_counted(tiny_model, tmp_path):
    arguments = {"assets": write_furniture(tmp_path), "model": tiny_model, "width": 96, "rate": 2, "camera_height": 0.3}
    log = tmp_path / "log"
    with Probe() as probe, running_into(log, *launch_command("sim", **arguments)):
        received = probe.received
        for topic, kind in {"/psd/scan": LaserScan, "/camera/camera_info": CameraInfo, "/cmd_vel": Twist}.items():
            probe.listen(topic, kind, 50)
        for topic, kind in {"/odom": Odometry, "/sim/true_pose": Odometry, "/clock": Clock}.items():
            probe.listen(topic, kind, 1)
        probe.listen("/sim/collisions", UInt32, LATCHED)
        probe.listen("/sim/falls", UInt32, LATCHED)
        with running_into(log, f"{get_package_prefix('psd_perception')}/lib/psd_perception/wander.py"):
            probe.wait_for(lambda: any(abs(each.pose.pose.orientation.z) > 0.1 for each in received["/odom"]))
        assert [each.data for each in received["/sim/collisions"]] == [0]
        ahead = Twist()
        ahead.linear.x = 1.0
        commands = probe.node.create_publisher(Twist, "/cmd_vel", 1)
        probe.wait_for(
            lambda: any(each.data for each in received["/sim/collisions"] + received["/sim/falls"]),
            lambda: commands.publish(ahead),
        )
    stamps = [stamp_ns(scan) for scan in received["/psd/scan"]]
    assert np.median(np.diff(stamps)) == 0.5e9
    assert 0 < received["/clock"][-1].clock.sec < 1000
    assert received["/camera/camera_info"][0].width == 96
    first, last = (received["/sim/true_pose"][index].pose.pose.position for index in (0, -1))
    assert np.hypot(last.x - first.x, last.y - first.y) > 0.5
    assert "Traceback" not in log.read_text()

"""What Nav2 needs, and the scale from the robot's other senses, on the published messages."""

import time
from functools import partial

import numpy as np
import pytest
from rclpy.time import Time
from sensor_msgs.msg import Image, LaserScan, PointCloud2, PointField
from sensor_msgs_py import point_cloud2
from tf2_ros import Buffer, TransformListener

from psd_perception.geometry import rigid
from psd_perception.ros.messages import ros_messages
from ros_support import PATIENCE_SECONDS
from support import MOTORCYCLE, Scene, photograph, write_calibration

# Fitted to the floor in the photograph's true depth.
BASE_FROM_CAMERA = Scene.pose(x=0.2, height=1.08, pitch=0.26)


@pytest.fixture(autouse=True)
def _any_speed(monkeypatch):
    """These run the real network, and its results must count as fresh on a busy machine too."""
    for limit in ("health.STALE_SECONDS", "health.HUNG_SECONDS", "frame_publisher.STALE_SECONDS"):
        monkeypatch.setattr(f"psd_perception.ros.{limit}", PATIENCE_SECONDS)


@pytest.fixture
def calibration(tmp_path):
    return write_calibration(tmp_path / "camera.yaml", MOTORCYCLE)


def test_obstacles_and_the_scan_come_once_tf_gives_the_pose(probe, start_node, standard, calibration):
    send, tf = partial(probe.camera(), photograph()[0]), Buffer()
    TransformListener(tf, probe.node)
    probe.listen("/scan", LaserScan)
    probe.listen("/obstacles", PointCloud2)
    start_node(standard.backend, calibration=calibration, base_frame="base")
    probe.diagnostic("obstacles and scan are withheld", send)
    assert not probe.received["/scan"]
    probe.publish_static("base", "lens", BASE_FROM_CAMERA)
    scan, obstacles = probe.one_frame(["/scan", "/obstacles"], send)
    probe.wait_for(lambda: len(probe.received["/scan"]) > 1, send)
    _, values = probe.diagnostic("running", send)
    stamp = Time.from_msg(scan.header.stamp)
    probe.wait_for(lambda: tf.can_transform("base", scan.header.frame_id, stamp))
    assert values["scale_source"] == "floor"
    assert 1.4 < float(values["blind_range_m"]) < 2

    level = rigid.from_pose(rigid.pose_of(tf.lookup_transform("base", scan.header.frame_id, stamp).transform))
    np.testing.assert_allclose(level, [[1, 0, 0, 0.2], [0, 1, 0, 0], [0, 0, 1, 1.08], [0, 0, 0, 1]], atol=1e-6)
    assert len(scan.ranges) == round((scan.angle_max - scan.angle_min) / scan.angle_increment) + 1
    assert scan.range_min == pytest.approx(standard.spec.nearest_range)
    # The motorcycle stands 2.2 m ahead.
    assert scan.ranges[round(-scan.angle_min / scan.angle_increment)] == pytest.approx(2.2, rel=0.2)

    assert [(field.name, field.datatype) for field in obstacles.fields] == [
        (axis, PointField.FLOAT32) for axis in "xyz"
    ]
    heights = rigid.apply(BASE_FROM_CAMERA, point_cloud2.read_points_numpy(obstacles))[:, 2]
    assert (obstacles.header.frame_id, len(heights) > 100) == ("lens", True)
    assert 0.099 < heights.min() < heights.max() < 1.5


@pytest.mark.parametrize("kind", ["scan", "cloud"])
def test_true_ranges_set_the_scale(probe, start_node, standard, calibration, kind):
    image, truth = photograph()
    truth = (0.7 * truth).astype(np.float32)  # a model of the scene, which no network could tell from the real one
    ranges = probe.node.create_publisher(LaserScan if kind == "scan" else PointCloud2, "/ranges", 1)
    send_image = probe.camera()
    probe.publish_static("base", "lens", Scene.pose(pitch=0))
    probe.publish_static("base", "laser", np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]]))
    angles = np.radians(np.arange(-22, 17, 0.5))
    along_row = truth[255, np.rint(MOTORCYCLE.cx - MOTORCYCLE.fx * np.tan(angles)).astype(int)] / np.cos(angles)
    landmarks = rigid.apply(Scene.pose(pitch=0), MOTORCYCLE.points(truth)[::20, ::20]).view([(a, "<f4") for a in "xyz"])

    def send():
        messages = ros_messages(time.time_ns(), "lens")
        if kind == "scan":
            ranges.publish(
                messages.in_frame("laser").laser_scan(along_row.astype("f4"), angles[0], np.radians(0.5), (0.1, 9.0))
            )
        else:
            ranges.publish(messages.in_frame("base").cloud(landmarks[..., 0]))
        send_image(image, messages.stamp_ns)

    probe.listen("/depth/image", Image)
    start_node(standard.backend, calibration=calibration, **{f"range_{kind}_topic": "/ranges"})
    probe.wait_for(lambda: len(probe.received["/depth/image"]) > 10, send)
    _, values = probe.diagnostic("running", send)
    depth = np.frombuffer(probe.received["/depth/image"][-1].data, np.float32).reshape(truth.shape)
    assert values["scale_source"] == "ranges"
    assert np.nanmedian(depth / truth) == pytest.approx(1, abs=0.15)

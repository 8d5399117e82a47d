"""camera.launch.py with the shipped model, as a user starts it."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import cv2
import launch_testing
import numpy as np
import pytest
from ament_index_python import get_package_share_path
from cv_bridge import CvBridge
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_testing.actions import ReadyToTest
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from sensor_msgs_py import point_cloud2
from vision_msgs.msg import LabelInfo

from psd_perception.data.messages.encodings import stamp_ns
from ros_support import PATIENCE_SECONDS, Probe
from support import MOTORCYCLE, photograph, write_calibration, write_image

FOLDER = tempfile.TemporaryDirectory()
IMAGE, CALIBRATION, RESULTS = (Path(FOLDER.name, name) for name in ("photo.png", "camera.yaml", "results"))
TOPICS = {
    "/psd/depth/image": Image,
    "/psd/depth/camera_info": CameraInfo,
    "/psd/labels/image": Image,
    "/psd/normals/image": Image,
    "/psd/confidence/image": Image,
    "/psd/overlay/image": Image,
    "/psd/points": PointCloud2,
    "/psd/rgbd/image": Image,
    "/psd/rgbd/depth": Image,
    "/psd/rgbd/camera_info": CameraInfo,
    "/psd/obstacles": PointCloud2,
    "/camera/image_raw": Image,
}


@pytest.mark.launch_test
def generate_test_description():
    write_image(IMAGE, photograph()[0])
    write_calibration(CALIBRATION, MOTORCYCLE)
    source = PythonLaunchDescriptionSource(str(get_package_share_path("psd_perception") / "launch/camera.launch.py"))
    arguments = {
        "source": str(IMAGE),
        "calibration": str(CALIBRATION),
        "rate": "2",
        "camera_height": "1.0",
        "camera_pitch": "0.25",
    }
    # `psd infer` sees one image alone, so the node is made to do the same.
    arguments |= {"stabilise": "false", "floor_scale": "false"}
    example = Node(package="psd_perception", executable="nearest_object.py")
    return LaunchDescription(
        [IncludeLaunchDescription(source, launch_arguments=arguments.items()), example, ReadyToTest()]
    )


class TestWhileRunning(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        subprocess.run(["psd", "infer", IMAGE, "--calibration", CALIBRATION, "--out", RESULTS], check=True)
        cls.probe = Probe()
        cls.addClassCleanup(cls.probe.__exit__)
        for topic, message_type in TOPICS.items():
            cls.probe.listen(topic, message_type)
        cls.frame = dict(zip(TOPICS, cls.probe.one_frame(TOPICS), strict=True))
        cls.depth, cls.labels = (
            CvBridge().imgmsg_to_cv2(cls.frame[f"/psd/{name}/image"]) for name in ("depth", "labels")
        )

    def test_every_output_has_the_inputs_header(self):
        for message in self.frame.values():
            assert message.header == self.frame["/camera/image_raw"].header
        assert self.frame["/psd/points"].header.frame_id == "camera_optical_frame"

    def test_images_have_their_encodings_and_no_padding(self):
        for name, encoding, size in [("depth", "32FC1", 4), ("labels", "mono8", 1), ("normals", "32FC3", 12)]:
            image = self.frame[f"/psd/{name}/image"]
            assert (image.encoding, image.width, image.height, image.step) == (encoding, 741, 500, 741 * size)
        assert CvBridge().imgmsg_to_cv2(self.frame["/psd/overlay/image"]).std() > 30

    def test_the_topics_agree_with_psd_infer(self):
        depth, labels = (
            cv2.imread(str(RESULTS / kind / "photo.png"), cv2.IMREAD_UNCHANGED) for kind in ("depth", "labels")
        )
        np.testing.assert_allclose(self.depth, depth / 1000, atol=0.00051)
        np.testing.assert_array_equal(self.labels, labels)
        normals = CvBridge().imgmsg_to_cv2(self.frame["/psd/normals/image"])
        np.testing.assert_allclose(normals, np.load(RESULTS / "normals/photo.npy"), atol=1e-5)

    def test_the_points_are_the_depth_seen_through_the_camera_info(self):
        cloud, k = self.frame["/psd/points"], self.frame["/psd/depth/camera_info"].k.reshape(3, 3)
        points = point_cloud2.read_points(cloud).reshape(cloud.height, cloud.width)
        rows, columns = np.mgrid[0:500:2, 0:741:2]
        np.testing.assert_allclose(k, MOTORCYCLE.matrix)
        kept = np.isfinite(points["z"])
        assert 0.7 < kept.mean() < 1  # the edges are left out
        np.testing.assert_allclose(points["z"][kept], self.depth[::2, ::2][kept], rtol=1e-5)
        np.testing.assert_allclose((k[0, 0] * points["x"] / points["z"] + k[0, 2])[kept], columns[kept], atol=0.01)
        np.testing.assert_allclose((k[1, 1] * points["y"] / points["z"] + k[1, 2])[kept], rows[kept], atol=0.01)
        np.testing.assert_array_equal(points["label"], self.labels[::2, ::2])
        np.testing.assert_array_equal(points["rgb"].view("<u4") >> 16, photograph()[0][::2, ::2, 0])

    def test_the_rgbd_camera_is_what_slam_systems_need(self):
        image, depth, info = (self.frame[f"/psd/rgbd/{name}"] for name in ("image", "depth", "camera_info"))
        assert (image.encoding, depth.encoding) == ("rgb8", "32FC1")
        assert (image.width, image.height) == (depth.width, depth.height) == (info.width, info.height)
        assert (image.step, depth.step) == (3 * info.width, 4 * info.width)  # nvblox ignores padding
        assert not any(info.d)
        np.testing.assert_array_equal(info.p.reshape(3, 4)[:, :3].ravel(), info.k)  # RTAB-Map reads P
        metres = CvBridge().imgmsg_to_cv2(depth)
        assert np.isnan(metres).any()
        assert ((metres > 0) & (metres < 100) | np.isnan(metres)).all()  # ORB-SLAM3 would accept Inf
        self.probe.wait_for(lambda: len(self.probe.received["/psd/rgbd/depth"]) > 2)
        assert (np.diff([stamp_ns(message) for message in self.probe.received["/psd/rgbd/depth"]]) > 0).all()

    def test_a_late_subscriber_gets_the_class_names(self):
        self.probe.listen(
            "/psd/labels/label_info", LabelInfo, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        (info,) = self.probe.wait_for(lambda: self.probe.received["/psd/labels/label_info"])
        names = {entry.class_id: entry.class_name for entry in info.class_map}
        assert (len(names), names[1], names[2], names[22], names[255]) == (41, "wall", "floor", "ceiling", "unknown")

    def test_diagnostics_name_the_backend(self):
        _, values = self.probe.diagnostic("running")
        assert values["backend"].split(":")[0] in ("cpu", "cuda", "tensorrt")
        assert float(values["latency_ms"]) > 0

    def test_the_example_subscriber_reads_depth_and_points(self, proc_output):
        proc_output.assertWaitFor("straight ahead: ", timeout=PATIENCE_SECONDS)
        proc_output.assertWaitFor("nearest: ", timeout=PATIENCE_SECONDS)


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_both_nodes_exit_cleanly(self, proc_info):
        for node in ("perception_node", "source_node"):
            launch_testing.asserts.assertExitCodes(proc_info, process=node)

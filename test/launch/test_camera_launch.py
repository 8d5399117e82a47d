"""One run of camera.launch.py with the shipped model, as a user starts it."""

import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from ament_index_python import get_package_prefix
from cv_bridge import CvBridge
from launch_support import launch_command, running_into
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from sensor_msgs_py import point_cloud2
from vision_msgs.msg import LabelInfo

from psd_perception.cli.main import main
from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.ros.settings import PerceptionSettings
from ros_support import Probe
from support import MOTORCYCLE, photograph, write_calibration, write_image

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


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """What was received and printed between the start and Ctrl-C."""
    folder = tmp_path_factory.mktemp("launch")
    run = SimpleNamespace(
        image=write_image(folder / "photo.png", photograph()[0]),
        calibration=write_calibration(folder / "camera.yaml", MOTORCYCLE),
    )
    arguments = {"source": run.image, "calibration": run.calibration, "rate": 2}
    arguments |= {"camera_height": 1.0, "camera_pitch": 0.25}
    # `psd infer` sees one image alone, so the node is made to do the same.
    arguments |= {"stabilise": "false", "floor_scale": "false"}
    example, log = f"{get_package_prefix('psd_perception')}/lib/psd_perception/nearest_object.py", folder / "log"
    with Probe() as probe, running_into(log, *launch_command("camera", **arguments)), running_into(log, example):
        for topic, message_type in TOPICS.items():
            probe.listen(topic, message_type)
        run.frame = dict(zip(TOPICS, probe.one_frame(TOPICS), strict=True))
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        probe.listen("/psd/labels/label_info", LabelInfo, latched)
        run.received, depths = probe.received, probe.received["/psd/rgbd/depth"]
        frozen_at = stamp_ns(depths[0]) + PerceptionSettings().frozen_timeout * 1e9
        probe.wait_for(lambda: len(depths) > 2 and stamp_ns(depths[-1]) > frozen_at)
        probe.wait_for(lambda: run.received["/psd/labels/label_info"] and "nearest: " in log.read_text())
        # Whatever its level: on a busy machine it rightly says that the results are late.
        run.diagnostics = probe.wait_for(lambda: (values := probe.diagnostic("")[1])["latency_ms"] and values)
    run.output = log.read_text()
    run.depth, run.labels = (CvBridge().imgmsg_to_cv2(run.frame[f"/psd/{name}/image"]) for name in ("depth", "labels"))
    return run


def test_every_output_has_the_inputs_header(run):
    for message in run.frame.values():
        assert message.header == run.frame["/camera/image_raw"].header
    assert run.frame["/psd/points"].header.frame_id == "camera_optical_frame"


def test_images_have_their_encodings_and_no_padding(run):
    for name, encoding, size in [("depth", "32FC1", 4), ("labels", "mono8", 1), ("normals", "32FC3", 12)]:
        image = run.frame[f"/psd/{name}/image"]
        assert (image.encoding, image.width, image.height, image.step) == (encoding, 741, 500, 741 * size)
    assert CvBridge().imgmsg_to_cv2(run.frame["/psd/overlay/image"]).std() > 30


def test_the_topics_agree_with_psd_infer(run, tmp_path):
    results = tmp_path / "results"
    assert main(["infer", str(run.image), "--calibration", str(run.calibration), "--out", str(results)]) == 0
    depth, labels = (
        cv2.imread(str(results / kind / "photo.png"), cv2.IMREAD_UNCHANGED) for kind in ("depth", "labels")
    )
    np.testing.assert_allclose(run.depth, depth / 1000, atol=0.00051)
    np.testing.assert_array_equal(run.labels, labels)
    normals = CvBridge().imgmsg_to_cv2(run.frame["/psd/normals/image"])
    np.testing.assert_allclose(normals, np.load(results / "normals/photo.npy"), atol=1e-5)


def test_the_points_are_the_depth_seen_through_the_camera_info(run):
    cloud, k = run.frame["/psd/points"], run.frame["/psd/depth/camera_info"].k.reshape(3, 3)
    points = point_cloud2.read_points(cloud).reshape(cloud.height, cloud.width)
    rows, columns = np.mgrid[0:500:2, 0:741:2]
    np.testing.assert_allclose(k, MOTORCYCLE.matrix)
    kept = np.isfinite(points["z"])
    assert 0.7 < kept.mean() < 1  # the edges are left out
    np.testing.assert_allclose(points["z"][kept], run.depth[::2, ::2][kept], rtol=1e-5)
    np.testing.assert_allclose((k[0, 0] * points["x"] / points["z"] + k[0, 2])[kept], columns[kept], atol=0.01)
    np.testing.assert_allclose((k[1, 1] * points["y"] / points["z"] + k[1, 2])[kept], rows[kept], atol=0.01)
    np.testing.assert_array_equal(points["label"], run.labels[::2, ::2])
    np.testing.assert_array_equal(points["rgb"].view("<u4") >> 16, photograph()[0][::2, ::2, 0])


def test_the_rgbd_camera_is_what_slam_systems_need(run):
    image, depth, info = (run.frame[f"/psd/rgbd/{name}"] for name in ("image", "depth", "camera_info"))
    assert (image.encoding, depth.encoding) == ("rgb8", "32FC1")
    assert (image.width, image.height) == (depth.width, depth.height) == (info.width, info.height)
    assert (image.step, depth.step) == (3 * info.width, 4 * info.width)  # nvblox ignores padding
    assert not any(info.d)
    np.testing.assert_array_equal(info.p.reshape(3, 4)[:, :3].ravel(), info.k)  # RTAB-Map reads P
    metres = CvBridge().imgmsg_to_cv2(depth)
    assert np.isnan(metres).any()
    assert ((metres > 0) & (metres < 100) | np.isnan(metres)).all()  # ORB-SLAM3 would accept Inf
    assert (np.diff([stamp_ns(message) for message in run.received["/psd/rgbd/depth"]]) > 0).all()


def test_a_still_picture_is_not_taken_for_a_frozen_camera(run):
    assert np.isfinite(CvBridge().imgmsg_to_cv2(run.received["/psd/rgbd/depth"][-1])).mean() > 0.5


def test_a_late_subscriber_gets_the_class_names(run):
    (info,) = run.received["/psd/labels/label_info"]
    names = {entry.class_id: entry.class_name for entry in info.class_map}
    assert (len(names), names[1], names[2], names[22], names[255]) == (41, "wall", "floor", "ceiling", "unknown")


def test_diagnostics_name_the_backend(run):
    assert run.diagnostics["backend"].split(":")[0] in ("cpu", "cuda", "tensorrt")
    assert float(run.diagnostics["latency_ms"]) > 0


def test_the_example_subscriber_reads_depth_and_points(run):
    assert re.search(r"straight ahead: \d", run.output)
    assert re.search(r"nearest: \w.* at \d", run.output)


@pytest.mark.parametrize("node", ["perception_node", "source_node"])
def test_the_nodes_exit_cleanly(run, node):
    assert re.search(rf"\[{node}-\d\]: process has finished cleanly", run.output), run.output

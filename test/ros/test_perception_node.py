"""The node against a camera that misbehaves, over real DDS."""

import itertools
import re
import subprocess
from functools import partial

import cv2
import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, SetParametersAtomically
from rclpy.lifecycle import LifecycleNode
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.ros.camera_input import resolve_topics
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.perception_process import set_up
from psd_perception.ros.qos import LATCHED
from psd_perception.ros.settings import PerceptionSettings
from ros_support import PATIENCE_SECONDS, node_command, running
from support import texture, write_image

IMAGE, CAMERA = texture(120, 160), Camera.centred(160, 120, 130)
SECONDS = itertools.count(1)


@pytest.fixture(scope="module")
def backend(tiny_model):
    return Pipeline.open(tiny_model, "cpu").backend


def now():
    # Far enough apart that no frame is steadied by the one before.
    return ros_messages(next(SECONDS) * 10**10, "lens")


def camera_of(probe):
    send = probe.camera(qos=qos_profile_sensor_data)
    return lambda image=IMAGE, encoding="rgb8": send(image, now().stamp_ns, encoding)


def test_a_day_of_camera_faults(probe, start_node, backend):
    start_node(backend)
    status, _ = probe.diagnostic("nothing publishes /camera/image_raw")
    assert status.level == DiagnosticStatus.ERROR

    send = camera_of(probe)
    probe.wait_for(lambda: int(probe.diagnostic("", send)[1]["received"]))
    status, values = probe.diagnostic("idle", send)
    assert status.level == DiagnosticStatus.WARN
    assert (int(values["received"]) > 0, values["published"]) == (True, "0")

    probe.listen("/depth/image", Image)
    probe.listen("/labels/image", Image)
    probe.one_frame(["/labels/image"], send)
    probe.diagnostic("Give camera_info_topic, calibration or hfov_deg", send)
    assert not probe.received["/depth/image"]

    infos = probe.node.create_publisher(CameraInfo, "/camera/camera_info", 1)
    (clean,) = probe.one_frame(["/depth/image"], lambda: (infos.publish(now().camera_info(CAMERA)), send()))
    assert np.isfinite(np.frombuffer(clean.data, np.float32)).all()

    probe.diagnostic("encoding 'hsv8' is not one of", lambda: send(encoding="hsv8"))
    probe.diagnostic("the image is 160x90", lambda: send(IMAGE[:90]))
    assert all(image.height == 120 for image in probe.received["/depth/image"])
    probe.diagnostic("the image is black", lambda: send(IMAGE * 0))
    (blind,) = probe.one_frame(["/depth/image"], lambda: send(IMAGE * 0))
    assert np.isnan(np.frombuffer(blind.data, np.float32)).all()

    probe.diagnostic("no image has come")
    (again,) = probe.one_frame(["/depth/image"], lambda: send(IMAGE[..., ::-1], "bgr8"))
    assert again.data == clean.data


def test_compressed_images_a_latched_camera_info_and_changing_parameters(probe, start_node, backend):
    probe.node.create_publisher(CameraInfo, "/front/camera_info", LATCHED).publish(now().camera_info(CAMERA))
    images = probe.node.create_publisher(CompressedImage, "/front/image/compressed", 1)

    def send():
        images.publish(
            CompressedImage(
                header=now().camera_info(CAMERA).header, format="png", data=cv2.imencode(".png", IMAGE)[1].tobytes()
            )
        )

    def change(**values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        return probe.call(SetParametersAtomically, "/in_process/set_parameters_atomically", request).result

    probe.listen("/depth/image", Image)
    probe.listen("/depth/camera_info", CameraInfo)
    start_node(backend, image_topic="/front/image", compressed="true", max_rate=30)
    assert probe.one_frame(["/depth/image"], send)[0].header.frame_id == "lens"
    assert "cloud_stride" in change(frame_id="never", cloud_stride=0).reason
    assert not change(backend="cuda").successful
    assert probe.one_frame(["/depth/image"], send)[0].header.frame_id == "lens"

    assert change(depth_encoding="16UC1", max_width=80, frame_id="optical").successful
    probe.wait_for(lambda: probe.received["/depth/image"][-1].width == 80, send)
    depth, info = probe.one_frame(["/depth/image", "/depth/camera_info"], send)
    assert (depth.encoding, depth.step, depth.header.frame_id, info.k[0]) == ("16UC1", 160, "optical", 65)

    request = DescribeParameters.Request(names=["max_rate"])
    (described,) = probe.call(DescribeParameters, "/in_process/describe_parameters", request).descriptors
    assert (described.type, "frames" in described.description) == (Parameter.Type.DOUBLE.value, True)


def test_a_qos_mismatch_is_named(probe, start_node, backend):
    override = {"qos_overrides./camera/image_raw.subscription.reliability": "reliable"}
    start_node(backend, **override)
    status, _ = probe.diagnostic("QoS mismatch", camera_of(probe))
    assert "/camera/image_raw" in status.message


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"max_rat": 5}, "did you mean 'max_rate'?"),
        ({"hfov_deg": 200}, "hfov_deg: Input should be less than 180"),
        ({"more_cameras": "/rear/image"}, "is not NAME=TOPIC"),
        ({"model": "missing"}, "model 'missing' is not a file"),
        ({"calibration": "missing.yaml"}, "cannot read missing.yaml"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_cause(probe, parameters, cause):
    node = LifecycleNode("refusing", context=probe.context, cli_args=node_command(**parameters)[1:])
    with pytest.raises(PsdError, match=re.escape(cause)):
        set_up(node)
    node.destroy_node()


def test_a_refusal_is_one_clear_error():
    done = subprocess.run(node_command(model="missing"), capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 1
    assert "model 'missing' is not a file" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("remaps", "parameters", "images", "infos"),
    [
        ([], {"compressed": True}, "/camera/image_raw/compressed", "/camera/camera_info"),
        (["/camera/image_raw:=/rear/image"], {}, "/rear/image", "/rear/camera_info"),
        (["/camera/image_raw:=/rear/image"], {"compressed": True}, "/rear/image/compressed", "/rear/camera_info"),
        (["/camera/image_raw/compressed:=/rear/jpeg"], {"compressed": True}, "/rear/jpeg", "/rear/camera_info"),
        (["/camera/image_raw:=/rear/image", "/camera/camera_info:=/lens"], {}, "/rear/image", "/lens"),
        (["/camera/image_raw:=/rear/image"], {"camera_info_topic": "/lens"}, "/rear/image", "/lens"),
        (["__ns:=/psd", "image:=/rear/image"], {"image_topic": "image"}, "/rear/image", "/rear/camera_info"),
    ],
)
def test_derived_topics_follow_a_remap(probe, remaps, parameters, images, infos):
    arguments = ["--ros-args", *(word for remap in remaps for word in ("-r", remap))]
    node = rclpy.create_node("remapped", context=probe.context, cli_args=arguments)
    assert resolve_topics(node, PerceptionSettings(**parameters)) == (images, infos)
    node.destroy_node()


def test_remapped_images_get_their_own_cameras_info(probe, start_node, backend):
    for topic, focal_length in (("/camera/camera_info", 90), ("/rear/camera_info", 130)):
        info = now().camera_info(Camera.centred(160, 120, focal_length))
        probe.node.create_publisher(CameraInfo, topic, LATCHED).publish(info)
    probe.listen("/depth/camera_info", CameraInfo)
    start_node(backend, "/camera/image_raw:=/rear/image")
    assert probe.one_frame(["/depth/camera_info"], partial(probe.camera("/rear/image"), IMAGE))[0].k[0] == 130


def test_launch_arguments_override_the_parameter_file_and_defaults_do_not(probe, tiny_model, tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text("/**:\n  ros__parameters: {image_topic: /elsewhere, depth_encoding: 16UC1, max_width: 40}\n")
    arguments = {"source": write_image(tmp_path / "a.png", IMAGE), "hfov_deg": 60, "model": tiny_model}
    arguments |= {"params_file": file, "max_width": 80, "namespace": "robot/front"}
    probe.listen("/robot/front/depth/image", Image)
    with running("ros2", "launch", "psd_perception", "camera.launch.py", *(f"{k}:={v}" for k, v in arguments.items())):
        (depth,) = probe.one_frame(["/robot/front/depth/image"])
    assert (depth.encoding, depth.width) == ("16UC1", 80)


def test_a_lifecycle_manager_can_start_and_stop_it(probe, tiny_model):
    def change(label):
        request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{label.upper()}")))
        return probe.call(ChangeState, "/perception/change_state", request).success

    send = camera_of(probe)
    probe.listen("/labels/image", Image)
    with running(*node_command(model=tiny_model, autostart="false")) as node:
        assert [change(label) for label in ("activate", "configure")] == [False, True]
        assert probe.diagnostic("inactive", send)[1]["received"] == "0"
        for _ in range(2):
            assert change("activate")
            probe.one_frame(["/labels/image"], send)
            assert change("deactivate")
            assert len({probe.diagnostic("inactive", send)[1]["received"] for _ in range(2)}) == 1
        assert change("cleanup")
    assert node.returncode == 0


def test_further_cameras_share_the_process_but_not_the_first_ones_lens(probe, tiny_model):
    rear = probe.node.create_publisher(Image, "/rear/image", 1)
    rear_infos, send_front = probe.node.create_publisher(CameraInfo, "/rear/camera_info", 1), camera_of(probe)

    def send():
        send_front()
        rear_infos.publish(now().camera_info(CAMERA))
        rear.publish(now().image(IMAGE, "rgb8"))

    topics = ["/psd/depth/camera_info", "/psd/rear/depth/camera_info"]
    for topic in topics:
        probe.listen(topic, CameraInfo)
    arguments = f"model:={tiny_model}", "hfov_deg:=90", "max_width:=80", "more_cameras:=rear=/rear/image"
    with running("ros2", "launch", "psd_perception", "camera.launch.py", *arguments):
        focal_lengths = [probe.one_frame([topic], send)[0].k[0] for topic in topics]
        state = probe.call(GetState, "/psd/rear/perception/get_state", GetState.Request()).current_state
    assert (focal_lengths, state.label) == (pytest.approx([40, 65]), "active")

"""From launch arguments and a parameter file to what the nodes are given."""

import os
import subprocess
from pathlib import Path

import pytest
from ament_index_python import get_package_prefix
from launch_support import launch_command, launch_to_the_end
from rosbags.rosbag2 import Reader, Writer

from psd_perception.cli.main import main
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.ros import launch_helper
from psd_perception.ros.settings import PerceptionSettings, SourceSettings
from ros_support import Probe, running
from support import texture, write_calibration, write_image, write_tum


def plan(**arguments):
    return launch_helper.camera({"namespace": "/psd"} | {name: str(value) for name, value in arguments.items()})


@pytest.fixture
def picture(tmp_path):
    return write_image(tmp_path / "a.png", texture(48, 64))


def parameter_file(folder, values):
    (folder / "mine.yaml").write_text(f"/**/perception:\n  ros__parameters: {{{values}}}\n")
    return folder / "mine.yaml"


def test_every_parameter_is_a_described_argument():
    listed = subprocess.run([*launch_command("camera"), "--show-args"], capture_output=True, text=True).stdout
    for name, field in (PerceptionSettings.model_fields | SourceSettings.model_fields).items():
        assert name in listed
        assert field.description in listed


def test_without_the_virtual_environment_the_launch_says_so(tmp_path, monkeypatch):
    (tmp_path / "pydantic.py").write_text("raise ModuleNotFoundError(\"No module named 'pydantic'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    code, output = launch_to_the_end("camera")
    assert code == 1
    assert "No module named 'pydantic'). Activate the virtual environment" in output
    assert "Traceback" not in output


def test_a_malformed_parameter_file_stops_the_launch_before_any_node(tmp_path):
    code, output = launch_to_the_end("camera", params_file=parameter_file(tmp_path, "max_width: [80"))
    assert code == 1
    assert "mine.yaml" in output
    assert "Traceback" not in output
    assert "process started" not in output


def test_only_what_was_given_overrides_the_file_and_both_are_checked_together(tmp_path):
    file = parameter_file(tmp_path, "obstacle_max_height: 2, max_width: 40")
    assert plan(params_file=file, obstacle_min_height="1.6", frame_id="0")["perception"] == {
        "obstacle_min_height": 1.6,
        "frame_id": "0",
    }
    with pytest.raises(PsdError, match="must be below obstacle_max_height"):
        plan(params_file=file, obstacle_min_height="2.5")
    with pytest.raises(PsdError, match=r"mine\.yaml: unknown setting 'max_widht'"):
        plan(params_file=parameter_file(tmp_path, "max_widht: 40"))


def test_the_source_gets_the_parameter_files_calibration(tmp_path, picture):
    calibration = write_calibration(tmp_path / "camera.yaml", Camera.centred(1280, 720, 900))
    source = plan(source=picture, params_file=parameter_file(tmp_path, f"calibration: {calibration}"))["source"]
    assert SourceSettings(**source).image_size() == (1280, 720)
    assert SourceSettings(**source, image_width=640, image_height=360).image_size() == (640, 360)
    with pytest.raises(PsdError, match="give both image_width and image_height"):
        plan(source=picture, image_width=640)


def test_only_a_recording_may_repeat_its_picture(picture):
    assert plan(source=picture)["perception"]["frozen_timeout"] == 0
    assert plan(source=picture, frozen_timeout=2)["perception"]["frozen_timeout"] == 2
    assert "frozen_timeout" not in plan()["perception"]


def test_a_bags_rectified_images_are_not_undistorted_again(tmp_path):
    assert main(["convert", str(write_tum(tmp_path / "walk", frames=1)), "--out", str(tmp_path / "raw")]) == 0
    with Reader(tmp_path / "raw") as reader, Writer(tmp_path / "rectified", version=8) as writer:
        for connection, stamp, content in reader.messages():
            if connection.msgtype.endswith("Image") and "depth" not in connection.topic:
                details = {"msgdef": connection.msgdef.data, "rihs01": connection.digest}
                writer.write(writer.add_connection("/camera/image_rect", connection.msgtype, **details), stamp, content)
    assert plan(source=tmp_path / "rectified")["perception"]["image_kind"] == "rectified"
    assert "image_kind" not in plan(source=tmp_path / "raw")["perception"]


def test_camera_info_follows_a_remapped_image_topic(picture):
    # Left empty, each node derives the topic after remapping.
    assert plan(source=picture)["perception"]["camera_info_topic"] == ""
    source = Path(get_package_prefix("psd_perception"), "lib/psd_perception/source_node")
    options = ["-p", f"source:={picture}", "-r", "/camera/image_raw:=/rear/image"]
    with Probe() as probe, running(source, "--ros-args", *options):
        probe.wait_for(lambda: probe.node.count_publishers("/rear/camera_info"))
        assert not probe.node.count_publishers("/camera/camera_info")

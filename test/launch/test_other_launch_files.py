"""The replay runs whole. RTAB-Map, ORB-SLAM3 and Nav2 are not started: only what they are given is checked."""

import re
import runpy
import subprocess

import cv2
import pytest
import yaml
from launch import LaunchContext
from launch.utilities import perform_substitutions
from launch_ros.actions import Node

from psd_perception.cli.main import main
from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.geometry.camera import Camera
from psd_perception.outputs.topics import TOPICS
from psd_perception.ros.consumers import orb_slam3_settings, with_costmap_layer
from psd_perception.ros.settings import PerceptionSettings
from ros_support import PATIENCE_SECONDS
from support import ROOT, texture, write_calibration, write_tum

LENS = Camera(1280, 720, 900, 900, 630, 370, "plumb_bob", (-0.28, 0.08, 0.001, -0.002, 0))


def nav2_parameters():
    layers = {"plugins": ["lidar", "spread"], "spread": {"plugin": "nav2_costmap_2d::InflationLayer"}}
    return {"local_costmap": {"local_costmap": {"ros__parameters": layers}}}


def start(name, **arguments):
    context = LaunchContext()
    context.launch_configurations.update(namespace="front", **arguments)
    return context, runpy.run_path(str(ROOT / "launch" / f"{name}.launch.py"))["start"](context)


@pytest.fixture
def consumers_installed(tmp_path, monkeypatch):
    programs = {"rtabmap_odom": "rgbd_odometry", "rtabmap_slam": "rtabmap", "orbslam3": "rgbd", "nav2_bringup": "none"}
    for package, executable in programs.items():
        for file in (f"share/ament_index/resource_index/packages/{package}", f"lib/{package}/{executable}"):
            write_atomically(tmp_path / "ros" / file, b"")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"), prepend=":")


@pytest.mark.usefixtures("consumers_installed")
@pytest.mark.parametrize(
    ("package", "cause"), [("no_such_slam", "is not installed"), ("orbslam3", "has no executable")]
)
def test_a_missing_program_is_named_before_any_node_starts(tmp_path, package, cause):
    calibration = str(write_calibration(tmp_path / "camera.yaml", LENS))
    with pytest.raises(PsdError, match=f"{package} {cause}"):
        start("orb_slam3", calibration=calibration, vocabulary="v.txt", slam_package=package, slam_executable="mono")


def test_a_replay_counts_the_frames_delivered(tiny_model, tmp_path):
    assert (
        main(["convert", str(write_tum(tmp_path / "walk")), "--out", str(tmp_path / "bag"), "--floor-plane=0,0,-1,0"])
        == 0
    )
    arguments = [f"bag:={tmp_path}/bag", f"model:={tiny_model}", "speed:=0.3", "base_frame:=floor"]
    command = ["ros2", "launch", "psd_perception", "replay.launch.py", *arguments]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE_SECONDS
    )
    assert re.search(r"delivered [3-6] of 6 frames", done.stdout), done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.usefixtures("consumers_installed")
def test_slam_systems_are_connected_to_topics_that_exist(tmp_path):
    calibration = str(write_calibration(tmp_path / "camera.yaml", LENS))
    orb = {"calibration": calibration, "vocabulary": "v.txt", "slam_package": "orbslam3", "slam_executable": "rgbd"}
    published = {f"/front/{topic.name}" for topic in TOPICS if topic.name.startswith("rgbd/")}
    for name, arguments, count in (("rtabmap", {"robot_frame": "base_link"}, 6), ("orb_slam3", orb, 2)):
        context, actions = start(name, **arguments)
        remappings = [pair for node in actions if isinstance(node, Node) for pair in node._Node__remappings]
        assert len(remappings) == count
        assert {perform_substitutions(context, list(ours)) for _, ours in remappings} <= published


def test_orb_slam3_is_given_the_camera_of_the_rgbd_topics(standard, tmp_path):
    calibration = write_calibration(tmp_path / "camera.yaml", LENS)
    (tmp_path / "orb.yaml").write_text(orb_slam3_settings(PerceptionSettings(calibration=str(calibration))))
    stored = cv2.FileStorage(str(tmp_path / "orb.yaml"), cv2.FILE_STORAGE_READ)  # as ORB-SLAM3 reads it
    camera = standard.run(Frame(texture(720, 1280), LENS)).rgbd_camera
    for name in ("fx", "fy", "cx", "cy"):
        assert stored.getNode(f"Camera1.{name}").isReal()
        assert stored.getNode(f"Camera1.{name}").real() == pytest.approx(getattr(camera, name))
    assert (stored.getNode("Camera.height").real(), stored.getNode("RGBD.DepthMapFactor").real()) == (camera.height, 1)
    with pytest.raises(PsdError, match="needs calibration"):
        orb_slam3_settings(PerceptionSettings())


@pytest.mark.parametrize("blind_range", [0.2, 1.6])
def test_the_costmap_layer_avoids_nav2s_traps(standard, blind_range):
    merged = with_costmap_layer(nav2_parameters(), {"obstacles": "/a/obstacles", "scan": "/a/scan"}, blind_range)
    costmap = merged["local_costmap"]["local_costmap"]["ros__parameters"]
    assert costmap["plugins"] == ["lidar", "psd_layer", "spread"]
    marking, clearing = (costmap["psd_layer"][name] for name in costmap["psd_layer"]["observation_sources"].split())
    roles = [
        (source["topic"], source["data_type"], source["marking"], source["clearing"]) for source in (marking, clearing)
    ]
    assert roles == [("/a/obstacles", "PointCloud2", True, False), ("/a/scan", "LaserScan", False, True)]
    assert min(marking["max_obstacle_height"], clearing["max_obstacle_height"]) > 2
    assert clearing["inf_is_valid"]
    assert clearing["raytrace_min_range"] == max(blind_range, standard.spec.nearest_range)
    assert marking["obstacle_max_range"] < clearing["raytrace_max_range"] < PerceptionSettings().obstacle_max_range


@pytest.mark.usefixtures("consumers_installed")
def test_nav2_is_given_a_copy_of_the_users_parameters(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(nav2_parameters()))
    start("nav2", nav2_params=str(tmp_path / "mine.yaml"), blind_range="1")
    assert "topic: /front/scan" in next(tmp_path.glob("psd_*.yaml")).read_text()
    assert "psd" not in (tmp_path / "mine.yaml").read_text()

"""What RTAB-Map, ORB-SLAM3 and Nav2 are given. Each is played by a program that writes down its arguments."""

import json
import math
import signal
from pathlib import Path

import cv2
import pytest
import yaml
from launch_support import launch_command, launch_to_the_end

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.geometry.camera import Camera
from psd_perception.outputs.topics import TOPICS
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.ros import launch_helper
from psd_perception.runtime.checkpoint import save_checkpoint
from ros_support import Probe, running
from support import TINY_NETWORK, texture, write_calibration

LENS = Camera(1280, 720, 900, 900, 630, 370, "plumb_bob", (-0.28, 0.08, 0.001, -0.002, 0))
RGBD_TOPICS = {f"/front/{topic.name}" for topic in TOPICS if topic.name.startswith("rgbd/")}
PROGRAMS = {"rtabmap_odom": "rgbd_odometry", "rtabmap_slam": "rtabmap", "orbslam3": "rgbd", "nav2_bringup": "nav2"}
RECORDER = b"""#!/bin/sh
printf '%s\\n' "$@" >"$0.partial" && mv "$0.partial" "$0.arguments"
"""
NAV2_BRINGUP = b"""
import json
from launch import LaunchDescription
from launch.actions import OpaqueFunction
from launch_ros.actions import Node

def start(context):
    return [Node(package="nav2_bringup", executable="nav2", arguments=[json.dumps(context.launch_configurations)])]

def generate_launch_description():
    return LaunchDescription([OpaqueFunction(function=start)])
"""


@pytest.fixture
def launch(tmp_path, monkeypatch, tiny_model):
    """Runs a launch file until these packages' programs have started, and returns the arguments of each."""
    for package, executable in PROGRAMS.items():
        write_atomically(tmp_path / f"ros/share/ament_index/resource_index/packages/{package}", b"")
        write_atomically(tmp_path / f"ros/lib/{package}/{executable}", RECORDER)
        (tmp_path / f"ros/lib/{package}/{executable}").chmod(0o755)
    write_atomically(tmp_path / "ros/share/nav2_bringup/launch/navigation_launch.py", NAV2_BRINGUP)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"), prepend=":")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def launch(name, *packages, **arguments):
        files = [tmp_path / f"ros/lib/{package}/{PROGRAMS[package]}.arguments" for package in packages]
        command = launch_command(name, namespace="front", model=tiny_model, **arguments)
        # ROS's launch can hang on a Ctrl-C that comes while it is still starting processes.
        with Probe() as probe, running(*command, stop=signal.SIGKILL):
            probe.wait_for(lambda: all(file.exists() for file in files))
        return [file.read_text().splitlines() for file in files]

    return launch


def after(flag, words):
    return [words[index + 1] for index, word in enumerate(words) if word == flag]


def topics_of(words):
    return dict(rule.split(":=") for rule in after("-r", words) if not rule.startswith("__"))


def parameters_of(words):
    nodes = [node for file in after("--params-file", words) for node in yaml.safe_load(Path(file).read_text()).values()]
    return {name: value for node in nodes for name, value in node["ros__parameters"].items()}


def test_rtabmap_corrects_the_wheels_odometry_and_does_not_replace_it(launch):
    both = launch("rtabmap", "rtabmap_odom", "rtabmap_slam", use_sim_time="1")
    for words in both:
        assert topics_of(words).keys() == {"rgb/image", "depth/image", "rgb/camera_info"}
        assert set(topics_of(words).values()) == RGBD_TOPICS
        assert (parameters_of(words)["frame_id"], parameters_of(words)["use_sim_time"]) == ("base_link", True)
    odometry, slam = map(parameters_of, both)
    # It publishes odom_frame_id -> guess_frame_id, and drops the guess if the two are the same.
    assert (odometry["odom_frame_id"], odometry["guess_frame_id"]) == ("visual_odom", "odom")
    assert "odom_frame_id" not in slam  # with one, it would read TF in place of the odometry and its covariance


def test_rtabmap_waits_for_no_wheels_on_a_camera_that_has_none(launch):
    (words,) = launch("rtabmap", "rtabmap_odom", robot_frame="lens", wheel_odom_frame="none")
    assert parameters_of(words)["frame_id"] == "lens"
    assert not {"odom_frame_id", "guess_frame_id"} & parameters_of(words).keys()


def test_orb_slam3_is_given_the_camera_of_the_rgbd_topics(launch, tiny_model, tmp_path):
    values = {"calibration": str(write_calibration(tmp_path / "camera.yaml", LENS)), "max_width": 640}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"/**/perception": {"ros__parameters": values}}))
    (words,) = launch("orb_slam3", "orbslam3", vocabulary="v.txt", params_file=tmp_path / "mine.yaml")
    assert words[0] == "v.txt"
    assert topics_of(words).keys() == {"camera/rgb", "camera/depth"}
    assert set(topics_of(words).values()) < RGBD_TOPICS
    stored = cv2.FileStorage(words[1], cv2.FILE_STORAGE_READ)  # as ORB-SLAM3 reads it
    camera = Pipeline.open(tiny_model, "cpu", max_width=640).run(Frame(texture(720, 1280), LENS)).rgbd_camera
    for name in ("fx", "fy", "cx", "cy"):
        assert stored.getNode(f"Camera1.{name}").isReal()
        assert stored.getNode(f"Camera1.{name}").real() == pytest.approx(getattr(camera, name))
    assert (stored.getNode("Camera.height").real(), stored.getNode("RGBD.DepthMapFactor").real()) == (camera.height, 1)


@pytest.mark.parametrize(("name", "package"), [("rtabmap", "rtabmap_slam"), ("orb_slam3", "orbslam3")])
def test_slam_gets_depth_that_is_not_stabilised(launch, tmp_path, name, package):
    launch(name, package, vocabulary="v.txt", calibration=write_calibration(tmp_path / "camera.yaml", LENS))
    written = [word for file in tmp_path.glob("launch_params_*") for word in ("--params-file", str(file))]
    assert parameters_of(written)["stabilise"] is False


def test_an_argument_or_a_parameter_file_turns_stabilising_on_for_slam(tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"/**/perception": {"ros__parameters": {"stabilise": True}}}))
    for chosen in ({"stabilise": "true"}, {"params_file": str(tmp_path / "mine.yaml")}):
        assert launch_helper.CameraLaunch.plan({"namespace": "/", "feeds_slam": "true"} | chosen).perception.stabilise


def test_orb_slam3_needs_a_calibration():
    with pytest.raises(PsdError, match="needs calibration"):
        launch_helper.orb_slam3({"namespace": "/"})


@pytest.mark.usefixtures("launch")
@pytest.mark.parametrize(("package", "cause"), [("no_slam", "is not installed"), ("orbslam3", "has no executable")])
def test_a_missing_program_is_named_before_any_node_starts(tmp_path, package, cause):
    arguments = {"calibration": write_calibration(tmp_path / "camera.yaml", LENS), "vocabulary": "v.txt"}
    code, output = launch_to_the_end("orb_slam3", **arguments, slam_package=package, slam_executable="mono")
    assert code == 1
    assert f"{package} {cause}" in output
    assert "process started" not in output


@pytest.fixture
def nav2_params(tmp_path):
    layers = {"plugins": ["lidar", "spread"], "spread": {"plugin": "nav2_costmap_2d::InflationLayer"}}
    (tmp_path / "nav2.yaml").write_text(
        yaml.safe_dump({"local_costmap": {"local_costmap": {"ros__parameters": layers}}})
    )
    return tmp_path / "nav2.yaml"


def local_costmap(text):
    return yaml.safe_load(text)["local_costmap"]["local_costmap"]["ros__parameters"]


def layer_for(nav2_params, **arguments):
    """The layer, and its marking and clearing sources."""
    arguments = {"namespace": "/a", "nav2_params": nav2_params, "blind_range": 1} | arguments
    layer = local_costmap(launch_helper.nav2({name: str(value) for name, value in arguments.items()}))["psd_layer"]
    return layer, *(layer[name] for name in layer["observation_sources"].split())


def test_nav2_is_given_a_copy_of_the_users_parameters(launch, nav2_params):
    (words,) = launch("nav2", "nav2_bringup", nav2_params=nav2_params, blind_range=1)
    given = json.loads(words[0])
    assert given.keys() == {"params_file", "use_sim_time"}
    costmap = local_costmap(Path(given["params_file"]).read_text())
    assert costmap["plugins"] == ["lidar", "psd_layer", "spread"]
    assert costmap["psd_layer"]["psd_clearing"]["topic"] == "/front/scan"
    assert "psd" not in nav2_params.read_text()


@pytest.mark.parametrize(("given", "tracked"), [({}, True), ({"track_unknown_space": False}, False)])
def test_the_global_costmap_tells_unknown_from_free_unless_it_is_told_not_to(nav2_params, given, tracked):
    costmap = {"global_costmap": {"global_costmap": {"ros__parameters": given}}}
    nav2_params.write_text(nav2_params.read_text() + yaml.safe_dump(costmap))
    made = yaml.safe_load(launch_helper.nav2({"namespace": "/a", "nav2_params": str(nav2_params), "blind_range": "1"}))
    assert made["global_costmap"]["global_costmap"]["ros__parameters"] == {"track_unknown_space": tracked}


def test_obstacles_mark_and_the_scan_clears(nav2_params):
    _, marking, clearing = layer_for(nav2_params)
    roles = [(each["topic"], each["data_type"], each["marking"], each["clearing"]) for each in (marking, clearing)]
    assert roles == [("/a/obstacles", "PointCloud2", True, False), ("/a/scan", "LaserScan", False, True)]
    assert clearing["inf_is_valid"]


def test_none_of_nav2s_height_filters_drops_a_point(nav2_params):
    # Each is on z in the costmap's frame, and starts at 0 by default. The robot may be floors away from that.
    for height_filter in layer_for(nav2_params):
        assert height_filter["min_obstacle_height"] < -50 < 50 < height_filter["max_obstacle_height"]


@pytest.mark.parametrize(("nearest", "blind", "spared"), [(0.25, 0.1, 0.25), (0.25, 0.4, 0.4), (0.9, 0.4, 0.9)])
def test_nothing_is_cleared_nearer_than_the_model_or_the_camera_sees(nav2_params, tmp_path, nearest, blind, spared):
    save_checkpoint(tmp_path / "model.safetensors", {}, {"network": TINY_NETWORK | {"nearest_range": nearest}}, {})
    _, _, clearing = layer_for(nav2_params, model=tmp_path / "model.safetensors", blind_range=blind)
    assert clearing["raytrace_min_range"] == spared


@pytest.mark.parametrize("reach", [2, 3.5, 6])
def test_whatever_is_marked_can_be_cleared(nav2_params, reach):
    _, marking, clearing = layer_for(nav2_params, obstacle_max_range=reach)
    assert 0.8 * reach < marking["obstacle_max_range"] < clearing["raytrace_max_range"] < reach


@pytest.mark.parametrize("blind_range", ["0,9", -1, 3.5, math.inf, math.nan])
def test_a_blind_range_that_cannot_work_is_refused(nav2_params, blind_range):
    with pytest.raises(PsdError, match="blind_range"):
        layer_for(nav2_params, blind_range=blind_range)


@pytest.mark.parametrize(
    "text", ["", "a: [1", "- a", "local_costmap: {local_costmap: {ros__parameters: {plugins: 1}}}"]
)
def test_a_malformed_nav2_file_is_named(nav2_params, text):
    nav2_params.write_text(text)
    with pytest.raises(PsdError, match=r"nav2\.yaml"):
        layer_for(nav2_params)

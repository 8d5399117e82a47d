"""Nav2, with the camera as a layer of its local costmap. Also takes the arguments of camera.launch.py."""

from pathlib import Path

import yaml
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from psd_perception.ros.consumers import with_costmap_layer
from psd_perception.ros.launching import describe, generated_file, include_camera, output_topic, require
from psd_perception.settings import read_yaml


def start(context: LaunchContext) -> list[Action]:
    require("nav2_bringup")
    arguments = context.launch_configurations
    topics = {name: output_topic(context, name) for name in ("obstacles", "scan")}
    merged = with_costmap_layer(
        read_yaml(Path(arguments["nav2_params"]).expanduser()), topics, float(arguments["blind_range"])
    )
    bringup = PathJoinSubstitution([FindPackageShare("nav2_bringup"), "launch", "navigation_launch.py"])
    theirs = {
        "params_file": generated_file(yaml.safe_dump(merged)),
        "use_sim_time": arguments.get("use_sim_time", "false"),
    }
    nav2 = IncludeLaunchDescription(PythonLaunchDescriptionSource(bringup), launch_arguments=theirs.items())
    # Nav2's file has its own `namespace` and `params_file`, and must not see ours.
    return [include_camera(), GroupAction([nav2], forwarding=False)]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        DeclareLaunchArgument("nav2_params", description="Your Nav2 parameter file. It is read, and not changed."),
        DeclareLaunchArgument(
            "blind_range", description="blind_range_m in the diagnostics. Nothing nearer is cleared."
        ),
    )

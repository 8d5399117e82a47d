"""Nav2, with the camera as a layer of its local costmap. Also takes the arguments of camera.launch.py."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from psd_perception.ros.launching import ask, describe, generated_file, include_camera, is_on, require


def start(context: LaunchContext) -> list[Action]:
    require("nav2_bringup")
    bringup = PathJoinSubstitution([FindPackageShare("nav2_bringup"), "launch", "navigation_launch.py"])
    theirs = {
        "params_file": generated_file(ask("nav2", context)),
        "use_sim_time": str(is_on(context, "use_sim_time")).lower(),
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

"""ORB-SLAM3 on the virtual RGB-D camera. Also takes the arguments of camera.launch.py, and needs `calibration`.

ORB-SLAM3 has no official ROS 2 node. The defaults suit zang09/ORB_SLAM3_ROS2.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument

from psd_perception.ros.launching import ask, describe, generated_file, include_camera, other_node, output_topic

INPUTS = {"camera/rgb": "rgbd/image", "camera/depth": "rgbd/depth"}


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    slam = other_node(
        arguments["slam_package"],
        arguments["slam_executable"],
        arguments=[arguments["vocabulary"], generated_file(ask("orb_slam3", context))],
        remappings=[(theirs, output_topic(context, ours)) for theirs, ours in INPUTS.items()],
    )
    return [include_camera(), slam]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        DeclareLaunchArgument("vocabulary", description="The path of ORBvoc.txt."),
        DeclareLaunchArgument("slam_package", default_value="orbslam3", description="The ROS 2 wrapper."),
        DeclareLaunchArgument(
            "slam_executable", default_value="rgbd", description="Takes the vocabulary and settings."
        ),
    )

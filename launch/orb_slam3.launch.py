"""ORB-SLAM3 on the virtual RGB-D camera. Also takes the arguments of camera.launch.py, and needs `calibration`.

ORB-SLAM3 has no official ROS 2 node. The defaults suit zang09/ORB_SLAM3_ROS2.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument

from psd_perception.ros.consumers import orb_slam3_settings
from psd_perception.ros.launching import describe, generated_file, given, include_camera, other_node, output_topic
from psd_perception.ros.settings import PerceptionSettings

INPUTS = {"camera/rgb": "rgbd/image", "camera/depth": "rgbd/depth"}
SHAPE_THE_CAMERA = {"image_kind", "max_width", "model"}


def start(context: LaunchContext) -> list[Action]:
    arguments, settings = context.launch_configurations, PerceptionSettings(**given(context, PerceptionSettings))
    slam = other_node(
        arguments["slam_package"],
        arguments["slam_executable"],
        arguments=[arguments["vocabulary"], generated_file(orb_slam3_settings(settings))],
        remappings=[(theirs, output_topic(context, ours)) for theirs, ours in INPUTS.items()],
    )
    # Stated as arguments, so that no parameter file can give the node another camera than ORB-SLAM3 has.
    return [include_camera(**{name: str(getattr(settings, name)) for name in SHAPE_THE_CAMERA}), slam]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        DeclareLaunchArgument("vocabulary", description="The path of ORBvoc.txt."),
        DeclareLaunchArgument("slam_package", default_value="orbslam3", description="The ROS 2 wrapper."),
        DeclareLaunchArgument(
            "slam_executable", default_value="rgbd", description="Takes the vocabulary and settings."
        ),
    )

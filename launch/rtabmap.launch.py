"""RTAB-Map on the virtual RGB-D camera. Also takes the arguments of camera.launch.py."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument

from psd_perception.ros.launching import describe, include_camera, other_node, output_topic, shared_file

INPUTS = {"rgb/image": "rgbd/image", "depth/image": "rgbd/depth", "rgb/camera_info": "rgbd/camera_info"}


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    own = {"frame_id": arguments["robot_frame"], "use_sim_time": arguments.get("use_sim_time", "").lower() == "true"}
    return [
        include_camera(),
        *(
            other_node(
                package,
                executable,
                namespace="rtabmap",
                parameters=[shared_file("config/rtabmap.yaml"), own],
                remappings=[(theirs, output_topic(context, ours)) for theirs, ours in INPUTS.items()],
            )
            for package, executable in (("rtabmap_odom", "rgbd_odometry"), ("rtabmap_slam", "rtabmap"))
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    description = "The frame that RTAB-Map tracks. For a camera with no TF, give its optical frame."
    return describe(start, DeclareLaunchArgument("robot_frame", default_value="base_link", description=description))

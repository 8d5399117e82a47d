"""RTAB-Map on the virtual RGB-D camera. Also takes the arguments of camera.launch.py."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument

from psd_perception.ros.launching import describe, include_camera, is_on, other_node, output_topic, shared_file

INPUTS = {"rgb/image": "rgbd/image", "depth/image": "rgbd/depth", "rgb/camera_info": "rgbd/camera_info"}
NO_WHEELS = "none"


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    shared = {"frame_id": arguments["robot_frame"], "use_sim_time": is_on(context, "use_sim_time")}

    def node(package: str, executable: str, own: dict[str, str]) -> Action:
        return other_node(
            package,
            executable,
            namespace="rtabmap",
            parameters=[shared_file("config/rtabmap.yaml"), shared | own],
            remappings=[(theirs, output_topic(context, ours)) for theirs, ours in INPUTS.items()],
        )

    # A frame has one parent, and the robot's is the wheels' frame. Given that as its guess, rgbd_odometry publishes
    # only a correction above it: map -> visual_odom -> odom -> base_link.
    wheels = arguments["wheel_odom_frame"]
    frames = {} if wheels == NO_WHEELS else {"odom_frame_id": "visual_odom", "guess_frame_id": wheels}
    camera = include_camera(feeds_slam="true")
    return [camera, node("rtabmap_odom", "rgbd_odometry", frames), node("rtabmap_slam", "rtabmap", {})]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        DeclareLaunchArgument(
            "robot_frame",
            default_value="base_link",
            description="The frame that RTAB-Map tracks. For a camera with no TF, give its optical frame.",
        ),
        DeclareLaunchArgument(
            "wheel_odom_frame",
            default_value="odom",
            description=f"The fixed frame of the robot's own odometry, or {NO_WHEELS} if it publishes no such TF.",
        ),
    )

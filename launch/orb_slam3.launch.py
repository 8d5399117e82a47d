"""ORB-SLAM3 on the virtual RGB-D camera. Also takes the arguments of camera.launch.py, or with `bag` replay's.

It runs in this package's own node, or in a ROS 2 wrapper of the user's such as zang09/ORB_SLAM3_ROS2.
"""

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from psd_perception.errors import PsdError
from psd_perception.ros.launching import (
    PACKAGE,
    ask,
    describe,
    generated_file,
    include_camera,
    is_on,
    other_node,
    output_topic,
    shared_file,
    typed,
)

USUAL_WRAPPER = "orbslam3"
WRAPPER_INPUTS = {"camera/rgb": "rgbd/image", "camera/depth": "rgbd/depth"}


def own_node(context: LaunchContext) -> Action:
    arguments = context.launch_configurations
    values = {name: arguments[name] for name in ("vocabulary", "map_frame", "wheel_odom_frame") if arguments.get(name)}
    return Node(
        package=PACKAGE,
        executable="slam_node",
        namespace=arguments["namespace"],
        parameters=[typed(values | {"use_sim_time": is_on(context, "use_sim_time") or bool(arguments["bag"])})],
        output="screen",
        on_exit=Shutdown(),
    )


def wrapper(context: LaunchContext, package: str) -> Action:
    arguments = context.launch_configurations
    if not arguments["vocabulary"]:
        raise PsdError(f"{package} needs vocabulary:=ORBvoc.txt")
    return other_node(
        package,
        arguments["slam_executable"],
        arguments=[arguments["vocabulary"], generated_file(ask("orb_slam3", context))],
        remappings=[(theirs, output_topic(context, ours)) for theirs, ours in WRAPPER_INPUTS.items()],
    )


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    has_wrapper = arguments["vocabulary"] and USUAL_WRAPPER in get_packages_with_prefixes()
    package = arguments["slam_package"] or (USUAL_WRAPPER if has_wrapper else PACKAGE)
    slam = own_node(context) if package == PACKAGE else wrapper(context, package)
    if package == PACKAGE and not arguments.get("map_path_topic"):
        arguments["map_path_topic"] = output_topic(context, "slam/path")
    arguments["feeds_slam"] = "true"
    replay = PythonLaunchDescriptionSource(str(shared_file("launch/replay.launch.py")))
    return [IncludeLaunchDescription(replay) if arguments["bag"] else include_camera(), slam]


def generate_launch_description() -> LaunchDescription:
    described = {
        "vocabulary": "The path of ORBvoc.txt. Left empty: the one that pyorbslam3 has downloaded.",
        "wheel_odom_frame": "The fixed frame of the robot's own odometry. Left empty: any with `odom` in its name.",
        "bag": "A bag to play in place of a camera, as replay.launch.py does.",
        "slam_package": f"A ROS 2 wrapper, or {PACKAGE} for the built-in node. "
        f"Left empty: {USUAL_WRAPPER} if it is installed and a vocabulary is given, or else the built-in node.",
    }
    return describe(
        start,
        *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in described.items()),
        DeclareLaunchArgument(
            "slam_executable", default_value="rgbd", description="The wrapper's. It takes the vocabulary and settings."
        ),
    )

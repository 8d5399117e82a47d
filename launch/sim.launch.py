"""A robot with one camera in a rendered flat, and the perception on its images. See docs/simulation.md.

Also takes the arguments of camera.launch.py, such as model, map and rviz.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown
from launch_ros.actions import Node

from psd_perception.errors import PsdError
from psd_perception.ros.launching import PACKAGE, describe, include_camera, is_on, output_topic, typed
from psd_perception.simulation.dimensions import (
    ABOVE_CAMERA_M,
    BASE_FRAME,
    LOWEST_OBSTACLE_M,
    ODOM_FRAME,
    USUAL_CAMERA_HEIGHT_M,
)

SIMULATED = {
    "flat": "Each number gives another flat (0).",
    "split": "The furniture: test or train (test).",
    "stairs": "Start facing a step or stairs that go down (false).",
    "assets": "The furniture's folder (the one that psd render --get-assets fills).",
    "camera_height": f"In metres ({USUAL_CAMERA_HEIGHT_M}).",
    "camera_pitch": "How far the camera looks down, in radians (0.2).",
    "hfov_deg": "The horizontal field of view (75).",
    "width": "Of the images, which are 4:3 (320).",
    "rate": "Frames in a simulated second (5).",
}


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    given = {name: arguments[name] for name in SIMULATED if arguments[name]}
    try:
        robot_height = float(given.get("camera_height", USUAL_CAMERA_HEIGHT_M)) + ABOVE_CAMERA_M
    except ValueError as error:
        raise PsdError(f"camera_height is a number of metres, not '{given['camera_height']}'") from error
    # The perception learns of the camera as it would on a robot: from CameraInfo and TF.
    perception = dict.fromkeys(SIMULATED, "") | {"base_frame": BASE_FRAME, "use_sim_time": "true"}
    defaults = {"odom_frame": "" if arguments.get("odom_topic") else ODOM_FRAME, "map_frame": ODOM_FRAME}
    defaults |= {"obstacle_min_height": str(LOWEST_OBSTACLE_M), "obstacle_max_height": str(robot_height)}
    perception |= {name: arguments.get(name) or value for name, value in defaults.items()}
    sim = Node(
        package=PACKAGE,
        executable="sim_node",
        namespace=arguments["namespace"],
        parameters=[typed(given)] if given else [],
        output="screen",
        on_exit=Shutdown(),
    )
    nodes = [include_camera(**perception), sim]  # first what may refuse its arguments
    if is_on(context, "wander"):
        remappings = [("psd/scan", output_topic(context, "scan")), ("cmd_vel", "/cmd_vel")]
        nodes.append(Node(package=PACKAGE, executable="wander.py", remappings=remappings, output="screen"))
    return nodes


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in SIMULATED.items()),
        DeclareLaunchArgument("wander", default_value="false", description="Let the example driver steer."),
    )

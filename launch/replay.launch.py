"""Plays a bag through the node on simulated time, and counts the frames delivered.

Also takes the arguments of camera.launch.py.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import Shutdown
from launch_ros.actions import Node

from psd_perception.ros.launching import PACKAGE, ask, declare, describe, include_camera, typed


def start(context: LaunchContext) -> list[Action]:
    plan = ask("replay", context)
    player = Node(
        package=PACKAGE,
        executable="replay_node",
        namespace=context.launch_configurations["namespace"],
        parameters=[typed(plan["player"])],
        output="screen",
        on_exit=Shutdown(),
    )
    return [include_camera(**plan["topics"], use_sim_time="true"), player]  # first what may refuse its arguments


def generate_launch_description() -> LaunchDescription:
    return describe(start, *declare("replay"))

"""Plays a bag through the node on simulated time, and counts the frames delivered.

Also takes the arguments of camera.launch.py.
"""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import Shutdown
from launch_ros.actions import Node

from psd_perception.data.recordings.bag import BagSource
from psd_perception.errors import PsdError
from psd_perception.ros.launching import PACKAGE, declare, describe, given, include_camera, typed
from psd_perception.ros.settings import ReplaySettings


def start(context: LaunchContext) -> list[Action]:
    values = given(context, ReplaySettings)
    if "bag" not in values:
        raise PsdError("give bag:=PATH")
    bag = BagSource(
        Path(values["bag"]).expanduser(), values.get("image_topic", ""), values.get("camera_info_topic", "")
    )
    topics = {"image_topic": "/" + bag.topic.lstrip("/"), "camera_info_topic": "/" + bag.info_topic.lstrip("/")}
    player = Node(
        package=PACKAGE,
        executable="replay_node",
        namespace=context.launch_configurations["namespace"],
        parameters=[typed(values)],
        output="screen",
        on_exit=Shutdown(),
    )
    return [include_camera(**topics, use_sim_time="true"), player]  # first what may refuse its arguments


def generate_launch_description() -> LaunchDescription:
    return describe(start, *declare(ReplaySettings))

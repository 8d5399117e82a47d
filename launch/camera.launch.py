"""Depth, labels, normals and a point cloud from one camera. See docs/topics-and-parameters.md."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from psd_perception.errors import PsdError
from psd_perception.outputs.topics import own_frame
from psd_perception.ros.launching import PACKAGE, declare, describe, given, other_node, shared_file, typed
from psd_perception.ros.settings import PerceptionSettings, SourceSettings


def start(context: LaunchContext) -> list[Action]:
    arguments = context.launch_configurations
    namespace, files = arguments["namespace"], [Path(name).expanduser() for name in [arguments["params_file"]] if name]
    if files and not files[0].is_file():
        raise PsdError(f"params_file {files[0]} does not exist")

    def is_on(argument: str) -> bool:
        return evaluate_condition_expression(context, [LaunchConfiguration(argument)])

    def node(name: str, values: dict[str, Any], files: list[Path]) -> Node:
        if arguments["use_sim_time"]:
            values["use_sim_time"] = is_on("use_sim_time")
        return Node(
            package=PACKAGE,
            executable=f"{name}_node",
            name=name,
            namespace=namespace,
            parameters=[*files, typed(values)] if values else files,
            output="screen",
            on_exit=Shutdown(),
        )

    nodes, perception = [], given(context, PerceptionSettings)
    if arguments["source"]:
        source = SourceSettings(**given(context, SourceSettings))
        nodes.append(node("source", source.model_dump(exclude_defaults=True), []))
        # Whatever camera the parameter file names, the source takes its place.
        perception |= {"image_topic": source.image_topic, "camera_info_topic": source.info_topic, "compressed": False}
    nodes.append(node("perception", perception, files))
    if is_on("rviz"):
        options = ["-d", str(shared_file("config/camera.rviz")), "-f", own_frame(namespace, "upright")]
        nodes.append(other_node("rviz2", "rviz2", namespace=namespace, arguments=options))
    return nodes


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        *declare(SourceSettings, PerceptionSettings),
        DeclareLaunchArgument("params_file", default_value="", description="A parameter file. Arguments override it."),
        DeclareLaunchArgument("use_sim_time", default_value="", description="Take the time from /clock."),
        DeclareLaunchArgument("rviz", default_value="false", description="Open RViz on the outputs."),
    )

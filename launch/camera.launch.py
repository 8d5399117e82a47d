"""Depth, labels, normals and a point cloud from one camera. See docs/topics-and-parameters.md."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown
from launch_ros.actions import Node

from psd_perception.ros.launching import PACKAGE, ask, declare, describe, is_on, other_node, shared_file, typed


def start(context: LaunchContext) -> list[Action]:
    arguments, plan = context.launch_configurations, ask("camera", context)
    namespace, files = arguments["namespace"], [Path(name).expanduser() for name in [arguments["params_file"]] if name]

    def node(name: str, values: dict[str, Any], files: list[Path], **options: Any) -> Node:
        if arguments["use_sim_time"]:
            values["use_sim_time"] = is_on(context, "use_sim_time")
        return Node(
            package=PACKAGE,
            executable=f"{name}_node",
            name=name,
            namespace=namespace,
            parameters=[*files, typed(values)] if values else files,
            output="screen",
            **{"on_exit": Shutdown()} | options,
        )

    nodes = [node("source", plan["source"], [])] if plan["source"] else []
    nodes.append(node("perception", plan["perception"], files))
    fixed_frame = plan["upright_frame"]
    if is_on(context, "map"):
        mapping = ask("map_node", context)
        fixed_frame = mapping["map_frame"]
        # A robot that loses its map must not lose its scan too.
        nodes.append(node("map", mapping, [], on_exit=None, additional_env={"OMP_NUM_THREADS": "1"}))
    if is_on(context, "rviz"):
        options = ["-d", str(shared_file("config/camera.rviz")), "-f", fixed_frame]
        nodes.append(other_node("rviz2", "rviz2", namespace=namespace, arguments=options))
    return nodes


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        *declare("camera"),
        DeclareLaunchArgument("params_file", default_value="", description="A parameter file. Arguments override it."),
        DeclareLaunchArgument("use_sim_time", default_value="", description="Take the time from /clock."),
        DeclareLaunchArgument("map", default_value="false", description="Also make a map. See docs/mapping.md."),
        DeclareLaunchArgument("rviz", default_value="false", description="Open RViz on the outputs."),
    )

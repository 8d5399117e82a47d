"""Depth, labels, normals and a point cloud from one camera. See docs/topics-and-parameters.md."""

from pathlib import Path

from ament_index_python import get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from psd_perception.errors import PsdError
from psd_perception.ros.frames import upright_frame
from psd_perception.ros.settings import PerceptionSettings, SourceSettings
from psd_perception.ros.transport import dds_environment
from psd_perception.settings import Settings

PACKAGE = "psd_perception"


def given(context: LaunchContext, schema: type[Settings]) -> dict[str, object]:
    """The arguments that were given, validated. The others are left to the parameter file."""
    texts = {name: text for name in schema.model_fields if (text := context.launch_configurations[name])}
    values = schema.parse(texts, "launch arguments").model_dump(include=set(texts))
    # Without a stated type, launch would read the device "0" as a number.
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}


def start_nodes(context: LaunchContext) -> list[Action]:
    def is_on(argument: str) -> bool:
        return evaluate_condition_expression(context, [LaunchConfiguration(argument)])

    arguments = context.launch_configurations
    namespace = arguments["namespace"]
    common: list[object] = [Path(arguments["params_file"]).expanduser()] if arguments["params_file"] else []
    if common and not Path(arguments["params_file"]).expanduser().is_file():
        raise PsdError(f"params_file {arguments['params_file']} does not exist")
    if arguments["use_sim_time"]:
        common.append({"use_sim_time": is_on("use_sim_time")})

    def node(name: str, parameters: dict[str, object]) -> Node:
        return Node(
            package=PACKAGE,
            executable=f"{name}_node",
            name=name,
            namespace=namespace,
            parameters=[*common, parameters] if parameters else common,
            additional_env=dds_environment(),
            output="screen",
            on_exit=Shutdown(),
        )

    perception = given(context, PerceptionSettings)
    nodes = []
    if arguments["source"]:
        nodes.append(node("source", given(context, SourceSettings)))
        perception["compressed"] = False  # a source is played uncompressed
    nodes.append(node("perception", perception))
    if is_on("rviz"):
        layout = get_package_share_path(PACKAGE) / "config" / "camera.rviz"
        options = ["--display-config", str(layout), "--fixed-frame", upright_frame(namespace)]
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=namespace,
                arguments=options,
                additional_env=dds_environment(),
            )
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    parameters = SourceSettings.model_fields | PerceptionSettings.model_fields
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=f"{field.description} ({field.default!r})")
                for name, field in parameters.items()
            ),
            DeclareLaunchArgument("namespace", default_value="psd", description="The namespace of the outputs."),
            DeclareLaunchArgument(
                "params_file", default_value="", description="A parameter file. Arguments override it."
            ),
            DeclareLaunchArgument("use_sim_time", default_value="", description="Take the time from /clock."),
            DeclareLaunchArgument("rviz", default_value="false", description="Open RViz on the outputs."),
            OpaqueFunction(function=start_nodes),
        ]
    )

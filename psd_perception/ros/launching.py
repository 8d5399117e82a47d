"""What the launch files share."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, SetEnvironmentVariable
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from psd_perception.errors import PsdError
from psd_perception.ros.transport import dds_environment
from psd_perception.settings import Settings

PACKAGE = "psd_perception"
DEFAULT_NAMESPACE = "psd"


def shared_file(relative: str) -> Path:
    return get_package_share_path(PACKAGE) / relative


def require(package: str, executable: str = "") -> None:
    """Call it before anything starts. A launch that fails half-way leaves its first nodes running."""
    if not (prefix := get_packages_with_prefixes().get(package)):
        raise PsdError(f"the ROS package {package} is not installed, or its workspace is not sourced")
    if executable and not Path(prefix, "lib", package, executable).is_file():
        raise PsdError(f"the ROS package {package} has no executable {executable}")


def other_node(package: str, executable: str, **options: Any) -> Node:
    """A node of a package that the user may not have."""
    require(package, executable)
    return Node(package=package, executable=executable, output="screen", **options)


def include_camera(**arguments: str) -> Action:
    """camera.launch.py. It also sees every argument that the including file was given."""
    source = PythonLaunchDescriptionSource(str(shared_file("launch/camera.launch.py")))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def describe(start: Callable[[LaunchContext], list[Action]], *arguments: Action) -> LaunchDescription:
    """A launch file that declares its arguments, and starts its nodes with the DDS settings for large images."""
    namespace = DeclareLaunchArgument("namespace", default_value=DEFAULT_NAMESPACE, description="Of the outputs.")
    environment = [SetEnvironmentVariable(*item) for item in dds_environment().items()]
    return LaunchDescription([*arguments, namespace, *environment, OpaqueFunction(function=start)])


def declare(*schemas: type[Settings]) -> list[Action]:
    fields = {name: field for schema in schemas for name, field in schema.model_fields.items()}
    return [
        DeclareLaunchArgument(
            name, default_value="", description=f"{field.description} (Left empty: {field.default!r})"
        )
        for name, field in fields.items()
    ]


def given(context: LaunchContext, schema: type[Settings]) -> dict[str, Any]:
    """The arguments that were given, validated. The others are left to the parameter file."""
    texts = {name: text for name in schema.model_fields if (text := context.launch_configurations.get(name))}
    return schema.parse(texts, "launch arguments").model_dump(include=set(texts))


def typed(values: dict[str, Any]) -> dict[str, ParameterValue]:
    # Without a stated type, launch would read the device "0" as a number.
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}


def output_topic(context: LaunchContext, name: str) -> str:
    return "/" + "/".join(filter(None, [context.launch_configurations["namespace"].strip("/"), name]))


def generated_file(text: str) -> str:
    """A settings file for another program. Like launch's own, it is left in the temporary folder."""
    with tempfile.NamedTemporaryFile("w", prefix="psd_", suffix=".yaml", delete=False) as file:
        file.write(text)
    return file.name

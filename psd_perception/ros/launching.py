"""What the launch files share.

An installed `ros2` loads launch files on the system's Python, whatever virtual environment is active. So they and this
module import only the standard library and ROS, and `ask` for whatever needs the package's other libraries.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, SetEnvironmentVariable
from launch.conditions import evaluate_condition_expression
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.utilities import make_namespace_absolute, prefix_namespace

from psd_perception.errors import PsdError
from psd_perception.ros.transport import dds_environment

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


def ask(question: str, context: LaunchContext | None = None) -> Any:
    """The answer of that function in launch_helper.py. It starts through its own first line, as the nodes do."""
    arguments = {}
    if context:
        arguments = {name: text for name, text in context.launch_configurations.items() if isinstance(text, str)}
        arguments["namespace"] = _namespace(context)
    helper = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "launch_helper")
    with tempfile.NamedTemporaryFile("r") as reply_file:
        command = [str(helper), question, reply_file.name]
        done = subprocess.run(command, input=json.dumps(arguments), capture_output=True, text=True, errors="replace")
        if done.returncode:
            get_logger(PACKAGE).debug(done.stderr)
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
            raise PsdError(
                f"the python3 on PATH cannot run {PACKAGE} ({cause}). "
                "Activate the virtual environment that has its requirements, as in docs/installing.md"
            )
        reply = json.load(reply_file)
    if "error" in reply:
        raise PsdError(reply["error"])
    return reply["answer"]


@cache  # launch loads an included file more than once
def _descriptions() -> dict[str, dict[str, str]]:
    return ask("descriptions")


def declare(group: str) -> list[Action]:
    """An argument for each of the nodes' parameters. One that is left empty is left to the parameter file."""
    described = _descriptions()[group].items()
    return [DeclareLaunchArgument(name, default_value="", description=text) for name, text in described]


def is_on(context: LaunchContext, argument: str) -> bool:
    is_given = bool(context.launch_configurations.get(argument))
    return is_given and evaluate_condition_expression(context, [LaunchConfiguration(argument)])


def typed(values: dict[str, Any]) -> dict[str, ParameterValue]:
    # Without a stated type, launch would read the device "0" as a number.
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}


def _namespace(context: LaunchContext) -> str:
    """The nodes' own, under any that an including launch file has pushed."""
    arguments = context.launch_configurations
    return make_namespace_absolute(prefix_namespace(arguments.get("ros_namespace"), arguments["namespace"])) or "/"


def output_topic(context: LaunchContext, name: str) -> str:
    return f"{_namespace(context).rstrip('/')}/{name}"


def generated_file(text: str) -> str:
    """A settings file for another program. Like launch's own, it is left in the temporary folder."""
    with tempfile.NamedTemporaryFile("w", prefix="psd_", suffix=".yaml", delete=False) as file:
        file.write(text)
    return file.name

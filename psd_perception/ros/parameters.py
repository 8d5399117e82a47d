"""Declares a Settings class as a node's typed, described and validated parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from psd_perception.errors import PsdError, naming
from psd_perception.settings import SettingsT

DECLARED_BY_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


@contextmanager
def reading_ros_arguments() -> Iterator[None]:
    """For rclpy.init and a node's construction, which is when ROS reads the command line and parameter files."""
    try:
        yield
    except (RuntimeError, ParameterException, UnicodeDecodeError) as error:
        # rcl adds the places in its own source.
        raise PsdError(re.sub(r", at \S+:\d+", "", str(error)).strip()) from error


def _overrides(node: Node) -> dict[str, Any]:
    # rclpy has no public way to see overrides that were never declared, and those are the typos.
    return {name: p.value for name, p in node._parameter_overrides.items() if not name.startswith(DECLARED_BY_ROS)}


def read_parameter_file(path: Path, namespace: str, name: str) -> dict[str, Any]:
    """What the file gives to that node. ROS itself reads it, since its YAML and its wildcards are its own."""
    context = rclpy.Context()
    with naming(path), reading_ros_arguments():
        path.open().close()
        rclpy.init(args=["--ros-args", "--params-file", str(path)], context=context)
        node = Node(name, namespace=namespace, context=context, enable_rosout=False, start_parameter_services=False)
    try:
        if not node._parameter_overrides:
            raise PsdError(f"{path} has no parameters for {node.get_fully_qualified_name()}; begin it with /**/{name}:")
        return _overrides(node)
    finally:
        node.destroy_node()
        context.shutdown()


class Parameters(Generic[SettingsT]):
    """`current` is replaced as a whole, so a thread that reads it once sees one valid set of values."""

    def __init__(self, node: Node, schema: type[SettingsT], changeable: frozenset[str] = frozenset()) -> None:
        self.current = schema.parse(_overrides(node), "parameters")
        for name, field in schema.model_fields.items():
            descriptor = ParameterDescriptor(description=field.description, read_only=name not in changeable)
            # The override is already applied, with any integer made a float where one is due.
            node.declare_parameter(name, getattr(self.current, name), descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._change)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        values = self.current.model_dump()
        values |= {parameter.name: parameter.value for parameter in parameters if parameter.name in values}
        try:
            self.current = self.current.parse(values, "refused")
        except PsdError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

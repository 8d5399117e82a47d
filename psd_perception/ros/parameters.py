"""Declares a Settings class as a node's typed, described and validated parameters."""

from typing import Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from psd_perception.errors import PsdError
from psd_perception.settings import SettingsT

DECLARED_BY_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters(Generic[SettingsT]):
    """`current` is replaced as a whole, so a thread that reads it once sees one valid set of values."""

    def __init__(self, node: Node, schema: type[SettingsT], changeable: frozenset[str] = frozenset()) -> None:
        # rclpy has no public way to see overrides that were never declared, and those are the typos.
        given = {name: p.value for name, p in node._parameter_overrides.items() if not name.startswith(DECLARED_BY_ROS)}
        self.current = schema.parse(given, "parameters")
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

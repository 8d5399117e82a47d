"""Makes data.messages build rclpy's objects."""

import array
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosidl_runtime_py.utilities import get_message

from psd_perception.data.messages.building import Messages

message_type = cache(get_message)


@cache
def _builder(kind: str) -> Callable[..., Any]:
    made = message_type(kind)
    return partial(_build, made, made.get_fields_and_field_types(), hasattr(made, "_check_fields"))


def _build(made: Any, field_types: dict[str, str], has_check_switch: bool, /, **fields: Any) -> Any:
    if len(fields) < len(field_types):
        message = made()
    else:
        # The constructor builds a default for every field, given or not, which takes most of a small message's time.
        message = made.__new__(made)
        if has_check_switch:
            message._check_fields = False
    for name, value in fields.items():
        if not isinstance(value, np.ndarray):
            setattr(message, name, value)
        elif field_types[name] == "sequence<uint8>" and value.dtype == np.uint8:
            # The setter would copy an image. Behind it, rclpy reads from any buffer.
            setattr(message, f"_{name}", np.ascontiguousarray(value).data)
        elif value.dtype == np.float64:
            setattr(message, name, value.tolist())
        else:
            # rclpy takes an array.array as it is, and checks anything else element by element.
            setattr(message, name, array.array(value.dtype.char, value.tobytes()))
    return message


def _empty(kind: str, count: int) -> list[Any]:
    """Messages none of whose fields is set yet."""
    made = message_type(kind)
    messages = list(map(made.__new__, [made] * count))
    if hasattr(made, "_check_fields"):
        for message in messages:
            message._check_fields = False
    return messages


class _RosMessages(Messages):
    """A mesh has thousands of points and triangles, so these are filled in without their setters."""

    def points(self, values: np.ndarray) -> list[Any]:
        points = _empty("geometry_msgs/msg/Point", len(values))
        for point, x, y, z in zip(points, *values.T.astype(float).tolist(), strict=True):
            point._x, point._y, point._z = x, y, z
        return points

    def triangles(self, faces: np.ndarray) -> list[Any]:
        triangles = _empty("shape_msgs/msg/MeshTriangle", len(faces))
        for triangle, face in zip(triangles, np.array(faces, np.uint32, order="C"), strict=True):
            triangle._vertex_indices = face
        return triangles


def ros_messages(stamp_ns: int, frame_id: str) -> Messages:
    """Their images and clouds share the memory of the arrays that they are made from."""
    return _RosMessages(_builder, stamp_ns, frame_id)

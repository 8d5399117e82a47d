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


def ros_messages(stamp_ns: int, frame_id: str) -> Messages:
    """Their images and clouds share the memory of the arrays that they are made from."""
    return Messages(_builder, stamp_ns, frame_id)

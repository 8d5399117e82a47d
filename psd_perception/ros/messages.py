"""Makes data.messages build rclpy's objects."""

import array
from functools import cache
from typing import Any

import numpy as np
from rosidl_runtime_py.utilities import get_message

from psd_perception.data.messages.building import Messages

message_type = cache(get_message)


def _as_sequence(value: np.ndarray) -> Any:
    if value.dtype == np.float64:
        return value.tolist()
    # rclpy takes an array.array as it is, and checks anything else element by element.
    payload = array.array(value.dtype.char)
    payload.frombytes(value.view(np.uint8).data)
    return payload


def ros_messages(stamp_ns: int, frame_id: str) -> Messages:
    return Messages(message_type, stamp_ns, frame_id, _as_sequence)

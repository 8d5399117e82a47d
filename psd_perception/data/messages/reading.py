"""Reads a serialised message in place. rclpy would copy an image twice to do so."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from psd_perception.errors import PsdError


@cache
def _standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)  # those that are read here are the same in every release


def read_message(kind: str, serialised: bytes) -> Any:
    """With the fields of rclpy's message. Its arrays are read-only views of `serialised`."""
    try:
        return _standard_types().deserialize_cdr(memoryview(serialised), kind)
    except Exception as error:  # which one depends on the library's version
        raise PsdError(f"a {kind} message cannot be read: {error}") from error

"""Writes a ROS 2 bag without ROS."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from psd_perception.data.messages.building import Messages
from psd_perception.errors import PsdError
from psd_perception.files import partial_path

METADATA_VERSION: Final = 8  # version 9 changed how QoS is stored, and Humble cannot read it
VISION_TYPES = {
    "vision_msgs/msg/VisionClass": "uint16 class_id\nstring class_name",
    "vision_msgs/msg/LabelInfo": "std_msgs/Header header\nvision_msgs/VisionClass[] class_map\nfloat32 threshold",
}
_UNSET = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _UNSET, _UNSET, QosLiveliness.AUTOMATIC, _UNSET, False,
)  # fmt: skip


class BagWriter:
    """The bag is written beside its place, and only gets there as a valid bag."""

    def __init__(self, path: Path, keep_unfinished: bool = True) -> None:
        """`keep_unfinished` keeps what was written before Ctrl-C, or an error that is not the bag's own."""
        self._keep_unfinished = keep_unfinished
        if path.exists():
            raise PsdError(f"{path} exists; a bag is never overwritten")
        self._path, self._store = path, get_typestore(Stores.ROS2_HUMBLE)
        for name, definition in VISION_TYPES.items():
            self._store.register(get_types_from_msg(definition, name))
        self._connections: dict[str, Connection] = {}
        self._is_damaged = False

    def __enter__(self) -> "BagWriter":
        with ExitStack() as cleanup:
            self._partial = cleanup.enter_context(partial_path(self._path.parent)) / self._path.name
            self._writer = Writer(self._partial, version=METADATA_VERSION)
            with self._writing():
                self._writer.open()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        with self._cleanup:
            if self._connections and not self._is_damaged and (self._keep_unfinished or not failure):
                with self._writing():
                    self._writer.close()
                    self._partial.rename(self._path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            # The whole bag is one transaction, which SQLite has rolled back.
            self._is_damaged = True
            raise PsdError(f"cannot write the bag {self._path}, so none is left: {error}; is the disk full?") from error

    def messages(self, stamp_ns: int, frame_id: str) -> Messages:
        return Messages(self._store.types.__getitem__, stamp_ns, frame_id)

    def write(self, topic: str, stamp_ns: int, message: Any, latched: bool = False) -> None:
        kind = message.__msgtype__
        with self._writing():
            if topic not in self._connections:
                self._connections[topic] = self._writer.add_connection(
                    topic, kind, typestore=self._store, offered_qos_profiles=[LATCHED] if latched else []
                )
            self._writer.write(self._connections[topic], stamp_ns, self._store.serialize_cdr(message, kind))

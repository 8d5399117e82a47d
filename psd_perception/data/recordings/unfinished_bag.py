"""A ROS 2 bag whose recorder was killed: it has no metadata.yaml and no index, and its last file may be cut short.

The files are read from their start up to the first damage, in place, because a bag can be too large to copy.
"""

import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rosbags.interfaces import Connection
from rosbags.rosbag2.storage_mcap import DECOMPRESSORS
from rosbags.typesys.store import Typestore

from psd_perception.data.recordings.folder import natural_order
from psd_perception.errors import PsdError

MCAP_MAGIC, ZSTD_MAGIC = b"\x89MCAP0\r\n", b"\x28\xb5\x2f\xfd"
# From mcap.dev/spec.
SCHEMA, CHANNEL, MESSAGE, CHUNK = 0x03, 0x04, 0x05, 0x06
RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
MESSAGE_HEADER = struct.Struct("<H4xQ8x")  # channel, log time
CHUNK_HEADER = struct.Struct("<16xQ4x")  # uncompressed size


class _Message(NamedTuple):
    topic: str
    kind: str
    recorded_ns: int
    content: bytes


def is_unfinished(path: Path) -> bool:
    """`path` is a bag's folder, or one of its files."""
    if path.is_file() and path.suffix == ".mcap":
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(MCAP_MAGIC), 0))
            return file.read() != MCAP_MAGIC
    if path.is_file() and path.suffix != ".db3":
        return False
    metadata = (path.parent if path.is_file() else path) / "metadata.yaml"
    return path.exists() and not (metadata.is_file() and metadata.stat().st_size)


class UnfinishedBag:
    """Has the part of rosbags' AnyReader that this package uses."""

    is2 = True

    def __init__(self, path: Path, typestore: Typestore) -> None:
        self.typestore = typestore
        files = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
        if packed := [file.name for file in files if file.suffix == ".zstd" and file.with_suffix("") not in files]:
            raise PsdError(f"it has no metadata.yaml, and compressed files; unpack {', '.join(packed)} with unzstd")
        self._files = [file for file in files if file.suffix in (".db3", ".mcap")]
        counts = Counter((message.topic, message.kind) for message in self._messages())
        if not counts:
            raise PsdError("it is unfinished, and no whole message is in it")
        unused: Any = None
        self.connections = [
            Connection(number, topic, kind, unused, "", count, unused, self)
            for number, ((topic, kind), count) in enumerate(counts.items())
        ]

    def messages(self, connections: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        wanted = {(connection.topic, connection.msgtype): connection for connection in connections}
        for topic, kind, recorded_ns, content in self._messages():
            if connection := wanted.get((topic, kind)):
                # Only the missing metadata says whether each message was compressed. No CDR begins like this.
                is_packed = content.startswith(ZSTD_MAGIC)
                yield connection, recorded_ns, DECOMPRESSORS["zstd"](content, 0) if is_packed else content

    def deserialize(self, content: bytes, kind: str) -> object:
        return self.typestore.deserialize_cdr(content, kind)

    def _messages(self) -> Iterator[_Message]:
        for file in self._files:
            yield from _mcap_messages(file) if file.suffix == ".mcap" else _sqlite_messages(file)


def _sqlite_messages(path: Path) -> Iterator[_Message]:
    # The recorder's `resilient` preset keeps the latest messages in a log, which an immutable database ignores.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    query = "SELECT name, type, timestamp, data FROM messages CROSS JOIN topics ON topic_id = topics.id"
    uri = f"{path.resolve().as_uri()}?{mode}"
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database, suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file that is shorter than it claims
        # Each row is held until the next is read, because SQLite pads the one at a cut with zeros.
        held: list[_Message] = []
        for row in database.execute(f"{query} ORDER BY messages.id"):
            yield from held
            held = [_Message(*row)]
        yield from held


def _mcap_messages(path: Path) -> Iterator[_Message]:
    kinds: dict[bytes, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        if not MCAP_MAGIC.startswith(file.read(len(MCAP_MAGIC))):
            raise PsdError(f"{path.name} is not an MCAP file")
        for opcode, record in _mcap_records(file, path.stat().st_size):
            if opcode == SCHEMA:
                kinds[record[:2]] = _mcap_string(record, 2)
            elif opcode == CHANNEL:
                channels[int.from_bytes(record[:2], "little")] = _mcap_string(record, 4), kinds.get(record[2:4], "")
            elif opcode == MESSAGE:
                channel, recorded_ns = MESSAGE_HEADER.unpack_from(record)
                yield _Message(*channels[channel], recorded_ns, record[MESSAGE_HEADER.size :])


def _mcap_records(stream: BinaryIO, end: int) -> Iterator[tuple[int, bytes]]:
    """Each whole record's opcode and content, with those inside a chunk in its place."""
    while stream.tell() + RECORD_HEADER.size <= end:
        opcode, length = RECORD_HEADER.unpack(stream.read(RECORD_HEADER.size))
        if not opcode:
            return  # a power cut leaves zeros
        record = stream.read(min(length, end - stream.tell()))
        is_whole = len(record) == length
        if opcode == CHUNK:
            compression = _mcap_string(record, CHUNK_HEADER.size)
            inner = record[CHUNK_HEADER.size + 4 + len(compression) + 8 :]
            if compression:
                inner = DECOMPRESSORS[compression](inner, *CHUNK_HEADER.unpack_from(record)) if is_whole else b""
            yield from _mcap_records(io.BytesIO(inner), len(inner))
        elif is_whole:
            yield opcode, record


def _mcap_string(record: bytes, offset: int) -> str:
    length = int.from_bytes(record[offset : offset + 4], "little")
    return record[offset + 4 : offset + 4 + length].decode()

"""Built engines on disk. A cache that is broken in any way costs time, and never a result."""

import fcntl
import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from psd_perception.files import write_atomically

Engine = TypeVar("Engine")
CHECKSUM_BYTES = hashlib.sha256().digest_size
MOST_BYTES = 2 * 10**9
DIGEST_LENGTH = 20
ENGINE, TRACE = ".engine", ".trace"  # the suffixes of engines, and of the graphs that their model files lack
log = logging.getLogger(__name__)


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PSD_CACHE_DIR") or base / "psd_perception")


def load_or_build(
    name: str,
    key: Mapping[str, object],
    build: Callable[[], bytes],
    load: Callable[[bytes], Engine],
    suffix: str = ENGINE,
) -> Engine:
    """Loads the engine stored under `key`. Builds it first if it is missing, corrupt or refused.

    `load` raises RuntimeError for an engine that it cannot use.
    """
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    path = cache_folder() / f"{name}-{digest[:DIGEST_LENGTH]}{suffix}"
    level = logging.INFO if suffix == ENGINE else logging.DEBUG
    with ExitStack() as held:
        # A second node waits for the first one's build. Without a lock it only builds twice.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(path.with_suffix(".lock").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.info("waiting for another process, which is preparing %s", name)
                fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return load(_read(path))
        except (FileNotFoundError, NotADirectoryError):
            log.log(level, "building %s; later starts load it from %s", name, path.parent)
        except (OSError, RuntimeError) as error:
            log.warning("rebuilding %s, because the cached one is unusable: %s", name, error)
        started = time.monotonic()
        content = build()
        log.log(level, "built %s in %.0f s", name, time.monotonic() - started)
        try:
            write_atomically(path, hashlib.sha256(content).digest() + content)
        except OSError as error:
            log.warning("%s will be built again at each start, as it cannot be stored: %s", name, error)
        with suppress(OSError):
            _prune()
    return load(content)


def stored_files(suffix: str = ENGINE) -> list[Path]:
    """Only ours, as the folder may be one that the user keeps other engines in."""
    return list(cache_folder().glob(f"*-{'[0-9a-f]' * DIGEST_LENGTH}{suffix}"))


def _prune() -> None:
    """Each upgrade of the weights, the code or the runtime leaves engines behind. The longest unused go first."""
    total = 0
    for path in sorted(stored_files() + stored_files(TRACE), key=lambda path: path.stat().st_mtime, reverse=True):
        if total > MOST_BYTES:
            path.unlink()
            path.with_suffix(".lock").unlink(missing_ok=True)
        else:
            total += path.stat().st_size


def _read(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        checksum, content = file.read(CHECKSUM_BYTES), file.readall()
    if hashlib.sha256(content).digest() != checksum:
        raise RuntimeError("its checksum is wrong")
    with suppress(OSError):  # a read-only cache still serves
        os.utime(path)
    return content

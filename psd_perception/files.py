"""Writing files so that a reader, or a crash, never meets half of one."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PARTIAL_NAMES = f".{'[0-9a-f]' * 32}.partial"
_swept_folders: set[Path] = set()  # once is enough, as a folder of results can be long


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def partial_path(folder: Path) -> Iterator[Path]:
    """A hidden name for a file or folder that is being written. What still has that name afterwards is removed.

    So is what killed processes left in the folder. Writers share a lock on it, which the kernel frees when they die.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        with suppress(OSError):  # where there are no locks, nothing is swept
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            if folder not in _swept_folders:
                with suppress(OSError):  # another writer is at work
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _swept_folders.add(folder)
                    for abandoned in folder.glob(PARTIAL_NAMES):
                        _remove(abandoned)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        partial = folder / f".{uuid.uuid4().hex}.partial"
        held.callback(_remove, partial)
        yield partial


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """`durable` waits for the disk, so that the file also outlasts a power cut."""
    with partial_path(path.parent) as partial:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)

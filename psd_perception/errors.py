"""The one exception that means "the user can fix this", as opposed to a bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from types import UnionType


class PsdError(Exception):
    """Bad input or a missing component. The message names the cause and is shown as it is."""


def check_type(value: object, expected: type | UnionType, rule: str) -> None:
    """For the public API, where a wrong argument would fail far from its cause. `rule` says what is right."""
    if not isinstance(value, expected):
        raise PsdError(f"{rule}, but got {type(value).__name__}")


def as_path(path: str | PathLike[str]) -> Path:
    check_type(path, str | PathLike, "a file is named by a string or a Path")
    return Path(path).expanduser()


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Makes errors from the block say which file or topic they are about."""
    try:
        yield
    except PsdError as error:
        raise PsdError(f"{subject}: {error}") from error
    except OSError as error:
        raise PsdError(f"{subject}: {error.strerror or error}") from error

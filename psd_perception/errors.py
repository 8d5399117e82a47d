"""The one exception that means "the user can fix this", as opposed to a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class PsdError(Exception):
    """Bad input or a missing component. The message names the cause and is shown as it is."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Makes errors from the block say which file or topic they are about."""
    try:
        yield
    except PsdError as error:
        raise PsdError(f"{subject}: {error}") from error
    except OSError as error:
        raise PsdError(f"{subject}: {error.strerror or error}") from error

"""Pairs one stream with another by time, holding two items of it at most."""

from collections.abc import Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Nearest(Generic[Item]):
    """Both the stream's stamps and those asked for must increase."""

    def __init__(self, stream: Iterable[tuple[int, Item]]) -> None:
        self._stream = iter(stream)
        self._current, self._next = next(self._stream, None), next(self._stream, None)

    def to(self, stamp_ns: int) -> tuple[float, Item] | None:
        """The nearest item, and how many seconds away it is."""
        while self._current and self._next and self._next[0] - stamp_ns <= abs(self._current[0] - stamp_ns):
            self._current, self._next = self._next, next(self._stream, None)
        return self._current and (abs(self._current[0] - stamp_ns) / 1e9, self._current[1])

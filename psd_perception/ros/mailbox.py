"""Hands work from one thread to the next."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    """Holds one item, and a newer one replaces it, so a slow reader never falls behind."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: Item | None = None
        self.closed = False
        self.replaced = 0

    def put(self, item: Item) -> None:
        with self._changed:
            self.replaced += self._item is not None
            self._item = item
            self._changed.notify()

    def take(self) -> Item | None:
        """Waits for an item. None once the mailbox is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None or self.closed)
            item, self._item = self._item, None
            return None if self.closed else item

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

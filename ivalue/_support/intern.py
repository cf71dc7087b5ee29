"""One object for each value, so that equality is identity."""

import os
from collections.abc import Hashable
from threading import RLock
from typing import Final
from weakref import WeakValueDictionary

# Our only lock. A fork waits for it, so a child never inherits it held, nor a half-done write.
LOCK: Final = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


class Interner[T]:
    """Holds objects weakly: one keeps its identity for as long as anything else holds it."""

    def __init__(self) -> None:
        self._live: WeakValueDictionary[Hashable, T] = WeakValueDictionary()

    def get(self, key: Hashable) -> T | None:
        return self._live.get(key)

    def add(self, key: Hashable, made: T) -> T:
        """Return the object for `key`, which is `made` unless another came first."""
        with LOCK:
            return self._live.setdefault(key, made)

"""One object for each value, so that equality is identity."""

from collections.abc import Hashable
from threading import RLock
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Interner(Generic[T]):
    """Holds objects weakly: one keeps its identity for as long as anything else holds it."""

    def __init__(self) -> None:
        self._live: WeakValueDictionary[Hashable, T] = WeakValueDictionary()
        self._lock = RLock()

    def get(self, key: Hashable) -> T | None:
        return self._live.get(key)

    def add(self, key: Hashable, made: T) -> T:
        """Return the object for `key`, which is `made` unless another came first."""
        with self._lock:
            return self._live.setdefault(key, made)

"""The bookkeeping that every deep operation needs."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Final, TypeVar

from ivalue._display import subscript
from ivalue._errors import Error, InvalidValueError

MAX_DEPTH: Final = 100

T = TypeVar("T")


def too_deep() -> InvalidValueError:
    return InvalidValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")


class Walk:
    """One pass over a nested value. It refuses cycles and excess depth, and repeats no work."""

    __slots__ = ("_done", "_open", "_reach")

    def __init__(self) -> None:
        self._done: dict[Hashable, tuple[Any, int, object]] = {}
        self._open: set[Hashable] = set()
        self._reach = 0  # the deepest level met under the container that is open

    def enter(self, step: Callable[..., T], container: object, *context: Hashable) -> T:
        """Return `step(container, *context)`, which runs once however often it is asked for."""
        key = (id(container), *context)
        if key in self._open:
            raise InvalidValueError("this value contains itself")
        level = len(self._open)
        if key not in self._done and level < MAX_DEPTH:
            outer, self._reach = self._reach, level + 1
            self._open.add(key)
            try:
                # Holding the container keeps its id from being used again.
                self._done[key] = (step(container, *context), self._reach - level, container)
            finally:
                self._open.remove(key)
                self._reach = outer
        done = self._done.get(key)
        if done is None or level + done[1] > MAX_DEPTH:
            raise too_deep()
        self._reach = max(self._reach, level + done[1])
        result: T = done[0]
        return result


def each(
    step: Callable[[Any], T], members: Iterable[Any], keys: Iterable[object] | None = None
) -> list[T]:
    """`step` of each member. An error gains the member's key, or else its index, in its path."""
    results: list[T] = []
    try:
        results.extend(map(step, members))  # keeps what it has got when `step` raises
    except Error as error:
        error.within(subscript(len(results) if keys is None else list(keys)[len(results)]))
        raise
    return results


def each_key(step: Callable[[Any], T], keys: Iterable[Any]) -> list[T]:
    """`step` of each key of a dict."""
    try:
        return list(map(step, keys))
    except Error as error:
        error.within(" key")
        raise

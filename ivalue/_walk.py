"""The bookkeeping that every deep operation needs."""

from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import chain
from operator import countOf, itemgetter
from typing import Any, Final, TypeVar

from ivalue._display import path_step
from ivalue._errors import Error, InvalidValueError

MAX_DEPTH: Final = 100

T = TypeVar("T")


def too_deep() -> InvalidValueError:
    return InvalidValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")


class Walk:
    """One pass over a nested value. It refuses cycles and excess depth, and repeats no work."""

    __slots__ = ("_done", "_open", "_reach")

    def __init__(self) -> None:
        self._done: dict[Hashable, tuple[Any, int, object]] = {}  # result, height, container
        self._open: set[Hashable] = set()
        self._reach = 0  # the deepest level met under the container that is open

    def enter(self, step: Callable[..., T], container: object, *context: Hashable) -> T:
        """Return `step(container, *context)`, which runs once however often it is asked for."""
        key = (id(container), *context)
        if key in self._open:
            raise InvalidValueError("this value contains itself")
        if key not in self._done:
            level, outer = len(self._open), self._reach
            self._reach = level
            self._descend(1)
            self._open.add(key)
            try:
                # Holding the container keeps its id from being used again.
                self._done[key] = (step(container, *context), self._reach - level, container)
            finally:
                self._open.remove(key)
                self._reach = outer
        result: T
        result, height, _ = self._done[key]
        self._descend(height)
        return result

    def enter_flat(
        self, step: Callable[[Any], T], rows: Iterable[object], *context: Hashable
    ) -> list[T]:
        """`enter` for each of many containers that hold no others, at a fraction of its cost."""
        done = self._done
        found = [
            done.get(key := (id(row), *context)) or done.setdefault(key, (step(row), 1, row))
            for row in rows
        ]
        self._descend(max(map(itemgetter(1), found), default=0))
        return [*map(itemgetter(0), found)]

    def _descend(self, height: int) -> None:
        reach = len(self._open) + height
        if reach > MAX_DEPTH:
            raise too_deep()
        if reach > self._reach:
            self._reach = reach


def flatten(rows: Collection[Iterable[T]]) -> list[T]:
    """The members of all `rows`. A row that is there many times is read once."""
    return [*chain.from_iterable(dict(zip(map(id, rows), rows)).values())]


def all_are(cls: type, values: Collection[object]) -> bool:
    """Whether there are `values`, and all are of exactly the class `cls`."""
    return 0 < len(values) == countOf(map(type, values), cls)


def each(
    step: Callable[[Any], T], members: Iterable[Any], keys: Iterable[object] | None = None
) -> list[T]:
    """`step` of each member. An error gains the member's key, or else its index, in its path."""
    results: list[T] = []
    try:
        results.extend(map(step, members))  # keeps what it has got when `step` raises
    except Error as error:
        error.within(path_step(len(results) if keys is None else list(keys)[len(results)]))
        raise
    return results


def each_key(step: Callable[[Any], T], keys: Iterable[Any]) -> list[T]:
    """`step` of each key of a dict."""
    try:
        return list(map(step, keys))
    except Error as error:
        error.within(" key")
        raise

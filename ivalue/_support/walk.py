"""The bookkeeping that every deep operation needs."""

from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import chain, groupby
from typing import Any, Final, TypeVar

from ivalue._support.display import path_step
from ivalue._support.errors import Error, InvalidValueError

MAX_DEPTH: Final = 100

T = TypeVar("T")


def too_deep() -> InvalidValueError:
    return InvalidValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")


class Walk:
    """One pass over a nested value. It refuses cycles and excess depth, and repeats no work."""

    __slots__ = ("_done", "_heights", "_kept", "_open", "_reach")

    def __init__(self) -> None:
        self._done: dict[Hashable, dict[int, Any]] = {}  # results, by context and then by id
        self._kept: list[object] = []  # holding a value keeps its id from being used again
        self._heights: dict[Hashable, int] = {}  # of the containers that hold others
        self._open: set[Hashable] = set()
        self._reach = 0  # the deepest level met under the container that is open

    def enter(self, step: Callable[..., T], container: object, *context: Hashable) -> T:
        """Return `step(container, *context)`, which runs once however often it is asked for."""
        done: dict[int, T] = self._done.setdefault(context, {})
        key = (address := id(container), context)
        if address in done:
            self._descend(self._heights.get(key, 1))
            return done[address]
        if key in self._open:
            raise InvalidValueError("this value contains itself")
        level, outer = len(self._open), self._reach
        self._descend(1)
        self._reach = level + 1
        self._open.add(key)
        try:
            result = done[address] = step(container, *context)
            self._kept.append(container)
            if self._reach > level + 1:
                self._heights[key] = self._reach - level
            return result
        finally:
            self._open.remove(key)
            if self._reach < outer:
                self._reach = outer

    def enter_flat(
        self,
        copy_all: Callable[[Collection[Any]], Iterable[T]],
        rows: Collection[object],
        *context: Hashable,
    ) -> list[T]:
        """`enter` for each of many containers that hold no others, at a fraction of its cost."""
        self._descend(1)
        done, addresses = self._done.setdefault(context, {}), [*map(id, rows)]
        fresh = dict(zip(addresses, rows))
        for address in fresh.keys() & done.keys():
            del fresh[address]
        done.update(zip(fresh, copy_all(fresh.values())))
        self._kept.append(fresh)
        return [*map(done.__getitem__, addresses)]

    def once(self, step: Callable[[Any], T], value: object) -> T:
        """`enter` for a value that is not a level of nesting."""
        done: dict[int, T] = self._done.setdefault(step, {})
        if id(value) not in done:
            done[id(value)] = step(value)
            self._kept.append(value)
        return done[id(value)]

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
    runs = groupby(values, type)  # the quickest loop over classes that C offers
    return bool(values) and next(runs)[0] is cls and next(runs, None) is None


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

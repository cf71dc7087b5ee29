"""The bookkeeping of deep operations: sharing, cycles, depth, and the path of an error."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any, Final

from ivalue._support.display import path_step
from ivalue._support.errors import Error, InvalidValueError

MAX_DEPTH: Final = 100


type Step = Callable[[Any, "Walk"], Any]

_UNFINISHED: Final = object()


class Walk:
    """The state of one pass over a nested value. `level` and `once` keep it."""

    __slots__ = ("deepest", "depth", "kept", "results")

    def __init__(self) -> None:
        self.results: defaultdict[Hashable, dict[int, Any]] = defaultdict(dict)  # by job, then id
        self.kept: list[object] = []  # holding a value keeps its id from being used again
        self.depth = 0  # how many containers are open
        self.deepest = 0  # the greatest depth met inside the innermost of them

    def reach(self, levels: int) -> None:
        """Note that the value at hand has so many levels, which are not walked."""
        if self.depth + levels > MAX_DEPTH:
            raise too_deep()
        self.deepest = max(self.deepest, self.depth + levels)


def level[T](step: Callable[[Any, Walk], T], job: Hashable = None) -> Callable[[Any, Walk], T]:
    """`step` for a container: it refuses cycles and excess depth, and runs once for each container.

    Steps that name the same `job` share their results.
    """
    job = job or step

    def visit(container: object, walk: Walk) -> T:
        results, address = walk.results[job], id(container)
        if address in results:
            if results[address] is _UNFINISHED:
                raise InvalidValueError("this value contains itself")
            known, levels, _ = results[address]
            walk.reach(levels)
            return known  # type: ignore[no-any-return]
        depth, deepest_outside = walk.depth, walk.deepest
        if depth == MAX_DEPTH:
            raise too_deep()
        results[address] = _UNFINISHED
        walk.depth = walk.deepest = depth + 1
        try:
            result = step(container, walk)
            results[address] = result, walk.deepest - depth, container
            return result
        except Error:  # after which a union tries its next member
            del results[address]
            raise
        finally:
            walk.depth = depth
            if deepest_outside > walk.deepest:
                walk.deepest = deepest_outside

    return visit


def once[T](step: Callable[[Any, Walk], T], job: Hashable = None) -> Callable[[Any, Walk], T]:
    """A quicker `level`, for a value whose class or type rules out cycles and great depth."""
    job = job or step

    def visit(value: object, walk: Walk) -> T:
        results, address = walk.results[job], id(value)
        if address in results:
            return results[address]  # type: ignore[no-any-return]
        result = results[address] = step(value, walk)
        walk.kept.append(value)
        return result

    return visit


def too_deep() -> InvalidValueError:
    return InvalidValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")


def each[T](
    function: Callable[..., T],
    members: Iterable[Any],
    keys: Iterable[object] | None = None,
    walk: Walk | None = None,
) -> list[T]:
    """`function` of each member, and of `walk` if there is one.

    An error gains the member's key, or else its index, in its path.
    """
    results: list[T] = []
    try:
        for member in members:
            results.append(function(member, walk) if walk else function(member))
    except Error as error:
        position = len(results)
        error.within(path_step(position if keys is None else next(islice(keys, position, None))))
        raise
    return results


def each_key[T](function: Callable[[Any], T], keys: Iterable[Any]) -> list[T]:
    """`function` of each key of a dict."""
    try:
        return list(map(function, keys))
    except Error as error:
        error.within(" key")
        raise

"""The two caches that `lru_cache` alone does not give."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, cast


class Table[K, V](dict[K, V]):
    """A bounded cache that is read by subscript, in half the time of a call to `lru_cache`."""

    def __init__(self, compute: Callable[[K], V], size: int = 1024) -> None:
        self._compute, self._size = compute, size

    def __missing__(self, key: K) -> V:
        if len(self) >= self._size:
            self.clear()
        value = self[key] = self._compute(key)
        return value


def cached[F: Callable[..., Any]](function: F) -> F:
    """`lru_cache`, but unhashable arguments, such as `Annotated[int, []]`, go around the cache."""
    remembered = lru_cache(maxsize=1024)(function)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return remembered(*arguments, **keywords)
        except TypeError as error:
            if type(error) is not TypeError:  # one of ours, so the arguments were hashable
                raise
        return remembered.__wrapped__(*arguments, **keywords)

    return cast(F, call)

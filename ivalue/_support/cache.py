"""A cache for functions whose arguments are usually hashable."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def cached(function: F) -> F:
    """`lru_cache`, but unhashable arguments, such as `Annotated[int, []]`, go around the cache."""
    remembered = lru_cache(maxsize=1024)(function)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return remembered(*arguments, **keywords)
        except TypeError as error:
            if type(error) is not TypeError:  # one of ours, so the arguments were hashable
                raise
        return function(*arguments, **keywords)

    return cast(F, call)

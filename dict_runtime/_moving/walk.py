"""The walk over all that a value holds, by its shapes."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from dict_runtime._moving.shapes import REFERENCE, SHAPES, TENSOR, Shape, is_inert


def steps(shape: Shape, value: object, attributes: dict[str, Any]) -> Iterator[str]:
    """The step in a path to each part of `value`: its contents, and then its attributes."""
    fields = getattr(shape.cls, "_fields", None) if issubclass(shape.cls, tuple) else None
    contents = (f".{name}" for name in fields) if fields else shape.steps(value)
    return chain(contents, (f".{name}" for name in attributes))


class Search:
    """Tells whether a value holds a tensor on a `wanted` device, at any depth and past cycles."""

    def __init__(self, wanted: Callable[[Any], object]) -> None:
        self._wanted = wanted
        self._barren: dict[int, object] = {}  # by id. Holding an object keeps its id its own

    def finds_in(self, value: object) -> bool:
        seen: dict[int, object] = {}
        waiting = deque[Any]([value])
        while waiting:
            shape = SHAPES[type(part := waiting.popleft())]
            if shape is TENSOR:
                if self._wanted(part.device):
                    return True
            elif not shape or shape is REFERENCE:
                continue
            elif id(part) not in seen and id(part) not in self._barren:
                seen[id(part)] = part
                if not is_inert(part):
                    waiting += chain(shape.contents(part), shape.attributes(part).values())
        self._barren |= seen
        return False

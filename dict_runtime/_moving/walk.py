"""The walk over all that a value holds, by its shapes."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from types import MethodType
from typing import Any

from dict_runtime._moving.shapes import REFERENCE, SHAPES, TENSOR, Shape, is_inert


def steps(shape: Shape, value: object, attributes: dict[str, Any]) -> Iterator[str]:
    """The step in a path to each part of `value`: its contents, and then its attributes."""
    fields = getattr(shape.cls, "_fields", None) if issubclass(shape.cls, tuple) else None
    contents = (f".{name}" for name in fields) if fields else shape.steps(value)
    return chain(contents, (f".{name}" for name in attributes))


def owner_of(reference: Any) -> object:
    return reference.__self__ if type(reference) is MethodType else reference()


class Search:
    """Tells whether a value holds a tensor on a `wanted` device, at any depth and past cycles."""

    def __init__(self, wanted: Callable[[Any], object], whole: object = None) -> None:
        """It follows a bound method or a weak reference only to a part of `whole`."""
        self._wanted, self._whole = wanted, whole
        self._barren: dict[int, object] = {}  # by id. Holding an object keeps its id its own
        self._parts: dict[int, object] | None = None  # of `whole`, in the same way

    def is_a_part(self, owner: object) -> bool:
        if SHAPES[type(owner)] is None:
            return False
        if self._parts is None:
            (search := Search(lambda device: False)).finds_in(self._whole)
            self._parts = search._barren
        return id(owner) in self._parts

    def finds_in(self, value: object) -> bool:
        seen: dict[int, object] = {}
        waiting = deque[Any]([value])
        while waiting:
            shape = SHAPES[type(part := waiting.popleft())]
            if shape is TENSOR:
                if self._wanted(part.device):
                    return True
            elif shape is REFERENCE:
                waiting += filter(self.is_a_part, [owner_of(part)])
            elif shape and id(part) not in seen and id(part) not in self._barren:
                seen[id(part)] = part
                if not is_inert(part):
                    waiting += chain(shape.contents(part), shape.attributes(part).values())
        self._barren |= seen
        return False

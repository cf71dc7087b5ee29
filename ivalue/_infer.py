"""The type of a value."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, Final

from ivalue._annotations import SCALAR_TYPES
from ivalue._check import checker
from ivalue._tags import TAGS, Tag, classify
from ivalue._types import (
    ANY,
    TENSOR,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    union_of,
)
from ivalue._walk import Walk, all_are, each, flatten

_SIMPLE: Final = {TAGS[cls]: type for cls, type in SCALAR_TYPES.items()} | {Tag.TENSOR: TENSOR}
_SCALARS: Final = checker(union_of(SCALAR_TYPES.values()))
_EMPTY: Final = (ListType(ANY, plain=True), DictType(ANY, ANY, plain=True))


def type_of(value: object, walk: Walk | None = None) -> Type:
    """The narrowest type of `value`. A plain list or dict gets its type from its contents."""
    tag, payload = classify(value)
    if simple := _SIMPLE.get(tag):
        return simple
    if tag is Tag.OBJECT:
        return OpaqueType(type(payload))
    if isinstance(payload, Typed) and payload._type:
        return payload._type
    walk = walk or Walk()
    return walk.enter(partial(_container_type, walk), payload)


def _container_type(walk: Walk, container: Any) -> Type:
    if isinstance(container, tuple):
        return TupleType(tuple(each(partial(type_of, walk=walk), container)))
    if isinstance(container, list):
        return ListType(_common_type(walk, container), plain=True)
    keys, values = container.keys(), container.values()
    return DictType(_common_type(walk, keys), _common_type(walk, values, keys), plain=True)


def _common_type(walk: Walk, values: Collection[Any], keys: Iterable[Any] | None = None) -> Type:
    if _SCALARS.passes(values):
        return union_of(SCALAR_TYPES[cls] for cls in set(map(type, values)))
    if all_are(list, values) and _SCALARS.passes(members := flatten(values)):
        classes = set(map(type, members))
        if len(classes) == 1:  # every row has the type of any that is not empty
            return type_of(next(filter(None, values)), walk)
    types = set(each(partial(type_of, walk=walk), values, keys))
    for empty in _EMPTY:  # the `[]` of `[[], [1]]` goes with its neighbours
        if any(other is not empty and _is_like(empty, other) for other in types):
            types.discard(empty)
    return union_of(types)


def _is_like(empty: Type, other: Type) -> bool:
    return other.map(lambda _: ANY) is empty

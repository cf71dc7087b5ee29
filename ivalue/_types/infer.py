"""The type of a value."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, Final

from ivalue._check.rules import checker
from ivalue._support.walk import Walk, all_are, each, flatten
from ivalue._types.model import (
    ANY,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    VariadicTupleType,
    union_of,
)
from ivalue._variants import SCALARS, Tag, classify

_SCALARS: Final = checker(union_of(kind.type for kind in SCALARS.values()))
_MOST_LENGTHS: Final = 3
_EMPTY: Final = (ListType(ANY, plain=True), DictType(ANY, ANY, plain=True))


def type_of(value: object, walk: Walk | None = None) -> Type:
    """The narrowest type of `value`. A plain list or dict gets its type from its contents."""
    kind, payload = classify(value)
    if kind.equality != "members":
        return OpaqueType(type(payload)) if kind.tag is Tag.OBJECT else kind.type
    if isinstance(payload, Typed) and payload._ivalue_type:
        return payload._ivalue_type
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
        return union_of(SCALARS[cls].type for cls in set(map(type, values)))
    if all_are(list, values) and _SCALARS.passes(members := flatten(values)):
        classes = set(map(type, members))
        if len(classes) == 1:  # every row has the type of any that is not empty
            return type_of(next(filter(None, values)), walk)
    types = set(each(partial(type_of, walk=walk), values, keys))
    for empty in _EMPTY:  # the `[]` of `[[], [1]]` goes with its neighbours
        if any(other is not empty and _is_like(empty, other) for other in types):
            types.discard(empty)
    tuples = {type for type in types if isinstance(type, TupleType)}
    return union_of([*(types - tuples), *_merge_tuples(tuples)])


def _merge_tuples(tuples: set[TupleType]) -> list[Type]:
    """One type for each length. A union of each row's own type could be as long as the data."""
    by_length = defaultdict(list)
    for type in tuples:
        by_length[len(type.members)].append(type.members)
    if len(by_length) > _MOST_LENGTHS:
        return [VariadicTupleType(union_of(member for type in tuples for member in type.members))]
    return [TupleType(tuple(map(union_of, zip(*rows)))) for rows in by_length.values()]


def _is_like(empty: Type, other: Type) -> bool:
    return other.map(lambda _: ANY) is empty

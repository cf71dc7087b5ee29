"""The type of a value."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import islice
from typing import Any, Final

from ivalue._check.rules import checker
from ivalue._support.walk import Walk, each, level
from ivalue._types.model import (
    ANY,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    VariadicTupleType,
    alternatives,
    is_plain_container,
    union_of,
)
from ivalue._variants import Box, Tag, classify_class, has_own_width

_FEW: Final = 4  # members, for which a test is not worth compiling
_MOST_LENGTHS: Final = 3  # of tuples in one union; with more, they become `Tuple[T, ...]`
_MOST_COMPARED: Final = 32  # types that are each compared with all the others
_NO_VALUE: Final = OpaqueType(Box)  # only its subclasses have instances, and its guard skips those


def type_of(value: Any, walk: Walk | None = None) -> Type:
    """The narrowest type of `value`. A plain list or dict gets its type from its contents."""
    cls: type = type(value)
    if found := type_of_class(cls):
        return found
    if isinstance(value, Box):
        return type_of(value._value, walk)
    return _container_type(value, walk or Walk())


@lru_cache(maxsize=1024)
def type_of_class(cls: type) -> Type | None:
    """The type of all instances of `cls`, or None where it depends on what they hold."""
    kind = classify_class(cls)[0]
    if kind.tag is Tag.OBJECT or has_own_width(cls):
        return None if issubclass(cls, Box) else OpaqueType(cls)
    if kind.equality == "members":
        return cls._ivalue_type if issubclass(cls, Typed) else None
    return kind.type


@lru_cache(maxsize=4096)
def covers(wide: Type, narrow: Type) -> bool:
    """Whether containers of the inferred type `narrow` could have `wide`, with no value changed."""

    def covers_one(one: Type, other: Type) -> bool:
        if one is other:
            return True
        if isinstance(one, VariadicTupleType) and isinstance(other, TupleType):
            return all(covers(one.element, member) for member in other.members)
        alike = type(one) is type(other) and len(one.children) == len(other.children)
        plain = isinstance(one, TupleType) or (
            is_plain_container(one) and is_plain_container(other)
        )
        return alike and plain and all(map(covers, one.children, other.children))

    # In an inferred type, Any is what an empty container holds.
    return narrow is ANY or all(
        any(covers_one(one, other) for one in alternatives(wide)) for other in alternatives(narrow)
    )


@level
def _container_type(container: Any, walk: Walk) -> Type:
    if isinstance(container, tuple):
        return _tuple_type(tuple(each(type_of, container, None, walk)))
    if isinstance(container, list):
        return _plain_type(_member_type(container, None, walk))
    keys, values = container.keys(), container.values()
    return _plain_type(_member_type(keys, None, walk), _member_type(values, keys, walk))


_tuple_type: Final = lru_cache(maxsize=1024)(TupleType)


@lru_cache(maxsize=1024)
def _plain_type(first: Type, second: Type | None = None) -> Type:
    return DictType(first, second, plain=True) if second else ListType(first, plain=True)


def _member_type(values: Collection[Any], keys: Iterable[Any] | None, walk: Walk) -> Type:
    if common := _common_to_classes(frozenset(map(type, values))):
        return common
    if len(values) <= _FEW:
        return _common_to(frozenset(each(type_of, values, keys, walk)))
    # Records are mostly alike, and to test that one fits a type is far quicker than to infer it.
    [first] = each(type_of, islice(values, 1), keys, walk)
    if _covering_test(first)(values):
        return first
    return _common_to(_types_among(values, keys, walk, first))


def _types_among(
    values: Collection[Any], keys: Iterable[Any] | None, walk: Walk, first: Type
) -> frozenset[Type]:
    """Enough types to cover all of `values`."""
    met, are_covered = {first}, _covering_test(first)

    def add(value: object) -> None:
        nonlocal are_covered
        if not are_covered((value,)) and (found := type_of(value, walk)) not in met:
            met.add(found)
            if len(met) <= _MOST_COMPARED:
                are_covered = _covering_test(_common_to(frozenset(met)))

    each(add, values, keys)
    return frozenset(met)


@lru_cache(maxsize=1024)
def _covering_test(inferred: Type) -> Callable[[Collection[Any]], bool]:
    def only_empty(part: Type) -> Type:
        if isinstance(part, ListType | DictType) and not part.plain:
            return part
        return _NO_VALUE if part is ANY else part.map(only_empty)

    return checker(only_empty(inferred)).passes


@lru_cache(maxsize=1024)
def _common_to_classes(classes: frozenset[type]) -> Type | None:
    types = [found for cls in classes if (found := type_of_class(cls))]
    return union_of(types) if len(types) == len(classes) else None


@lru_cache(maxsize=1024)
def _common_to(types: frozenset[Type]) -> Type:
    """A container takes a neighbour's type if that covers its own, as in `[[], [1]]`."""
    members = {member for type in types for member in alternatives(type)}
    tuples = {member for member in members if isinstance(member, TupleType)}
    members = members - tuples | set(_merge_tuples(tuples))
    if len(members) > _MOST_COMPARED:
        return union_of(_merge_plain_containers(members - {ANY}))
    return union_of(
        member
        for member in members
        if not any(covers(other, member) and not covers(member, other) for other in members)
    )


def _merge_plain_containers(members: set[Type]) -> list[Type]:
    """One list type and one dict type. To choose among many would take each value too long."""
    merged = [member for member in members if not is_plain_container(member)]
    for cls in (ListType, DictType):
        rows = [it.children for it in members if isinstance(it, cls) and it.plain]
        if rows:
            merged.append(_plain_type(*(_common_to(frozenset(column)) for column in zip(*rows))))
    return merged


def _merge_tuples(tuples: set[TupleType]) -> list[Type]:
    """One type for each length. A union of each row's own type could be as long as the data."""
    by_length = defaultdict(list)
    for type in tuples:
        by_length[len(type.members)].append(type.members)
    if len(by_length) > _MOST_LENGTHS:
        members = frozenset(member for type in tuples for member in type.members)
        return [VariadicTupleType(_common_to(members))]
    return [
        TupleType(tuple(_common_to(frozenset(column)) for column in zip(*rows)))
        for rows in by_length.values()
    ]

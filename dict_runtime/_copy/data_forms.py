"""What each type looks like as plain data, and which unions have members that look alike."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from typing import Final

from dict_runtime._containers import Container
from ivalue import (
    DictType,
    ListType,
    LiteralType,
    OpaqueType,
    TupleType,
    Type,
    TypedDictType,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue.runtime import ANY, DEVICE, alternatives

STR, INT, FLOAT = as_type(str), as_type(int), as_type(float)
JSON_SCALARS: Final = {as_type(cls): cls for cls in (type(None), bool, int, float, str)}
_ANY_FORM: Final = frozenset({*JSON_SCALARS.values(), list, dict})


def form_of(cls: type) -> type | None:
    """The class of JSON's that data of this class counts as, if any."""
    if issubclass(cls, Mapping):
        return dict
    return list if issubclass(cls, Container) or cls is tuple else cls if cls in _ANY_FORM else None


def forms(type: Type) -> frozenset[type]:
    """The classes of the data that may be read as `type`."""
    match type:
        case OpaqueType(cls) if issubclass(cls, list | tuple | dict):
            return frozenset([dict if issubclass(cls, dict) else list])
        case ListType() | TupleType() | VariadicTupleType():
            return frozenset([list])
        case DictType() | TypedDictType():
            return frozenset([dict])
        case LiteralType():
            return frozenset().union(*map(forms, alternatives(type.widened())))
    if type in (DEVICE, FLOAT):
        return frozenset([int, str if type is DEVICE else float])
    return frozenset([JSON_SCALARS[type]]) if type in JSON_SCALARS else _ANY_FORM


def is_own_data(type: Type) -> bool:
    """Whether the values of `type` are plain data as they are."""
    if isinstance(type, LiteralType):
        return all(map(is_own_data, alternatives(type.widened())))
    return type in JSON_SCALARS


def has_only_own_data(type: Type) -> bool:
    """The same, where they may also be lists and dicts of such values, typed or not."""
    has_text_keys = isinstance(type, DictType) and type.key in (STR, ANY)
    if has_text_keys or isinstance(type, ListType | UnionType):
        return all(map(has_only_own_data, type.children))
    return type is ANY or is_own_data(type)


@lru_cache(maxsize=1024)
def is_ambiguous(target: Type) -> bool:
    """Whether two values of `target` that differ may be written as the same data."""
    if ANY in (members := alternatives(target)):
        return False
    readers = Counter(form for member in members for form in forms(member))
    return any(
        _mixes_in_an_enum(member) or any(readers[form] > 1 for form in forms(member))
        for member in members
        if not is_own_data(member)
    )


def _mixes_in_an_enum(member: Type) -> bool:
    values = member.values if isinstance(member, LiteralType) else ()
    return len({*map(type, values)}) > 1 and any(isinstance(value, Enum) for value in values)

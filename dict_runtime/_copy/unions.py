"""Copying a container into a union, with no move from one of its members to another."""

from functools import lru_cache
from itertools import chain
from typing import Any

from dict_runtime._containers import Container, columns
from ivalue import DictType, Error, ListType, OpaqueType, Type, TypedDictType
from ivalue.runtime import (
    TENSOR,
    Box,
    Step,
    Walk,
    covers,
    holds,
    most_telling,
    set_aside,
    type_of,
    type_of_class,
)


def union_step(union: Type, steps: dict[Type, Step]) -> Step:
    """Chooses among `steps`, the members that could each take a container of one class.

    A member that holds the value as it is comes first. Then comes one that changes nothing inside
    it: of `List[float] | List[int]`, `[1]` is the second.
    """
    may_hold = [member for member in steps if not _is_typed_container(member)]

    # An inferred type does not show subclasses, so with those only the copy itself can tell.
    names_a_class = union.contains(lambda part: isinstance(part, OpaqueType | TypedDictType))

    @lru_cache(maxsize=256)
    def ranked(own: Type) -> list[Type]:
        return sorted(steps, key=lambda it: (not covers(_plain(it), own), _plain(it) is not own))

    def copy_as_one(value: object, walk: Walk) -> object:
        holders = [member for member in may_hold if holds(member, value)]
        own = None if holders else _plain(type_of(value, walk))
        copies, errors = [], []
        for member in ranked(own) if own else holders:
            try:
                copies.append(made := steps[member](value, walk))
            except Error as error:
                errors.append(set_aside(error))
                continue
            is_sure = own and not names_a_class and covers(_plain(member), own)
            if is_sure or len(holders) == 1 or is_alike(value, made, typing=True):
                return made
        if copies:
            return copies[0]
        raise most_telling(errors, union, value)

    return copy_as_one


def is_alike(original: object, copy: object, typing: bool = False) -> bool:
    """Whether two values are equal, with the same classes throughout.

    With `typing`, a plain container may have become a typed one, or the reverse. Without it, an
    int inside one may have become the float that its type asks for.
    """
    seen: set[tuple[int, int]] = set()
    waiting: list[tuple[Any, Any]] = [(original, copy)]
    while waiting:
        ours, theirs = waiting.pop()
        if ours is theirs or (id(ours), id(theirs)) in seen:
            continue
        seen.add((id(ours), id(theirs)))
        is_retyped = typing and isinstance(theirs, Container) != isinstance(ours, Container)
        cls: type = type(ours)
        if type_of_class(cls) is TENSOR:  # whose `==` gives no bool
            continue
        is_widened = not typing and len(seen) > 1 and (cls, type(theirs)) == (int, float)
        if cls is not type(theirs) and not (is_retyped or is_widened):
            return False
        if isinstance(ours, Box):
            waiting.append((ours._value, theirs._value))
        elif not isinstance(theirs, dict | list | tuple):
            if ours != theirs and ours == ours:
                return False
        elif len(ours) != len(theirs):
            return False
        else:
            waiting += zip(_members(ours), _members(theirs))
    return True


def _members(container: Any) -> Any:
    return chain(*columns(container)) if hasattr(container, "keys") else container


def _is_typed_container(type: Type) -> bool:
    return isinstance(type, ListType | DictType) and not type.plain


@lru_cache(maxsize=1024)
def _plain(type: Type) -> Type:
    """`type`, with plain containers in place of typed ones."""
    match type := type.map(_plain):
        case ListType(element):
            return ListType(element, plain=True)
        case DictType(key, value):
            return DictType(key, value, plain=True)
    return type

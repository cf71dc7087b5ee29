"""An interpreter's stack: taking payloads from it, and building containers on it."""

from collections.abc import Callable
from functools import lru_cache
from itertools import cycle
from typing import Any, cast

from dict_runtime._containers import Dict, List, takes_boxes
from ivalue import (
    DictType,
    Error,
    InvalidValueError,
    IValue,
    ListType,
    OpaqueType,
    Type,
    TypeMismatchError,
    as_type,
)
from ivalue.runtime import box, checker, describe, each, equal, mismatch, show

type Stack = list[IValue]


def construct_dict(stack: Stack, type: Type, count: int) -> None:
    """Replace the top `count` values, keys and values by turns, with a Dict of `type`.

    This is `prim::DictConstruct`. A repeated key keeps its first position and its last value.
    """
    if not isinstance(type := as_type(type), DictType) or type.plain:
        raise TypeMismatchError(f"expected a Dict type, got {show(type)}")
    if count % 2:
        raise InvalidValueError(f"keys and values come in pairs, so count cannot be {count}")
    payloads = _payloads(stack, count, type)
    _replace(stack, count, Dict.of(type.key, type.value)(zip(payloads[::2], payloads[1::2])))


def construct_list(stack: Stack, type: Type, count: int) -> None:
    """Replace the top `count` values with a List of `type`. This is `prim::ListConstruct`."""
    if not isinstance(type := as_type(type), ListType) or type.plain:
        raise TypeMismatchError(f"expected a List type, got {show(type)}")
    _replace(stack, count, List.of(type.element)(_payloads(stack, count, type)))


def construct_tuple(stack: Stack, count: int, type: Type | None = None) -> None:
    """Replace the top `count` values with a tuple of them. This is `prim::TupleConstruct`.

    With a `type`, the members are checked. A named tuple's type gives an instance of its class.
    """
    members = tuple([value._value for value in top(stack, count, "a tuple")])
    if type is not None:
        wanted = as_type(type)
        if isinstance(wanted, OpaqueType) and wanted.fields and len(wanted.fields.members) == count:
            members = cast(Any, wanted.cls)._make(members)
        members = unboxer(wanted)(box(members))
    _replace(stack, count, members)


def top(stack: Stack, count: int, user: object) -> Stack:
    """The top `count` IValues, which stay on the stack."""
    if not isinstance(stack, list):
        raise TypeMismatchError(f"a stack is a list of IValues, got {describe(stack)}")
    if not 0 <= count <= len(stack):
        raise TypeMismatchError(f"{user} takes {count} value(s), but the stack has {len(stack)}")
    values = stack[len(stack) - count :]
    for value in values:
        if not isinstance(value, IValue):
            raise TypeMismatchError(f"a stack holds IValues, but {user} got {describe(value)}")
    return values


@lru_cache(maxsize=1024)
def unboxer(expected: Type) -> Callable[[IValue], Any]:
    """Gives the payload of an `expected`. Unlike a Dict's slot, it takes no INT for a DOUBLE."""
    check = checker(expected).check
    if takes_boxes(expected):
        return check

    def unbox(value: IValue) -> Any:
        payload = check(value._value)
        if payload is not value._value and not equal(payload, value):
            raise mismatch(expected, value._value)
        return payload

    return unbox


def _payloads(stack: Stack, count: int, container: Type) -> list[Any]:
    turns = cycle(map(unboxer, container.children))
    values = top(stack, count, container)
    try:
        return each(lambda value: next(turns)(value), values)
    except Error as error:
        error.within(f"{show(container)} from inputs")
        raise


def _replace(stack: Stack, count: int, payload: object) -> None:
    stack[len(stack) - count :] = [box(payload)]

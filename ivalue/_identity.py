"""When two values are the same: the one place that holds each variant's rule.

A value's token is a hashable object that Python's own `hash` and `==` treat by that rule. IValue
hashes by it, and a Dict stores it in place of any key that `dict` would get wrong.
"""

from collections.abc import Hashable
from functools import partial
from types import MethodType, NoneType
from typing import Any, Final

from ivalue._device.device import Device
from ivalue._support.display import describe
from ivalue._support.errors import InvalidValueError, TypeMismatchError
from ivalue._support.walk import MAX_DEPTH, Walk, level, too_deep
from ivalue._variants import Tag, builtin_scalar, classify, int64

# No value of another variant equals one of these, so each is its own token.
OWN_TOKENS: Final = frozenset({NoneType, int, str, Device})
_NUMBERS: Final = frozenset({bool, float, complex})

# A bound method keeps its object alive, and hashes and compares by the object's identity, in C.
identity_token: Final = partial(MethodType, id)


class _NaNToken:
    """Equal to no other token, and yet with a steady hash."""

    def __hash__(self) -> int:
        return 0


class _NamedTupleToken(tuple[object, ...]):
    """Remembers the key that it stands for, whose class could not be rebuilt from its members."""

    key: object


def token(value: Any, storing: bool = False, depth: int = 0) -> Any:
    """The token of `value`. When `storing` it as a key, refuse one that no lookup could find."""
    cls = type(value)
    if cls in OWN_TOKENS:
        return int64(value) if storing and cls is int else value
    if cls in _NUMBERS and value == value:
        return (cls, value)  # the class tells 1.0 from 1, and from True
    (_, builtin, _, equality), payload = classify(value)
    if equality == "identity":
        return identity_token(payload)
    if builtin is tuple:
        return _tuple_token(payload, storing, depth + 1)
    if equality == "members":
        raise TypeMismatchError(f"{describe(payload)} is unhashable, so it cannot be a key")
    if not _compares_as(builtin, payload):
        payload = builtin_scalar(payload)
    if builtin in OWN_TOKENS:
        return payload
    if payload == payload:
        return (builtin, payload)
    if storing:
        raise InvalidValueError("NaN cannot be a key, because it could never be found again")
    return _NaNToken()


def from_token(stored: Any) -> Any:
    """The payload that a stored token stands for."""
    cls = type(stored)
    if cls is tuple:
        return tuple(map(from_token, stored[1:])) if stored[0] is tuple else stored[1]
    if cls is MethodType:
        return stored.__self__
    return stored.key if cls is _NamedTupleToken else stored


def as_builtin_tuple(members: tuple[Any, ...]) -> tuple[Any, ...]:
    """`members`, without its subclass if that has its own idea of equality."""
    return members if _compares_as(tuple, members) else tuple(members)


def equal(left: object, right: object, walk: Walk | None = None) -> bool:
    """Whether two values are equal as IValues."""
    (kind, left), (other_kind, right) = classify(left), classify(right)
    if kind is not other_kind:
        return False
    if kind.equality != "members":
        return bool(token(left) == token(right))
    if left is right and kind.tag is not Tag.TUPLE:
        return True
    # The job names the right side, so that each pair of containers is compared once.
    return level(partial(_equal_members, right), id(right))(left, walk or Walk())


def _equal_members(right: Any, left: Any, walk: Walk) -> bool:
    if len(left) != len(right) or getattr(left, "_ivalue_type", None) is not getattr(
        right, "_ivalue_type", None
    ):
        return False
    if isinstance(left, dict):
        if all(map(_are_own_tokens, (left, right, left.values(), right.values()))):
            return dict.__eq__(left, right)
        theirs = dict(zip(_tokens(right), right.values()))
        try:
            left, right = left.values(), [theirs[key] for key in _tokens(left)]
        except KeyError:
            return False
    if _are_own_tokens(left) and _are_own_tokens(right):
        return list(left) == list(right)
    return all(equal(ours, theirs, walk) for ours, theirs in zip(left, right))


def _tokens(values: Any) -> Any:
    return values if _are_own_tokens(values) else map(token, values)


def _are_own_tokens(values: Any) -> bool:
    return OWN_TOKENS.issuperset(map(type, values))


def _tuple_token(members: tuple[object, ...], storing: bool, depth: int) -> Hashable:
    if depth > MAX_DEPTH:
        raise too_deep()
    made = (tuple, *[token(member, storing, depth) for member in members])
    if type(members) is tuple:
        return made
    named = _NamedTupleToken(made)
    named.key = members
    return named


def _compares_as(builtin: type, value: object) -> bool:
    cls: Any = type(value)
    return bool(cls.__eq__ is builtin.__eq__ and cls.__hash__ is builtin.__hash__)

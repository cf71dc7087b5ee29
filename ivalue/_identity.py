"""When two values are the same: the one place that holds each variant's rule.

A value's token is a hashable object that Python's own `hash` and `==` treat by that rule. Most
values are their own tokens. Every other token holds its value in `__self__`.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import partial
from itertools import repeat, tee
from operator import is_
from types import MethodType, NoneType
from typing import Any, Final

from ivalue._check.rules import tuple_like
from ivalue._device.device import Device
from ivalue._support.cache import Table
from ivalue._support.display import describe
from ivalue._support.errors import InvalidValueError, TypeMismatchError
from ivalue._support.walk import MAX_DEPTH, Walk, level, too_deep
from ivalue._variants import (
    SCALARS,
    Box,
    Kind,
    Tag,
    builtin_scalar,
    classify,
    classify_class,
    int64,
)

# No two of these classes have equal instances, so each instance is its own token.
OWN_TOKENS: Final = frozenset({NoneType, int, str, bytes, Device})

# A bound method keeps its object alive, and hashes and compares by the object's identity, in C.
identity_token: Final = partial(MethodType, id)


class _Token:
    """Equal only within one variant. It hashes as its value does, and equals that value too, so
    that code which reads a Dict's storage, such as OrderedDict's `==`, finds the key."""

    # With `__hash__` in a slot, as a C function, a lookup runs no Python code to get it.
    __slots__ = ("__hash__", "__self__", "_kind")

    __self__: object
    _kind: Kind

    def __eq__(self, other: Any) -> bool:
        if type(other) is _Token:
            if other.__self__ is self.__self__:
                return True
            kind, other = other._kind, other.__self__
        elif type(other) is _Alias:
            return bool(self == other._token)
        else:
            cls: type = type(other)
            kind = classify_class(cls)[0]
        return kind is self._kind and (
            other is self.__self__ or (kind.equality != "identity" and bool(other == self.__self__))
        )


def _new_token(value: object, kind: Kind) -> _Token:
    """A function, since an `__init__` would add a fifth to each lookup."""
    made: Any = _Token()
    made.__self__, made._kind, made.__hash__ = value, kind, hash(value).__index__
    return made  # type: ignore[no-any-return]


class _Alias:
    """The token of a payload, for a key that must come out as it was given: a NumPy scalar, say."""

    __slots__ = ("__self__", "_token")

    def __init__(self, key: object, token: object) -> None:
        self.__self__, self._token = key, token

    def __hash__(self) -> int:
        return hash(self._token)

    def __eq__(self, other: Any) -> bool:
        return bool(self._token == (other._token if type(other) is _Alias else other))


class _NaNToken:
    """Equal to no other token, and yet with a steady hash."""

    def __init__(self, value: object) -> None:
        self.__self__ = value

    def __hash__(self) -> int:
        return 0


class TupleToken(tuple[object, ...]):
    """The tokens of a tuple's members, where the tuple cannot be its own."""

    __self__: object


_FALSE, _TRUE = (_new_token(value, SCALARS[bool]) for value in (False, True))
_OBJECT: Final = classify_class(object)[0]
_IS_OBJECT: Final = Table[type, bool](
    lambda cls: classify_class(cls)[0] is _OBJECT and not issubclass(cls, Box)
)


def _keeps_to_itself(cls: Any) -> bool:
    """Whether each instance is its own token, since it can equal no value of another variant.

    That is known of an object whose `==` is identity, as an Enum's is, and of a date or a time.
    """
    if cls in OWN_TOKENS:
        return cls is not int  # which must also fit in 64 bits
    owner = next(base for base in cls.__mro__ if "__eq__" in vars(base))
    is_known = owner is object or owner.__module__ == "datetime"
    hash_is_safe = cls.__hash__ in (owner.__hash__, Enum.__hash__)
    looks_like_a_token = hasattr(cls, "__self__") or "__getattr__" in dir(cls)
    return _IS_OBJECT[cls] and is_known and hash_is_safe and not looks_like_a_token


KEEPS_TO_ITSELF: Final = Table(_keeps_to_itself)


def token(value: Any, storing: bool = False, depth: int = 0) -> Any:
    """The token of `value`. When `storing` it as a key, refuse one that no lookup could find."""
    cls = type(value)
    if cls in OWN_TOKENS:
        return int64(value) if storing and cls is int else value
    if cls is float and value == value:
        return _new_token(value, SCALARS[float]) if value.is_integer() else value
    if cls is bool:
        return _TRUE if value else _FALSE
    if _IS_OBJECT[cls]:
        try:
            return value if KEEPS_TO_ITSELF[cls] else _new_token(value, _OBJECT)
        except TypeError, ValueError:  # it is unhashable
            return identity_token(value)
    kind, payload = classify(value)
    if kind.equality == "value":
        return _scalar_token(kind, payload, storing)
    if kind.tag is Tag.TUPLE:
        return _tuple_token(payload, storing, depth + 1)
    if kind.equality == "members":
        raise TypeMismatchError(f"{describe(payload)} is unhashable, so it cannot be a key")
    if kind.equality == "its own":  # which came in a box
        return token(payload)
    return (
        _new_token(payload, kind) if hashes_by_identity(type(payload)) else identity_token(payload)
    )


def key_token(key: object) -> Any:
    """The token to store for `key`, from which `from_token` gives `key` itself."""
    made = token(key, storing=True)
    return made if from_token(made) is key else _Alias(key, made)


def from_token(stored: Any) -> Any:
    """The value that a token stands for."""
    return getattr(stored, "__self__", stored)


def from_tokens(tokens: Iterable[object]) -> Iterator[Any]:
    """`from_token` of each. No Python code runs, so no other thread gets a turn."""
    return map(getattr, (twins := tee(tokens))[0], repeat("__self__"), twins[1])


def hashes_by_identity(cls: Any) -> bool:
    """Whether this is a class of torch's tensors, which a plain dict already tells apart."""
    return getattr(cls.__hash__, "__module__", None) == "torch._tensor"


def compares_as(builtin: type, cls: Any) -> bool:
    """Whether a subclass keeps the equality of its builtin."""
    return bool(cls.__eq__ is builtin.__eq__ and cls.__hash__ is builtin.__hash__)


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
    our_type, their_type = (getattr(side, "_ivalue_type", None) for side in (left, right))
    if len(left) != len(right) or our_type is not their_type:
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


def _scalar_token(kind: Kind, payload: Any, storing: bool) -> object:
    if not compares_as(kind.cls, type(payload)):
        payload = builtin_scalar(payload)
    if payload != payload:
        if storing:
            raise InvalidValueError("NaN cannot be a key, because it could never be found again")
        return _NaNToken(payload)
    is_builtin = type(payload) is kind.cls and kind.cls is not complex
    return token(payload) if is_builtin else _new_token(payload, kind)


def _tuple_token(members: tuple[object, ...], storing: bool, depth: int) -> object:
    if depth > MAX_DEPTH:
        raise too_deep()
    tokens = [token(member, storing, depth) for member in members]
    if type(members) is tuple and all(map(is_, tokens, members)):
        return members
    made, payloads = TupleToken(tokens), [*map(from_token, tokens)]
    if not compares_as(tuple, type(members)):
        made.__self__ = tuple(payloads)
    else:
        made.__self__ = tuple_like(members, payloads)
    return made

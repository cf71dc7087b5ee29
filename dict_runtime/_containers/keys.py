"""How a Dict checks and stores its keys."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Final

from ivalue import Device, Error, IValue, OpaqueType, TupleType, Type, VariadicTupleType, as_type
from ivalue.runtime import (
    ANY,
    TENSOR,
    Checker,
    alternatives,
    as_builtin_tuple,
    checker,
    code,
    from_token,
    identity_token,
    token,
    tuple_checker,
)

_OWN_TOKENS: Final = checker(as_type(int | str | Device | None))


def needs_tokens(key_type: Type) -> bool:
    """Whether a Dict must store tokens, because `dict` would get these keys wrong."""
    return key_type.contains(lambda part: part is TENSOR or part is ANY)


def takes_boxes(slot: Type) -> bool:
    """Whether a slot holds IValues themselves, where others hold their payloads."""
    return any(map(_is_ivalue_type, alternatives(slot)))


def _is_ivalue_type(type: Type) -> bool:
    return isinstance(type, OpaqueType) and issubclass(type.cls, IValue)


@lru_cache(maxsize=1024)
def key_checker(key_type: Type) -> Checker:
    """Checks a key, and returns what a Dict stores for it."""
    if not needs_tokens(key_type):
        return _bare(key_type)
    if key_type is ANY:
        return Checker(lambda key: token(key, storing=True), _OWN_TOKENS.guard, True)
    check = checker(key_type).check
    if key_type is TENSOR:
        return Checker(lambda key: identity_token(check(key)))
    return Checker(lambda key: token(check(key), storing=True))


def key_finder(key_type: Type) -> Callable[[Any], Hashable]:
    """Gives the token to look for, in a Dict that stores tokens. A wrong key simply misses."""
    if key_type is TENSOR:
        return lambda key: key if key is None else identity_token(key)
    if key_type is ANY:
        return token
    store = key_checker(key_type).check

    def find(key: object) -> Any:
        try:
            return store(key)
        except Error:
            return None

    return find


def _bare(key_type: Type) -> Checker:
    if isinstance(key_type, TupleType | VariadicTupleType):
        tuples = tuple_checker(key_type, list(map(_bare, key_type.children)))

        def check_tuple(key: Any) -> Any:
            key = tuples.check(key)
            return key if type(key) is tuple else as_builtin_tuple(key)

        return Checker(check_tuple, tuples.guard)

    values = checker(key_type)
    if _is_ivalue_type(key_type):

        def check_box(key: Any) -> Any:
            token(values.check(key)._value, storing=True)
            return key

        return Checker(check_box)

    def check(key: Any) -> Any:
        return from_token(token(values.check(key), storing=True))

    if key_type in (as_type(float), as_type(complex)):
        return Checker(check, code("({fits} and $ == $)", fits=values.guard))
    return Checker(check, values.guard, True)

"""Which types may key a Dict, and how their keys are stored."""

from collections.abc import Callable, Collection, Hashable
from functools import lru_cache
from operator import eq
from typing import Any, Final

from ivalue._check.checker import Checker
from ivalue._check.rules import checker, tuple_checker
from ivalue._identity import OWN_TOKENS, as_builtin_tuple, from_token, identity_token, token
from ivalue._ivalue import IValue
from ivalue._support.errors import Error
from ivalue._types.model import (
    ANY,
    BOOL,
    COMPLEX,
    DEVICE,
    FLOAT,
    INT,
    STR,
    TENSOR,
    OpaqueType,
    TupleType,
    Type,
    VariadicTupleType,
    alternatives,
)

# Among values of one of these types, Python's own hash and equality follow the variant's rule.
_BARE: Final = (BOOL, INT, FLOAT, COMPLEX, STR, DEVICE)
_TOKENISED: Final = (TENSOR, ANY)
SIMPLE_KEY_TYPES: Final = _BARE + _TOKENISED


def needs_tokens(key_type: Type) -> bool:
    """Whether a Dict must store tokens, because `dict` would get these keys wrong."""
    return key_type.contains(_TOKENISED.__contains__)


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
        return Checker(lambda key: token(key, storing=True), set(OWN_TOKENS))
    check = checker(key_type).check
    if key_type is TENSOR:
        return Checker(lambda key: identity_token(check(key)), set())
    return Checker(lambda key: token(check(key), storing=True), set())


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

        return Checker(check_tuple, set(), tuples.together)

    values = checker(key_type)
    if _is_ivalue_type(key_type):

        def check_box(key: Any) -> Any:
            token(values.check(key)._value, storing=True)
            return key

        return Checker(check_box, set())

    cls: Any = next(iter(values.sure))

    def check(key: Any) -> Any:
        given: type = type(key)
        if given is cls and (key.bit_length() < 64 if cls is int else key == key):
            return key
        return from_token(token(values.check(key), storing=True))

    def none_is_nan(given: type, keys: Collection[Any]) -> bool:
        return given is cls and all(map(eq, keys, keys))

    return Checker(check, set(), none_is_nan) if cls in (float, complex) else Checker(check, {cls})

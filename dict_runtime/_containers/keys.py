"""How a Dict stores its keys: as they are where `dict` gets them right, and else as tokens."""

from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import Any, Final

from ivalue import (
    BoolValue,
    Device,
    DeviceValue,
    Error,
    IntValue,
    IValue,
    LiteralType,
    NoneValue,
    OpaqueType,
    StringValue,
    TupleType,
    Type,
    UnionType,
    VariadicTupleType,
    as_type,
)
from ivalue.runtime import (
    ANY,
    KEEPS_TO_ITSELF,
    NONE,
    TENSOR,
    Checker,
    Table,
    alternatives,
    checker,
    classify_class,
    code,
    compares_as,
    from_token,
    hashes_by_identity,
    identity_token,
    key_token,
    token,
    tuple_checker,
    union_checker,
    union_of,
)

_FLOAT, _COMPLEX = as_type(float), as_type(complex)
_NUMBERS: Final = {as_type(cls) for cls in (bool, int, float, complex)}
_OWN_TOKENS: Final = as_type(int | float | str | bytes | Device | None)  # but for whole floats
_HAS_A_FRACTION: Final = "$ % 1 > 0"  # which is also false of NaN and the infinities
_IS_NOT_NAN: Final = "$ == $"
_IVALUE: Final = as_type(IValue)
_SURE_KEYS: Final = {NoneValue, BoolValue, IntValue, StringValue, DeviceValue}  # none is NaN
_IS_TORCH_TENSOR: Final = Table(hashes_by_identity)


def needs_tokens(key_type: Type) -> bool:
    """Whether `dict` could merge two keys of this type that differ as IValues, or fail on one."""
    if isinstance(key_type := _widened(key_type), OpaqueType):
        cls, kind = key_type.cls, classify_class(key_type.cls)[0]
        if type(cls).__instancecheck__ is not type.__instancecheck__ or cls is object:
            return True  # an abstract class, whose instances may be of any variant
        return kind.cls is tuple or (kind.equality == "value" and not compares_as(kind.cls, cls))
    pairs = combinations(alternatives(key_type), 2)
    return (
        key_type in (ANY, TENSOR)
        or any(map(needs_tokens, key_type.children))
        or any(_may_be_equal(*pair) or _may_be_equal(*pair[::-1]) for pair in pairs)
    )


def takes_boxes(slot: Type) -> bool:
    """Whether a slot holds IValues themselves, where others hold their payloads."""
    return any(map(_is_ivalue_type, alternatives(slot)))


@lru_cache(maxsize=1024)
def key_checker(key_type: Type) -> Checker:
    """Checks a key, and returns what a Dict stores for it."""
    check, as_tokens = checker(key_type).check, needs_tokens(key_type)
    if key_type is TENSOR:
        guard = code("{is_torch_tensor}[type($)]", is_torch_tensor=_IS_TORCH_TENSOR)
        return Checker(lambda key: _tensor_token(check(key)), guard, by_class=True)

    def store(key: object) -> object:
        key = check(key)
        if as_tokens:
            return key_token(key)
        stored = token(key, storing=True)  # which refuses what cannot be a key
        return key if has_boxes else from_token(stored)

    has_boxes = key_type.contains(_is_ivalue_type)
    unchanged = _stored_unchanged(key_type, as_tokens)
    return Checker(key_token if key_type is ANY else store, unchanged.guard, unchanged.by_class)


def key_finder(key_type: Type) -> Callable[[Any], object]:
    """Gives the token to look for, in a Dict that stores tokens. A wrong key simply misses."""
    if key_type in (ANY, TENSOR):
        return token if key_type is ANY else _tensor_token
    store = key_checker(key_type).full_check

    def find(key: object) -> object:
        try:
            return store(key)
        except Error:
            return token(key)

    return find


def _tensor_token(key: Any) -> object:
    """torch's tensors stay as they are, so that torch's C++ finds them in the Dict's storage."""
    return key if key is None or _IS_TORCH_TENSOR[type(key)] else identity_token(key)


def _stored_unchanged(key_type: Type, as_tokens: bool) -> Checker:
    """A Checker whose guard is true only of keys that are stored as they are."""
    if key_type is ANY:
        commonest = _stored_unchanged(as_type(int | float | str), as_tokens)
        guard = code("({fits} or {own}[type($)])", fits=commonest.guard, own=KEEPS_TO_ITSELF)
        return Checker(commonest.full_check, guard)
    if isinstance(key_type, UnionType | TupleType | VariadicTupleType):
        combine = union_checker if isinstance(key_type, UnionType) else tuple_checker
        return combine(key_type, [_stored_unchanged(part, as_tokens) for part in key_type.children])
    values = checker(key_type)
    if as_tokens and not _widened(key_type).is_subtype_of(_OWN_TOKENS):
        return Checker(values.full_check)
    if key_type is _IVALUE:
        return Checker(values.full_check, code("type($) in {sure}", sure=_SURE_KEYS), True)
    if _is_ivalue_type(key_type):
        return Checker(values.full_check)
    if key_type in (_FLOAT, _COMPLEX):
        test = _HAS_A_FRACTION if as_tokens else _IS_NOT_NAN
        return Checker(values.full_check, code(f"({{fits}} and {test})", fits=values.guard))
    return values


def _widened(type: Type) -> Type:
    """`type`, with classes in place of any literals among its members."""
    return union_of(
        it.widened() if isinstance(it, LiteralType) else it for it in alternatives(type)
    )


def _may_be_equal(one: Type, other: Type) -> bool:
    """Whether Python's `==` may hold between values of these types, where IValue's does not."""
    if isinstance(one, OpaqueType):
        cls: Any = one.cls
        has_own_equality = cls.__eq__ is not object.__eq__ and cls is not bytes
        return has_own_equality and other is not NONE
    tuples = TupleType | VariadicTupleType
    return {one, other} <= _NUMBERS or (isinstance(one, tuples) and isinstance(other, tuples))


def _is_ivalue_type(type: Type) -> bool:
    return isinstance(type, OpaqueType) and issubclass(type.cls, IValue)

"""What a slot of each type may hold. Each type is compiled once, into a Checker."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import is_
from typing import Any, Final

from ivalue._check.checker import Checker
from ivalue._check.mismatch import mismatch, most_telling
from ivalue._check.records import named_tuple_checker, typed_dict_checker
from ivalue._support.codegen import code, join
from ivalue._support.display import describe
from ivalue._support.errors import Error, TypeMismatchError, set_aside
from ivalue._support.walk import each
from ivalue._types.model import (
    ANY,
    TENSOR,
    DictType,
    ListType,
    LiteralType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    TypedDictType,
    UnionType,
    VariadicTupleType,
    is_plain_container,
    nearest_member,
)
from ivalue._variants import INT_FITS, SCALARS, Box, classify

_MOST_LEARNT: Final = 32  # classes that one guard remembers
_MOST_GUARDED: Final = 64  # parts of a type that one guard tests
# A guard reads a shared container each time that it meets it, so its work must be bounded. These
# are the longest containers that it reads, from the innermost level outwards.
_LONGEST_GUARDED: Final = (64, 16, 16, 8)
_ANYTHING: Final = Checker(lambda value: value, code("True"), by_class=True)
_WIDENED_FROM: Final[dict[type, tuple[type, ...]]] = {float: (int,), complex: (int, float)}


@lru_cache(maxsize=1024)
def checker(expected: Type) -> Checker:
    """The Checker of `expected`."""
    match expected:
        case UnionType(members):
            return union_checker(expected, [checker(member) for member in members])
        case TupleType() | VariadicTupleType():
            return tuple_checker(expected, [checker(child) for child in expected.children])
        case ListType(plain=True) | DictType(plain=True):
            return _plain_container(expected)
        case ListType() | DictType():
            return _by_class(
                expected, lambda value: isinstance(value, Typed) and value._ivalue_type is expected
            )
        case LiteralType():
            return _literal(expected)
        case TypedDictType():
            return typed_dict_checker(expected, checker)
        case OpaqueType(cls) if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return named_tuple_checker(expected, checker)
        case OpaqueType():
            return _opaque(expected)
    if expected is TENSOR:
        return _by_class(
            expected, lambda value: not isinstance(value, Box) and classify(value)[0].type is TENSOR
        )
    return _ANYTHING if expected is ANY else _scalar(expected)


def holds(expected: Type, value: object) -> bool:
    """Whether a slot of the type `expected` takes `value` as it is."""
    with suppress(Error):
        return checker(expected).check(value) is value
    return False


def tuple_checker(expected: Type, members: list[Checker]) -> Checker:
    """Checks a tuple member by member. It is rebuilt only if one of them changes."""
    variadic = isinstance(expected, VariadicTupleType)

    def check(value: Any) -> Any:
        if not isinstance(value, tuple) or not (variadic or len(value) == len(members)):
            raise mismatch(expected, value)
        if variadic:
            checked = members[0].members(value)
        else:
            turns = iter(members)
            checked = each(lambda member: next(turns).check(member), value)
        return tuple_like(value, checked)

    if expected._size > _MOST_GUARDED:
        return Checker(check)
    if variadic:
        parts = [
            code(f"len($) <= {_LONGEST_GUARDED[0]} and {{passes}}($)", passes=members[0].passes)
        ]
    else:
        parts = [code(f"len($) == {len(members)}")]
        parts += [member.guard.of(f"$[{position}]") for position, member in enumerate(members)]
    return Checker(check, code("(type($) is tuple and {all})", all=join(" and ", parts)))


def union_checker(expected: Type, members: list[Checker]) -> Checker:
    """Keeps a value that any member takes as it is. Otherwise the first that takes it converts."""

    by_type = dict(zip(expected.children, members))

    def check(value: Any) -> Any:
        converted, errors = [], []
        # To try the member that names its class first spares a long union the others' errors.
        own = nearest_member(expected, type(value))
        for member in chain([by_type[own]] if own else [], members):
            try:
                checked = member.check(value)
            except Error as error:
                errors.append(set_aside(error))
                continue
            if checked is value:
                return value
            converted.append(checked)
        if converted:
            return converted[0]
        raise most_telling(errors, expected, value)

    if expected._size > _MOST_GUARDED:
        return Checker(check)
    guard = code("({any})", any=join(" or ", [member.guard for member in members]))
    return Checker(check, guard, all(member.by_class for member in members))


def tuple_like(original: tuple[object, ...], members: Sequence[object]) -> Any:
    """A tuple of `members`, with the class and the attributes of `original`."""
    if all(map(is_, members, original)):
        return original
    try:
        made = tuple.__new__(type(original), members)  # its own `__new__` may take anything
    except TypeError:  # it is written in C, as `torch.Size` and the result of `topk` are
        try:
            return type(original)(members)
        except TypeError:  # the type at hand has asked for members that it cannot hold
            return tuple(members)
    if attributes := getattr(original, "__dict__", None):
        vars(made).update(attributes)
    return made


def _scalar(expected: Type) -> Checker:
    cls = next((cls for cls, kind in SCALARS.items() if kind.type is expected), None)
    if cls is None:
        raise TypeMismatchError(f"the type variable {expected} has no value; name a type here")
    narrower = _WIDENED_FROM.get(cls, ())

    def check(value: Any) -> Any:
        number = value
        if type(value) not in narrower:  # before `classify`: a float may hold an int past 64 bits
            kind, number = classify(value)
            if isinstance(value, Box) or kind.cls not in (cls, *narrower):
                raise mismatch(expected, value)
            if kind.cls is cls:
                return number
        try:
            if (wide := cls(number)) == number or number != number:
                return wide
        except OverflowError:
            pass
        raise TypeMismatchError(
            f"expected {expected}, got {describe(number)}, which no {expected} holds exactly"
        )

    return Checker(check, INT_FITS if cls is int else code("type($) is {cls}", cls=cls), True)


def _literal(expected: LiteralType) -> Checker:
    allowed: dict[type, set[object]] = {}
    for literal in expected.values:
        allowed.setdefault(type(literal), set()).add(literal)

    def check(value: Any) -> Any:
        payload = value if isinstance(value, Box | int) else classify(value)[1]
        if payload not in allowed.get(type(payload), ()):
            raise mismatch(expected, value)
        return payload

    tests = [
        code("type($) is {cls} and $ in {allowed}", cls=c, allowed=allowed[c]) for c in allowed
    ]
    return Checker(check, code("({any})", any=join(" or ", tests)))


def _by_class(expected: Type, fits: Callable[[object], bool]) -> Checker:
    """For a type whose test depends on the value's class alone. The guard learns which pass."""
    accepted_classes: set[type] = set()

    def check(value: Any) -> Any:
        if not fits(value):
            raise mismatch(expected, value)
        _learn(accepted_classes, value)
        return value

    return Checker(check, code("type($) in {classes}", classes=accepted_classes), True)


def _learn(accepted_classes: set[type], value: object) -> None:
    if len(accepted_classes) < _MOST_LEARNT:
        accepted_classes.add(type(value))


def _opaque(expected: OpaqueType) -> Checker:
    """The members of a collection are checked as a plain list's are: now, and with no change."""
    cls: Any = expected.cls
    parts = [*map(checker, expected.arguments)]

    def check(value: Any) -> Any:
        if not isinstance(value, cls):
            raise mismatch(expected, value)
        if len(parts) == 2:
            parts[1].members([*value.values()], parts[0].keys([*value]))
        elif parts and isinstance(value, Collection):  # to read an iterator would use it up
            parts[0].members([*value])
        return value

    return Checker(check) if parts else Checker(check, code("type($) is {cls}", cls=cls), True)


def _plain_container(expected: ListType | DictType) -> Checker:
    """Checks the members without converting them, and keeps the caller's object."""
    cls: Any = list if isinstance(expected, ListType) else dict
    keys, values = checker(expected.children[0]), checker(expected.children[-1])
    nested = _plain_levels(expected) > 1

    def check(value: Any) -> Any:
        if not isinstance(value, cls):
            raise mismatch(expected, value)
        own_type = value._ivalue_type if isinstance(value, Typed) else None
        if own_type and not own_type.contains(_is_any):
            if own_type.is_subtype_of(expected):
                return value
            if not expected.contains(_is_any):  # its members may fit, but later writes would not
                raise mismatch(expected, value)
        members, names = (value, None) if cls is list else (value.values(), keys.keys(value))
        if not values.passes(members):
            each(_once_each(values.check) if nested else values.check, members, names)
        return value

    if _plain_levels(expected) > len(_LONGEST_GUARDED):
        return Checker(check)
    longest = _LONGEST_GUARDED[_plain_levels(expected) - 1]
    fit = "{values}($)" if cls is list else "{keys}($) and {values}($.values())"
    text = f"(type($) is {{cls}} and len($) <= {longest} and {fit})"
    return Checker(check, code(text, cls=cls, keys=keys.passes, values=values.passes))


@lru_cache(maxsize=1024)
def _plain_levels(type: Type) -> int:
    return is_plain_container(type) + max(map(_plain_levels, type.children), default=0)


def _once_each(check: Callable[[Any], Any]) -> Callable[[Any], None]:
    """Checks the row of `[row] * 1000` once."""
    seen: set[int] = set()

    def check_new(value: object) -> None:
        if id(value) not in seen:
            seen.add(id(value))
            check(value)

    return check_new


def _is_any(type: Type) -> bool:
    return type is ANY

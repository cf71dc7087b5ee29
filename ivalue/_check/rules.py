"""What a slot of each type may hold. Each type is compiled once, into a Checker."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from operator import countOf, is_, itemgetter
from typing import Any, Final

from ivalue._check.checker import Checker
from ivalue._check.mismatch import mismatch, most_telling
from ivalue._support.display import describe, path_step
from ivalue._support.errors import Error, TypeMismatchError
from ivalue._support.walk import each, flatten
from ivalue._types.model import (
    ANY,
    TENSOR,
    DictType,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    Typed,
    UnionType,
    VariadicTupleType,
)
from ivalue._variants import SCALARS, Box, Tag, classify

_MAX_LEARNT: Final = 32
_SCALAR_CLASSES: Final = {kind.type: cls for cls, kind in SCALARS.items()}
_NARROWER: Final[dict[type, tuple[Tag, ...]]] = {float: (Tag.INT,), complex: (Tag.INT, Tag.DOUBLE)}


@lru_cache(maxsize=1024)
def checker(expected: Type) -> Checker:
    """The Checker of `expected`."""
    match expected:
        case UnionType(members):
            return _union(expected, [checker(member) for member in members])
        case TupleType() | VariadicTupleType():
            return tuple_checker(expected, [checker(child) for child in expected.children])
        case ListType(plain=True) | DictType(plain=True):
            return _plain_container(expected)
        case ListType() | DictType():
            return _by_class(
                expected, lambda value: isinstance(value, Typed) and value._ivalue_type is expected
            )
        case OpaqueType(cls):
            return _opaque(expected, cls)
    if expected is TENSOR:
        return _by_class(
            expected, lambda value: not isinstance(value, Box) and classify(value)[0].type is TENSOR
        )
    return _any() if expected is ANY else _scalar(expected)


def tuple_checker(expected: Type, members: list[Checker]) -> Checker:
    """Checks a tuple member by member. It is rebuilt only if one of them changes."""
    variadic = isinstance(expected, VariadicTupleType)
    sure_at = [] if variadic else [*enumerate(member.sure for member in members)]

    def check(value: Any) -> Any:
        if type(value) is tuple and len(value) == len(sure_at):
            for position, sure in sure_at:
                member = value[position]
                if type(member) not in sure or (type(member) is int and member.bit_length() > 63):
                    break
            else:
                return value
        if not isinstance(value, tuple) or not (variadic or len(value) == len(members)):
            raise mismatch(expected, value)
        checked = members[0].members(value) if variadic else check_in_turn(value)
        if checked is value or all(map(is_, checked, value)):
            return value
        return tuple_like(value, checked)

    def check_in_turn(value: tuple[object, ...]) -> list[object]:
        checked: list[object] = []
        try:
            for member, given in zip(members, value):
                checked.append(member.check(given))
        except Error as error:
            error.within(path_step(len(checked)))
            raise
        return checked

    def together(cls: type, rows: Collection[Any]) -> bool:
        if cls is not tuple:
            return False
        if variadic:
            return members[0].passes(flatten(rows))
        return countOf(map(len, rows), len(members)) == len(rows) and all(
            member.passes([*map(itemgetter(position), rows)])
            for position, member in enumerate(members)
        )

    return Checker(check, set(), together)


def tuple_like(original: tuple[object, ...], members: Iterable[object]) -> Any:
    """A tuple of `members`. A named tuple keeps its class."""
    return getattr(type(original), "_make", tuple)(members)


def _scalar(expected: Type) -> Checker:
    cls = _SCALAR_CLASSES.get(expected)
    if cls is None:
        raise TypeMismatchError(f"the type variable {expected} has no value; name a type here")
    wanted, narrower = SCALARS[cls].tag, _NARROWER.get(cls, ())

    def check(value: Any) -> Any:
        given: type = type(value)
        if given is cls and (cls is not int or value.bit_length() < 64):
            return value
        if given is int and cls is not int:  # a float may hold it, though it is past 64 bits
            tag, payload = Tag.INT, value
        else:
            (tag, *_), payload = classify(value)
        if isinstance(value, Box) or (tag is not wanted and tag not in narrower):
            raise mismatch(expected, value)
        return payload if tag is wanted else _widen(payload, cls)

    return Checker(check, {cls})


def _widen(number: Any, cls: Any) -> object:
    if isinstance(number, float) or (number.bit_length() < 1024 and cls(number) == number):
        return cls(number)
    name = cls.__name__
    raise TypeMismatchError(
        f"expected {name}, got {describe(number)}, which no {name} holds exactly"
    )


def _any() -> Checker:
    sure = set(SCALARS)

    def check(value: Any) -> Any:
        if isinstance(value, Box):
            return value
        payload = classify(value)[1]
        if payload is value and not isinstance(value, int):
            _learn(sure, value)
        return payload

    return Checker(check, sure)


def _by_class(expected: Type, fits: Callable[[object], bool]) -> Checker:
    """For a type whose test depends on the value's class alone."""
    sure: set[type] = set()

    def check(value: Any) -> Any:
        if type(value) not in sure:
            if not fits(value):
                raise mismatch(expected, value)
            _learn(sure, value)
        return value

    return Checker(check, sure)


def _opaque(expected: Type, cls: type) -> Checker:
    def check(value: Any) -> Any:
        if not isinstance(value, cls):
            raise mismatch(expected, value)
        return value

    return Checker(check, {cls})


def _plain_container(expected: ListType | DictType) -> Checker:
    """Checks the members without converting them, and keeps the caller's object."""
    cls: Any = list if isinstance(expected, ListType) else dict
    keys, values = checker(expected.children[0]), checker(expected.children[-1])
    nested = expected.children[-1].contains(is_plain_container)

    def check(value: Any) -> Any:
        if not isinstance(value, cls):
            raise mismatch(expected, value)
        if (
            isinstance(value, Typed)
            and value._ivalue_type
            and not value._ivalue_type.contains(_is_any)
        ):
            if value._ivalue_type.is_subtype_of(expected):
                return value
            if not expected.contains(_is_any):  # its members may fit, but later writes would not
                raise mismatch(expected, value)
        members, names = (value, None) if cls is list else (value.values(), keys.keys(value))
        if not values.passes(members):
            each(_once_each(values.check) if nested else values.check, members, names)
        return value

    def together(given: type, rows: Collection[Any]) -> bool:
        return given is cls is list and values.passes(flatten(rows))

    return Checker(check, set(), together)


def _once_each(check: Callable[[Any], Any]) -> Callable[[Any], None]:
    """Checks the row of `[row] * 1000` once."""
    seen: set[int] = set()

    def check_new(value: object) -> None:
        if id(value) not in seen:
            seen.add(id(value))
            check(value)

    return check_new


def _union(expected: Type, members: list[Checker]) -> Checker:
    sure = set[type]().union(*(member.sure for member in members))

    def check(value: Any) -> Any:
        if type(value) in sure and (type(value) is not int or value.bit_length() < 64):
            return value
        converted, errors = [], []
        for member in members:
            try:
                checked = member.check(value)
            except Error as error:
                errors.append(error)
                continue
            if checked is value:
                if type(value) in member.sure:
                    _learn(sure, value)
                return value
            converted.append(checked)
        if converted:
            return converted[0]
        raise most_telling(errors, expected, value)

    return Checker(check, sure)


def is_plain_container(type: Type) -> bool:
    return isinstance(type, ListType | DictType) and type.plain


def _is_any(type: Type) -> bool:
    return type is ANY


def _learn(sure: set[type], value: object) -> None:
    if len(sure) < _MAX_LEARNT:
        sure.add(type(value))

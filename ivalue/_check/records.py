"""The checks of named tuples and TypedDicts, whose fields may name their own class."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, Final

from ivalue._check.checker import Checker
from ivalue._check.mismatch import mismatch
from ivalue._support.display import path_step, show
from ivalue._support.errors import Error, InvalidValueError, TypeMismatchError, did_you_mean
from ivalue._support.walk import Walk, level
from ivalue._types.model import LiteralType, OpaqueType, Type, TypedDictType

type _Check = Callable[[Any], Any]
type _Compile = Callable[[Type], Checker]

# A check takes only a value, so that a write stays quick. One that recurs keeps its walk here.
_WALK: Final[ContextVar[Walk | None]] = ContextVar("walk", default=None)


def named_tuple_checker(expected: OpaqueType, checker: _Compile) -> Checker:
    def compile_fields() -> _Check:
        assert expected.fields
        return checker(expected.fields).full_check

    return _record(expected, expected.cls, compile_fields)


def typed_dict_checker(expected: TypedDictType, checker: _Compile) -> Checker:
    """Checks the entries without converting them, and keeps the caller's dict."""

    def compile_entries() -> _Check:
        types, _, extra = expected.entries
        checks = {key: checker(types[key]).check for key in keys_in_trial_order(expected)}
        check_keys = key_check(expected)

        def check_entries(value: dict[Any, Any]) -> object:
            check_keys(value)
            others = dict.fromkeys(value, checker(extra).check) if extra else None
            try:
                for key, check in (others | checks if others else checks).items():
                    if key in value:
                        check(value[key])
            except Error as error:
                error.within(path_step(key))
                raise
            return value

        return check_entries

    return _record(expected, dict, compile_entries)


def keys_in_trial_order(expected: TypedDictType) -> list[str]:
    """Literals come first, so that a union of TypedDicts soon knows which one it has."""
    types = expected.entries.types
    return sorted(types, key=lambda key: not isinstance(types[key], LiteralType))


def key_check(expected: TypedDictType) -> Callable[[Any], None]:
    """A function that raises unless a mapping has the keys that `expected` asks for."""
    types, required, extra = expected.entries
    known = frozenset(types)

    def check_keys(value: Any) -> None:
        if not known.issuperset(keys := value.keys()):
            for key in keys:
                if not (isinstance(key, str) and (extra or key in known)):
                    advice = did_you_mean(key, types, f"; its keys are {show([*types])}")
                    raise TypeMismatchError(f"{show(expected)} has no key {show(key)}{advice}")
        if not required.issubset(keys):
            missing = next(key for key in types if key in required and key not in keys)
            raise TypeMismatchError(f"{show(expected)} needs the key {show(missing)}")

    return check_keys


def _record(expected: Type, cls: type, compile_contents: Callable[[], _Check]) -> Checker:
    @cache
    def contents() -> _Check:  # only at the first value, when all the names in quotes exist
        check = compile_contents()
        return _walked(check) if expected in reachable(expected) else check

    def check(value: Any) -> Any:
        if not isinstance(value, cls):
            raise mismatch(expected, value)
        return contents()(value)

    return Checker(check)


def _walked(check: _Check) -> _Check:
    """`check`, run once for each value. It refuses a cycle, and nesting past the limit."""
    step = level(lambda value, walk: check(value))

    def check_once(value: object) -> object:
        if walk := _WALK.get():
            return step(value, walk)
        outside = _WALK.set(walk := Walk())
        try:
            return step(value, walk)
        except RecursionError:
            raise InvalidValueError("nested too deeply for Python's stack") from None
        finally:
            _WALK.reset(outside)

    return check_once


def reachable(type: Type) -> set[Type]:
    """The types of all that a value of `type` may hold, through the fields of classes too."""
    seen, waiting = set[Type](), [*_parts(type)]
    while waiting:
        if (part := waiting.pop()) not in seen:
            seen.add(part)
            waiting += _parts(part)
    return seen


def _parts(type: Type) -> tuple[Type, ...]:
    if isinstance(type, TypedDictType):
        types, _, extra = type.entries
        return (*types.values(), *filter(None, [extra]))
    return type.fields.members if isinstance(type, OpaqueType) and type.fields else type.children

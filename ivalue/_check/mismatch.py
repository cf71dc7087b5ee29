"""The error for a value of the wrong type."""

from ivalue._support.display import clip, describe, show
from ivalue._support.errors import Error, InvalidValueError, TypeMismatchError, did_you_mean
from ivalue._types.model import (
    DEVICE,
    DictType,
    ListType,
    LiteralType,
    Type,
    TypedDictType,
    TypeVariable,
    alternatives,
)
from ivalue._variants import Box


def mismatch(expected: Type, value: object) -> TypeMismatchError:
    """The error for a `value` that is not an `expected`, with the fix if there is a likely one."""
    advice = ""
    members = alternatives(expected)
    if isinstance(value, Box):
        advice = "; take the payload out of its box"
    elif isinstance(value, str) and (word := did_you_mean(value, _words(expected))):
        advice = word
    elif DEVICE in members and isinstance(value, str | int) and not isinstance(value, bool):
        advice = f"; write Device({show(value)})"
    elif any(_is_convertible(value, member) for member in members):
        generic = expected.contains(lambda part: isinstance(part, TypeVariable))
        advice = f"; copy it with convert(value{'' if generic else f', {show(expected)}'})"
    return TypeMismatchError(f"expected {show(expected)}, got {describe(value)}{advice}")


def most_telling(errors: list[Error], union: Type, value: object) -> Error:
    """Of the errors of a union's members, the one that got furthest into `value`."""
    specific = [error for error in errors if error.path or not isinstance(error, TypeError)]
    if specific:
        # A wrong literal is how a TypedDict says that the value is another member's.
        best = max(specific, key=lambda it: ("expected Literal" not in it.reason, len(it.path)))
        if _words(union) and not best.path:
            return InvalidValueError(f"expected {show(union)}; {best.reason}")
        return best
    if isinstance(value, dict):  # a TypedDict names the key that is wrong
        records = [show(it) for it in alternatives(union) if isinstance(it, TypedDictType)]
        if reasons := [it.reason for it in errors if it.reason.startswith(tuple(records))]:
            return TypeMismatchError(clip(", and ".join(dict.fromkeys(reasons)), 400))
    return mismatch(union, value)


def _words(expected: Type) -> list[str]:
    literals = [member for member in alternatives(expected) if isinstance(member, LiteralType)]
    return [value for literal in literals for value in literal.values if type(value) is str]


def _is_convertible(value: object, wanted: Type) -> bool:
    if isinstance(wanted, ListType | DictType) and not wanted.plain:
        return isinstance(value, list if isinstance(wanted, ListType) else dict)
    return False

"""The error for a value of the wrong type."""

from ivalue._support.display import describe, show
from ivalue._support.errors import Error, TypeMismatchError
from ivalue._types.model import DEVICE, DictType, ListType, Type, TypeVariable, alternatives
from ivalue._variants import Box


def mismatch(expected: Type, value: object) -> TypeMismatchError:
    """The error for a `value` that is not an `expected`, with the fix if there is a likely one."""
    advice = ""
    members = alternatives(expected)
    if isinstance(value, Box):
        advice = "; take the payload out of its box"
    elif DEVICE in members and isinstance(value, str | int) and not isinstance(value, bool):
        advice = f"; write Device({show(value)})"
    elif any(_is_convertible(value, member) for member in members):
        generic = expected.contains(lambda part: isinstance(part, TypeVariable))
        advice = f"; copy it with convert(value{'' if generic else f', {show(expected)}'})"
    return TypeMismatchError(f"expected {show(expected)}, got {describe(value)}{advice}")


def most_telling(errors: list[Error], union: Type, value: object) -> Error:
    """Of the errors of a union's members, the one that got furthest into `value`."""
    specific = [error for error in errors if error.path or not isinstance(error, TypeError)]
    return max(specific, key=lambda error: len(error.path)) if specific else mismatch(union, value)


def _is_convertible(value: object, wanted: Type) -> bool:
    if isinstance(wanted, ListType | DictType) and not wanted.plain:
        return isinstance(value, list if isinstance(wanted, ListType) else dict)
    return False

"""The operators on devices and Enums, and those that take any value."""

import builtins
import operator
import re
import warnings
from enum import Enum
from typing import NoReturn

from dict_runtime.ops._kernels.define import expression, serves
from dict_runtime.ops._text import mended
from ivalue import Device, InvalidValueError
from ivalue.runtime import equal, token

serves("aten::device(str a) -> Device", "aten::device.with_index(str type, int index) -> Device")(
    Device
)
expression("$a.type", "prim::type(Device self) -> str")
expression("$a.index", "prim::index(Device self) -> int?")
serves("aten::eq.device(Device a, Device b) -> bool")(operator.eq)
serves("aten::ne.device(Device a, Device b) -> bool")(operator.ne)

expression("$a is $b", "aten::eq.enum(AnyEnumType a, AnyEnumType b) -> bool")
expression("$a is not $b", "aten::ne.enum(AnyEnumType a, AnyEnumType b) -> bool")
expression("$a.name", "prim::EnumName(AnyEnumType enum) -> str")
expression(
    "$a.value",
    *(f"prim::EnumValue.{type}(AnyEnumType enum) -> {type}" for type in ("int", "float", "str")),
)


@serves("aten::hash.generic(t value) -> int")
def hash_of(value: object) -> int:
    return hash(token(value))


def _is(self: object, other: object) -> bool:
    """A scalar has no identity but its equality. Anything else is only itself."""
    return (
        equal(self, other)
        if isinstance(self, int | float | complex | str | Device)
        else self is other
    )


expression(
    "$a is None if $b is None else {f}($a, $b)", "aten::__is__(t1 self, t2 obj) -> bool", f=_is
)
expression(
    "$a is not None if $b is None else not {f}($a, $b)",
    "aten::__isnot__(t1 self, t2 obj) -> bool",
    f=_is,
)


@serves(
    "aten::_unwrap_optional(t(a)? optional) -> t(a)",
    "prim::unchecked_unwrap_optional(t(a)? optional) -> t(a)",
)
def unwrap(value: object) -> object:
    if value is None:
        raise InvalidValueError("expected a value, got None")
    return value


@serves("prim::RaiseException(str msg, str? cls=None) -> ()")
def raise_exception(message: str, name: str | None) -> NoReturn:
    """Raises the builtin of that name, or else a RuntimeError."""
    cls = getattr(builtins, (name or "").removeprefix("builtins."), None)
    is_usable = isinstance(cls, type) and issubclass(cls, Exception) and "Unicode" not in str(name)
    raise cls(message) if cls and is_usable else RuntimeError(message)


@serves("aten::str(t elem) -> str")
def as_text(value: object) -> str:
    """As TorchScript prints it: `1.` for a whole float, and no quotes around a nested string."""
    match value:
        case Enum():
            return f"Enum<{type(value).__name__}.{value.name}>"
        case float():
            is_whole = value.is_integer() and abs(value) < 2**63
            return f"{int(value)}." if is_whole else f"{value:.17g}"
        case complex(real=real, imag=imag):
            return f"{as_text(real)}{'+' if imag >= 0 else '-'}{as_text(abs(imag))}j"
        case dict():
            return "{" + ", ".join(f"{as_text(k)}: {as_text(v)}" for k, v in value.items()) + "}"
        case list():
            return f"[{', '.join(map(as_text, value))}]"
        case tuple():
            return f"({', '.join(map(as_text, value))}{',' * (len(value) == 1)})"
    return str(value)


@serves("aten::format(str self, ...) -> str")
def format_text(template: str, *values: object) -> str:
    first, *pieces = template.split("{}")
    if len(pieces) > len(values):
        raise InvalidValueError("too few arguments for the format string")
    return mended(first + "".join(as_text(value) + piece for value, piece in zip(values, pieces)))


@serves("aten::percentFormat(str self, ...) -> str")
def percent_format(template: str, *values: object) -> str:
    letters = re.findall("%([^%])", template.replace("%%", ""))
    if len(values) == 1 and isinstance(values[0], tuple):
        values = values[0]
    as_written = (
        as_text(v) if letter == "s" else v for v, letter in zip(values, letters, strict=True)
    )
    return mended(template % tuple(as_written))


@serves("prim::Print(...) -> ()")
def print_values(*values: object) -> None:
    print(*map(as_text, values))


@serves("aten::warn(str message, int stacklevel=2) -> ()")
def warn(message: str, stacklevel: int) -> None:
    warnings.warn(message, stacklevel=stacklevel)

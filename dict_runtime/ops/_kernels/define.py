"""How a standard operator is defined: by a function, by a Python expression, or by both."""

import builtins
import re
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from ivalue.runtime import Code, code

_BUILTIN: Final = re.compile(
    r"(?<![.{])\b(?:abs|bool|dict|float|int|len|list|max|min|range|sum|type)\b"
)


class Definition(NamedTuple):
    schema: str
    kernel: Callable[..., Any] | None
    inline: Code | None  # the same work as an expression, in which `$a`, `$b`... are the arguments


DEFINITIONS: Final[dict[str, list[Definition]]] = {}  # by name, such as `aten::len`


def serves[F: Callable[..., Any]](*schemas: str, inline: str | None = None) -> Callable[[F], F]:
    """The decorated function is the kernel of these schemas. `inline` may leave out its checks."""

    def define(kernel: F) -> F:
        _add(schemas, kernel, None if inline is None else _inline(inline))
        return kernel

    return define


def expression(text: str, *schemas: str, **helpers: object) -> None:
    """The kernel of these schemas is compiled from `text`, in which `{name}` is a helper."""
    _add(schemas, None, _inline(text, **helpers))


def _add(schemas: tuple[str, ...], kernel: Callable[..., Any] | None, inline: Code | None) -> None:
    for schema in schemas:
        name = schema.partition("(")[0].partition(".")[0]
        DEFINITIONS.setdefault(name, []).append(Definition(schema, kernel, inline))


def _inline(text: str, **helpers: object) -> Code:
    """Builtins become helpers too, since the code around this may have a variable named `dict`."""
    used = {name: getattr(builtins, name) for name in _BUILTIN.findall(text)}
    return code(_BUILTIN.sub(r"{\g<0>}", text), **used, **helpers)

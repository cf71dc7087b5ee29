"""Compiles small functions from templates, for paths where a call costs more than the work."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Code(NamedTuple):
    """Python source, with the objects that it names. `$` stands for a value; see `of`."""

    text: str
    names: dict[str, object]

    def of(self, value: str) -> "Code":
        """This code, about the variable or expression `value`."""
        return Code(self.text.replace("$", value), self.names)


def code(template: str, **parts: object) -> Code:
    """Fill in each `{part}`: with its source if it is Code, and else with a name for it."""
    filled = {key: part if isinstance(part, Code) else _name(part) for key, part in parts.items()}
    text = template.format_map({key: part.text for key, part in filled.items()})
    return Code(text, _all_names(filled.values()))


def join(separator: str, parts: list[Code]) -> Code:
    return Code(separator.join(part.text for part in parts), _all_names(parts))


def compile_function(template: str, **parts: object) -> Any:
    """The one function that `template` defines."""
    source, defined = code(template, **parts), dict[str, Any]()
    exec(compile(source.text, "<dict-runtime>", "exec"), dict(source.names), defined)
    return defined.popitem()[1]


def _name(thing: object) -> Code:
    name = f"_{id(thing)}"
    return Code(name, {name: thing})


def _all_names(parts: Iterable[Code]) -> dict[str, object]:
    return {name: thing for part in parts for name, thing in part.names.items()}

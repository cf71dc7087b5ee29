"""Compiles small functions from templates, for paths where a call costs more than the work."""

import linecache
import re
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any, Final, NamedTuple
from weakref import finalize

# Until it is bound, code names an object by a hint and an address, as in `«cls:1400»`. So pieces
# that were written apart can be joined with no clash.
_PLACEHOLDER: Final = re.compile(r"«(\w+):\d+»")
_serial: Final = count(1)


class Code(NamedTuple):
    """Python source, with the objects that it names. `$` stands for a value; see `of`."""

    text: str
    objects: dict[str, object]  # by placeholder

    def of(self, value: str) -> Code:
        """This code, about the variable or expression `value`."""
        return Code(self.text.replace("$", value), self.objects)

    def bind(self, namespace: dict[str, Any], prefix: str, taken: Collection[str] = ()) -> str:
        """The source, once `namespace` has each object under a readable name that was free."""

        def name(placeholder: re.Match[str]) -> str:
            thing, stem = self.objects[placeholder[0]], prefix + placeholder[1]
            candidates = (f"{stem}_{number}" if number else stem for number in count())
            free = (candidate for candidate in candidates if candidate not in taken)
            return next(it for it in free if namespace.setdefault(it, thing) is thing)

        return _PLACEHOLDER.sub(name, self.text)


def code(template: str, **parts: object) -> Code:
    """Fill in each `{part}`: with its source if it is Code, and else with a name for it."""
    filled = {key: it if isinstance(it, Code) else named(key, it) for key, it in parts.items()}
    text = template.format_map({key: part.text for key, part in filled.items()})
    return Code(text, _all_objects(filled.values()))


def join(separator: str, parts: list[Code]) -> Code:
    return Code(separator.join(part.text for part in parts), _all_objects(parts))


def compile_function(template: str, **parts: object) -> Any:
    """The one function that `template` defines. Tracebacks show its source while it lives."""
    namespace, defined = dict[str, Any](), dict[str, Any]()
    source = code(template.strip() + "\n", **parts).bind(namespace, prefix="_")
    filename = f"<dict-runtime generated {next(_serial)}>"
    exec(compile(source, filename, "exec"), namespace, defined)
    [function] = defined.values()
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    finalize(function.__code__, linecache.cache.pop, filename, None).atexit = False
    return function


def named(hint: str, thing: object) -> Code:
    """Code that stands for `thing`. A class goes by its own name, and the rest by `hint`."""
    words = re.findall("[A-Za-z0-9]+", thing.__name__ if isinstance(thing, type) else hint)
    placeholder = f"«{'_'.join(words[:4]) or 'it'}:{id(thing)}»"
    return Code(placeholder, {placeholder: thing})


def _all_objects(parts: Iterable[Code]) -> dict[str, object]:
    return {name: thing for part in parts for name, thing in part.objects.items()}

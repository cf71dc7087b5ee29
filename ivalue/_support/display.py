"""Values as errors show them: short, however large the value is."""

from collections.abc import Callable, Collection
from enum import Enum
from functools import partial
from itertools import islice


def clip(text: str, limit: int = 120) -> str:
    """Cut the middle out of text that is longer than `limit`."""
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[-limit // 2 :]}"


def show(value: object, depth: int = 2) -> str:
    """A short repr. It calls no foreign `__repr__`, which could be slow or read a tensor."""
    match value:
        case Enum():
            return clip(f"{type(value).__name__}.{value.name}" if value.name else str(value))
        case str():
            return str.__repr__(clip(value, 60))
        case bytes():
            return repr(value[:20]) + "..." * (len(value) > 20)
        case int() if value.bit_length() > 128:
            return f"<{value.bit_length()} bits>"
        case None | int() | float() | complex():
            return str(value)
        case type():
            return clip(value.__qualname__)
        case dict() | list() | tuple() | set() | frozenset():
            return clip(_show_members(value, 3 if depth > 0 else 0, partial(show, depth=depth - 1)))
    return value._show(depth) if isinstance(value, Showable) else f"<{type(value).__name__}>"


def describe(value: object) -> str:
    """What came: the class and a short repr, such as `str 'x'`."""
    cls, text = type(value), show(value)
    if value is None or isinstance(value, Showable):
        return text
    library = cls.__module__.partition(".")[0]
    name = clip(f"{library}.{cls.__name__}" if library in ("torch", "numpy") else cls.__name__)
    return name if text == f"<{cls.__name__}>" else f"{name} {text}"


def path_step(key: object) -> str:
    """One step of an error's path: `["a"]` or `[2]`."""
    text = show(key)
    return f'["{text[1:-1]}"]' if type(key) is str and '"' not in text else f"[{text}]"


class Showable:
    """A class of ours whose instances `show` may ask for their text."""

    __slots__ = ()

    def _show(self, depth: int) -> str:
        return clip(repr(self))


def _show_members(container: Collection[object], count: int, text: Callable[[object], str]) -> str:
    if isinstance(container, dict):
        entries = [*islice(container.items(), count)]
        parts = [f"{text(key)}: {text(value)}" for key, value in entries]
    else:
        parts = [*map(text, islice(container, count))]
    inside = ", ".join(parts + ["..."] * (len(container) > count))
    if isinstance(container, tuple):
        return f"({inside},)" if len(container) == 1 else f"({inside})"
    return f"[{inside}]" if isinstance(container, list) else f"{{{inside}}}"

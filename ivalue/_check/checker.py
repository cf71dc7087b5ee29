"""Checker: the full check of one type, and the shortcuts that are compiled from its guard."""

import struct
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import Any, Final

from ivalue._support.codegen import Code, code, compile_function
from ivalue._support.walk import each, each_key

_NEVER: Final = code("False")

_CHECK: Final = """
def check(value):
    return value if {fits} else {full_check}(value)
"""
_PASSES: Final = """
def passes(values):
    if {by_class} and len(values) > 32 and {are_alike}(values):
        values = [next(iter(values))]
    for value in values:
        if not ({fits}):
            return False
    return True
"""


class Checker:
    """Decides what a slot of one type may hold."""

    __slots__ = ("by_class", "check", "full_check", "guard", "passes")

    full_check: Callable[[Any], Any]
    """Returns what to store for a value, or raises. Every conversion and error comes from here."""
    guard: Code
    """An expression that is true only if `full_check` would return the value as it is."""
    by_class: bool
    """Whether the guard asks only for a value's class, and that an int fits in 64 bits."""
    check: Callable[[Any], Any]
    """`full_check`, with the guard in front."""
    passes: Callable[[Collection[Any]], bool]
    """Whether the guard is true of all the values."""

    def __init__(
        self, full_check: Callable[[Any], Any], guard: Code = _NEVER, by_class: bool = False
    ) -> None:
        self.full_check, self.guard, self.by_class = full_check, guard, by_class
        fits = guard.of("value")
        self.check = compile_function(_CHECK, fits=fits, full_check=full_check)
        self.passes = compile_function(
            _PASSES, fits=fits, by_class=code(str(by_class)), are_alike=_are_alike
        )

    def members(self, values: Collection[Any], keys: Iterable[object] | None = None) -> Any:
        """What to store for a list's members, or for the values under `keys`."""
        return values if self.passes(values) else each(self.check, values, keys)

    def keys(self, keys: Collection[Any]) -> Any:
        """What to store for a dict's keys."""
        return keys if self.passes(keys) else each_key(self.check, keys)


def _are_alike(values: Collection[Any]) -> bool:
    """Whether all `values` are of one class, and fit in 64 bits if that is int."""
    runs = groupby(values, type)  # the quickest loop over classes that C offers
    cls = next(runs)[0]
    if next(runs, None):
        return False
    try:
        return cls is not int or bool(struct.Struct(f"{len(values)}q").pack(*values))
    except struct.error:
        return False


UNGUARDED: Final = Checker(lambda value: value)  # for a caller that wants a guard that never passes

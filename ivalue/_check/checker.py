"""Checker: the test of one type, with the shortcuts that apply it to many values at once."""

import struct
from collections.abc import Callable, Collection, Iterable
from typing import Any, Final, TypeAlias

from ivalue._support.walk import all_are, each, each_key

Together: TypeAlias = Callable[[type, Collection[Any]], bool]

_FEW: Final = 10  # up to here, a plain loop is quicker than setting C to work


class Checker:
    """Decides what a slot of one type may hold.

    `check(value)` returns what to store, or raises. The rest spares callers that call. `sure` holds
    classes whose instances pass unchanged, given that an int fits in 64 bits. `together` is
    `passes` for values of one class that is not sure, such as tuples.
    """

    __slots__ = ("check", "sure", "together")

    def __init__(
        self, check: Callable[[Any], Any], sure: set[type], together: Together | None = None
    ) -> None:
        self.check, self.sure, self.together = check, sure, together

    def passes(self, values: Collection[Any]) -> bool:
        """Whether all `values` are sure to pass unchanged. It checks many at the speed of C."""
        sure = self.sure
        if len(values) <= _FEW and not self.together:
            for value in values:
                if type(value) not in sure or (type(value) is int and value.bit_length() > 63):
                    return False
            return True
        if not values:
            return True
        cls = type(next(iter(values)))
        if cls not in sure and not self.together:
            return False
        if cls is int:
            values = tuple(values)  # they are read twice, and a tuple is the quickest to read
        if not all_are(cls, values):
            classes = set(map(type, values))
            return classes <= sure and (
                int not in classes or _fit_64_bits([n for n in values if type(n) is int])
            )
        if self.together and cls not in sure:
            return self.together(cls, values)
        return cls is not int or _fit_64_bits(values)

    def members(self, values: Collection[Any], keys: Iterable[object] | None = None) -> Any:
        """What to store for a list's members, or for the values under `keys`."""
        return values if self.passes(values) else each(self.check, values, keys)

    def keys(self, keys: Collection[Any]) -> Any:
        """What to store for a dict's keys."""
        return keys if self.passes(keys) else each_key(self.check, keys)


def _fit_64_bits(ints: Collection[int]) -> bool:
    try:
        struct.Struct(f"{len(ints)}q").pack(*ints)
    except struct.error:
        return False
    return True

"""Opens the pickles of version 0.1, whose rules were looser than today's in two ways.

It did not check a named tuple's fields, and it told objects under Any apart by their identity.
Such a pickle fills its container by ordinary writes, with no call to say that it has ended. So the
container has a class with those rules for as long as the unpickler holds the function that made it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from weakref import finalize, ref

from ivalue import InvalidValueError, OpaqueType, Type
from ivalue.runtime import ANY, describe


class OldUnpickler:
    """Stands as `_unpickle` in a class, where those pickles look for it."""

    def __init__(self, unpickle: Callable[..., Any]) -> None:
        self._unpickle = unpickle

    def __get__(self, instance: object, origin: type) -> Callable[..., Any]:
        def unpickle(*types: Type) -> Any:
            made = self._unpickle(origin, *types)
            if made._ivalue_type.contains(_had_other_rules):
                finalize(held(), setattr, made, "__class__", cls := made.__class__)
                made.__class__ = _while_loading(cls)
            return made

        held = ref(unpickle)
        return unpickle


def _had_other_rules(part: Type) -> bool:
    return part is ANY or isinstance(part, OpaqueType)


@lru_cache(maxsize=256)
def _while_loading(cls: Any) -> type:
    def add_entry(self: Any, key: object, value: object) -> None:
        if dict.__contains__(self, stored := self._checked_key(key)):
            raise InvalidValueError(
                f"this pickle has two keys that equal {describe(key)}, which version 0.1 kept "
                "apart; load it with that version, remove one, and pickle it again"
            )
        dict.__setitem__(self, stored, value)

    methods: dict[str, Any] = {"append": list.append, "extend": list.extend}
    writes = {"__setitem__": add_entry} if issubclass(cls, dict) else methods
    return type(cls)(cls.__name__, (cls,), {"__slots__": (), **writes})  # type: ignore[no-any-return]

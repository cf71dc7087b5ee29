"""Opens the pickles of versions whose rules were looser than today's.

0.1 did not check a named tuple's fields, and it told objects under Any apart by their identity.
0.2 did not check a field whose type has a Literal or a TypedDict in it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from weakref import finalize, ref

from ivalue import InvalidValueError, LiteralType, OpaqueType, Type, TypedDictType
from ivalue.runtime import ANY, describe, key_token, reachable


class OldUnpickler:
    """Stands as `_unpickle` in a class, where the pickles of 0.1 look for it.

    They fill a container by ordinary writes, with no call to say that they have ended. So it has a
    class with the old rules for as long as the unpickler holds the function that made it.
    """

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


def had_unchecked_fields(type: Type) -> bool:
    """Whether 0.2 may have stored a value of `type` that is refused today."""
    tuples = [it for it in (type, *reachable(type)) if isinstance(it, OpaqueType) and it.fields]
    parts = [part for named in tuples for part in reachable(named)]
    return any(isinstance(part, LiteralType | TypedDictType) for part in parts)


def fill_unchecked(container: Any, *columns: list[Any]) -> None:
    if isinstance(container, list):
        list.extend(container, *columns)
    else:
        keys, values = columns
        store = key_token if had_unchecked_fields(container.key_type) else container._checked_key
        dict.update(container, zip(map(store, keys), values))

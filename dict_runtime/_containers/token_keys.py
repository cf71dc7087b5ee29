"""Reading a Dict whose keys `dict` would get wrong: tensors, Any, and tuples that hold them.

Such a Dict stores each key's token. Writing needs nothing special, since the key checker returns
the token; here keys are turned into tokens for a lookup, and back again for the caller.
"""

from collections.abc import Callable, Hashable, ItemsView, Iterator, KeysView, Mapping
from types import MappingProxyType
from typing import Any

from ivalue.runtime import from_token


class TokenKeys(dict[Any, Any]):
    """Comes before Dict among the bases of such a class."""

    __slots__ = ()
    _find_token: Callable[[object], Hashable]

    @staticmethod
    def readers(find: Callable[[object], Hashable]) -> dict[str, object]:
        """The lookups of one class. They are closures for speed, as `__setitem__` is."""
        lookup, contains, absent = dict.get, dict.__contains__, object()

        def __getitem__(self: Any, key: object, /) -> object:
            value = lookup(self, find(key), absent)
            return self.__missing__(key) if value is absent else value

        def __contains__(self: dict[Any, Any], key: object, /) -> bool:
            return contains(self, find(key))

        def get(self: dict[Any, Any], key: object, default: object = None, /) -> object:
            return lookup(self, find(key), default)

        methods = {method.__name__: method for method in (__getitem__, __contains__, get)}
        return {**methods, "_find_token": staticmethod(find)}

    def __iter__(self) -> Iterator[Any]:
        return map(from_token, dict.__iter__(self))

    def __reversed__(self) -> Iterator[Any]:
        return map(from_token, dict.__reversed__(self))

    def keys(self) -> Any:
        return _Keys(self)

    def items(self) -> Any:
        return _Items(self)

    def __eq__(self, other: object, /) -> bool:
        if not isinstance(other, dict):
            return NotImplemented
        return len(self) == len(other) and dict(dict.items(self)) == {
            self._find_token(key): value for key, value in other.items()
        }

    def __ne__(self, other: object, /) -> bool:
        return not self == other


class _View:
    __slots__ = ()
    _mapping: TokenKeys

    @property
    def mapping(self) -> Mapping[Any, Any]:
        return MappingProxyType(self._mapping)

    def __repr__(self: Any) -> str:
        return f"dict{type(self).__name__.lower()}({list(self)})"


class _Keys(_View, KeysView[Any]):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._mapping)


class _Items(_View, ItemsView[Any, Any]):
    __slots__ = ()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._mapping, self._mapping.values())

    def __reversed__(self) -> Iterator[tuple[Any, Any]]:
        return zip(reversed(self._mapping), reversed(self._mapping.values()))

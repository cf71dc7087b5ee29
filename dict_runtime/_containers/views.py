"""The views and the equality of a Dict that does not store its keys as callers give them.

They answer as the Dict does: whatever they are compared with is first put in the stored form.
"""

from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Set, ValuesView
from itertools import chain, tee
from operator import itemgetter
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from dict_runtime._containers.entries import columns
from ivalue.runtime import from_token, from_tokens

K = TypeVar("K")
V = TypeVar("V")


class Translating(dict[K, V]):
    """Comes first among the bases of such a Dict, which overrides the hooks that it needs."""

    __slots__ = ()
    _stores_tokens: ClassVar[bool] = False

    def _find_key(self, key: Any) -> object:
        """Hook: a key in its stored form. It need not be there, nor be of the key type."""
        raise NotImplementedError

    def _find_value(self, value: Any) -> object:
        """Hook: a value in its stored form."""
        return value

    def _set_of(self, members: Iterable[object]) -> Set[Any]:
        """Hook: the result of an operation on sets."""
        return set(members)

    if not TYPE_CHECKING:  # to which these are `dict`'s own views

        def keys(self) -> KeysView[K]:
            return Keys(self)

        def items(self) -> ItemsView[K, V]:
            return Items(self)

    def __eq__(self, other: object, /) -> bool:
        if not isinstance(other, dict):
            return NotImplemented
        if len(self) != len(other):
            return False
        keys, values = columns(other)
        return dict.__eq__(
            self, dict(zip(map(self._find_key, keys), map(self._find_value, values)))
        )

    def __ne__(self, other: object, /) -> bool:
        return not self == other


def lazily(view: Any, backwards: bool = False) -> Iterator[Any]:
    """An iterator that starts at its first step, so that no thread can write between the two."""
    return chain.from_iterable(map(reversed, [view])) if backwards else chain(view)


class _View:
    __slots__ = ()
    _mapping: Any

    @property
    def mapping(self) -> MappingProxyType[Any, Any]:
        return MappingProxyType(self._mapping)

    def _iterate(self, backwards: bool) -> Iterator[Any]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        return self._iterate(False)

    def __reversed__(self) -> Iterator[Any]:
        return self._iterate(True)

    def __repr__(self) -> str:
        return f"dict_{type(self).__name__.lower()}({list(self)})"


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def compare(view: Keys | Items, other: Any) -> Any:
        if not isinstance(other, Set):
            return NotImplemented
        members: Any = [*map(view._find, list(other))]
        # The values of items need not be hashable.
        theirs = (
            dict(members).items()
            if isinstance(other, ItemsView) and isinstance(view, Items)
            else set(members)
        )
        return getattr(view._stored(), name)(theirs)

    return compare


def _operation(name: str) -> Callable[[Any, Any], Any]:
    def operate(view: Keys | Items, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        found = getattr(view._stored(), name)([*map(view._find, list(other))])
        return view._mapping._set_of(view._shown(found))

    return operate


class _SetView(_View):
    __slots__ = ()
    __eq__, __le__, __lt__ = _comparison("__eq__"), _comparison("__le__"), _comparison("__lt__")
    __ge__, __gt__ = _comparison("__ge__"), _comparison("__gt__")
    __and__ = __rand__ = _operation("__and__")
    __or__ = __ror__ = _operation("__or__")
    __xor__ = __rxor__ = _operation("__xor__")
    __sub__, __rsub__ = _operation("__sub__"), _operation("__rsub__")


class Keys(_SetView, KeysView[Any]):
    __slots__ = ()

    def _stored(self) -> Any:
        return dict.keys(self._mapping)

    def _find(self, key: object) -> object:
        return self._mapping._find_key(key)

    def _shown(self, stored: Iterable[Any]) -> Iterator[Any]:
        return from_tokens(stored) if self._mapping._stores_tokens else iter(stored)

    def _iterate(self, backwards: bool) -> Iterator[Any]:
        return self._shown(lazily(self._stored(), backwards))


class Items(_SetView, ItemsView[Any, Any]):
    __slots__ = ()

    def __contains__(self, item: object) -> bool:
        return self._find(item) in self._stored()

    def _stored(self) -> Any:
        return dict.items(self._mapping)

    def _find(self, item: Any) -> object:
        if not _is_pair(item):
            return item
        return self._mapping._find_key(item[0]), self._mapping._find_value(item[1])

    def _shown(self, stored: Iterable[Any]) -> Iterator[Any]:
        for item in stored:
            is_token = self._mapping._stores_tokens and _is_pair(item)
            yield (from_token(item[0]), item[1]) if is_token else item

    def _iterate(self, backwards: bool) -> Iterator[Any]:
        entries = lazily(self._stored(), backwards)
        if not self._mapping._stores_tokens:
            return entries
        # One pass over the storage, so that a key keeps its own value whatever other threads do.
        keys, values = tee(entries)
        return zip(from_tokens(map(itemgetter(0), keys)), map(itemgetter(1), values))


class Values(_View, ValuesView[Any]):
    __slots__ = ()

    def __contains__(self, value: object) -> bool:
        return self._mapping._find_value(value) in list(self)

    def _iterate(self, backwards: bool) -> Iterator[Any]:
        return lazily(dict.values(self._mapping), backwards)


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple) and len(item) == 2

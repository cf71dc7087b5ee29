"""GenericDict: a Dict seen through IValues."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, MutableMapping, ValuesView
from typing import Any, Final, overload

from dict_runtime._containers.boxed import BoxedView, unbox
from dict_runtime._containers.entries import columns
from dict_runtime._containers.keys import takes_boxes
from ivalue import Device, DictType, IValue, Type, TypeMismatchError, as_type
from ivalue.runtime import Typed, box, describe

_ABSENT: Final = object()
_PLAIN_KEYS: Final = {as_type(cls): (cls,) for cls in (bool, int, str, Device)}


class GenericDict(BoxedView, MutableMapping[IValue, IValue]):
    """A Dict's own storage, with IValues for keys and values. Get one from `Dict.boxed()`.

    Code that takes a GenericDict works on a Dict of any types, and cannot break them. Keys are
    checked on reads as well as on writes.
    """

    __slots__ = ("_boxed_keys", "_boxed_values", "_plain_keys")

    def __init__(self, storage: dict[Any, Any], /) -> None:
        if not (isinstance(storage, Typed) and isinstance(storage._ivalue_type, DictType)):
            raise TypeMismatchError(f"expected a typed Dict, got {describe(storage)}")
        self._value = storage
        self._boxed_keys, self._boxed_values = map(takes_boxes, storage._ivalue_type.children)
        # The classes of the keys that need no check, once they are boxed.
        self._plain_keys = _PLAIN_KEYS.get(storage._ivalue_type.key, ())

    @property
    def key_type(self) -> Type:
        """The Dict's key type."""
        return self._value.key_type  # type: ignore[no-any-return]

    @property
    def value_type(self) -> Type:
        """The Dict's value type."""
        return self._value.value_type  # type: ignore[no-any-return]

    def __getitem__(self, key: IValue, /) -> IValue:
        is_plain = isinstance(key, IValue) and type(key._value) in self._plain_keys
        value = dict.get(self._value, key._value if is_plain else self._stored_key(key), _ABSENT)
        if value is _ABSENT:
            raise self._value._no_such_key(key)
        return box(value)

    def __contains__(self, key: object, /) -> bool:
        return dict.__contains__(self._value, self._stored_key(key))

    def __setitem__(self, key: IValue, value: IValue, /) -> None:
        self._value[unbox(key, self._boxed_keys)] = unbox(value, self._boxed_values)

    def __delitem__(self, key: IValue, /) -> None:
        del self._value[unbox(key, self._boxed_keys)]

    def __iter__(self) -> Iterator[IValue]:
        return map(box, list(self._value))  # a snapshot, since boxing lets other threads run

    def __reversed__(self) -> Iterator[IValue]:
        return map(box, reversed(list(self._value)))

    def values(self) -> ValuesView[IValue]:
        """A live view of the values."""
        return _Values(self)

    def items(self) -> ItemsView[IValue, IValue]:
        """A live view of the entries."""
        return _Items(self)

    def update(  # type: ignore[override]
        self, entries: Mapping[IValue, IValue] | Iterable[tuple[IValue, IValue]] = (), /
    ) -> None:
        """Store all the entries or, if any is refused, none."""
        self._value.update(
            (unbox(key, self._boxed_keys), unbox(value, self._boxed_values))
            for key, value in zip(*columns(entries))
        )

    def setdefault(self, key: IValue, default: IValue, /) -> IValue:
        """As for `dict`. The default is checked even if it is not needed."""
        entry = unbox(key, self._boxed_keys), unbox(default, self._boxed_values)
        return box(self._value.setdefault(*entry))

    @overload
    def pop(self, key: IValue, /) -> IValue: ...
    @overload
    def pop[T](self, key: IValue, default: T, /) -> IValue | T: ...
    def pop(self, key: IValue, default: Any = _ABSENT, /) -> Any:
        """As for `dict`."""
        value = self._value.pop(unbox(key, self._boxed_keys), _ABSENT)
        if value is _ABSENT and default is _ABSENT:
            raise self._value._no_such_key(key)
        return default if value is _ABSENT else box(value)

    def popitem(self) -> tuple[IValue, IValue]:
        """Remove and return the newest entry."""
        key, value = self._value.popitem()
        return box(key), box(value)

    def _stored_key(self, key: object) -> object:
        return self._value._checked_key(unbox(key, self._boxed_keys))


class _Values(ValuesView[IValue]):
    __slots__ = ()
    _mapping: GenericDict

    def __contains__(self, value: object) -> bool:
        return any(value == member for member in self)

    def __iter__(self) -> Iterator[IValue]:
        return map(box, list(self._mapping._value.values()))


class _Items(ItemsView[IValue, IValue]):
    __slots__ = ()
    _mapping: GenericDict

    def __iter__(self) -> Iterator[tuple[IValue, IValue]]:
        keys, values = columns(self._mapping._value)
        return zip(map(box, keys), map(box, values))

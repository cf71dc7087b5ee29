"""Dict: a `dict` whose every write is checked."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from reprlib import recursive_repr
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self, TypeVar, overload

from dict_runtime._containers.base import Container, blank_like
from dict_runtime._containers.entries import (
    SupportsKeysAndGetItem,
    columns,
    is_ordinary_dict,
    keys_would_merge,
    stored_columns,
)
from dict_runtime._containers.generic_dict import GenericDict
from dict_runtime._containers.keys import key_checker, needs_tokens
from dict_runtime._containers.subscript import subscript
from dict_runtime._containers.token_keys import TokenKeys
from dict_runtime._containers.views import Translating
from ivalue import (
    Device,
    DictType,
    Error,
    InvalidValueError,
    Key,
    NotFoundError,
    Type,
    TypeMismatchError,
    as_type,
)
from ivalue.runtime import (
    DEVICE,
    Checker,
    TypeLike,
    alternatives,
    checker,
    clip,
    compile_function,
    path_step,
    show,
)

# As type parameters, these would add Generic to the bases, and a Dict has its own subscript.
K = TypeVar("K", bound=Key)
V = TypeVar("V")

_MISSING: Final[Any] = object()

# The hottest path, compiled for each class with its guards in line.
_SETITEM: Final = """
def __setitem__(self, key, value, /):
    try:
        stored = key if {key_fits} else {check_key}(key)
        return dict.__setitem__(self, stored, value if {value_fits} else {check_value}(value))
    except {Error}:
        pass
    self._checked_entry(key, value)  # raises the error again, with its path
"""


class Dict(Container, dict[K, V]):
    """A `dict` with a key type and a value type, both enforced: `Dict[str, int]({"a": 1})`.

    Every write is checked, and a call that fails changes nothing.
    """

    key_type: ClassVar[Type]
    value_type: ClassVar[Type]

    _example_subscript = "[str, int]"
    _key_checker: ClassVar[Checker]  # returns the key as it is stored
    _value_checker: ClassVar[Checker]
    _oldest_keys: dict[Any, None] | None = None  # in reverse; see `popitem`

    @staticmethod
    def of(key_type: TypeLike, value_type: TypeLike) -> type[Dict[Any, Any]]:
        """The class `Dict[K, V]`, for types that are known only at run time."""
        cls: type[Dict[Any, Any]] = subscript(Dict, (key_type, value_type))
        return cls

    @staticmethod
    def _blueprint(key_type: Type, value_type: Type) -> tuple[tuple[type, ...], dict[str, object]]:
        own_type = DictType(key_type, value_type)
        keys, values = key_checker(key_type), checker(value_type)
        namespace: dict[str, object] = {
            "key_type": key_type,
            "value_type": value_type,
            "_ivalue_type": own_type,
            "_key_checker": keys,
            "_value_checker": values,
            "__setitem__": compile_function(
                _SETITEM,
                key_fits=keys.guard.of("key"),
                check_key=keys.full_check,
                value_fits=values.guard.of("value"),
                check_value=values.full_check,
                Error=Error,
            ),
        }
        if tokens := needs_tokens(key_type):
            namespace |= TokenKeys.readers(key_type)
        if DEVICE in alternatives(key_type) and not as_type(str).is_subtype_of(key_type):
            namespace["get"] = _refusing_spellings(namespace.get("get", dict.get))
        return (TokenKeys, Dict) if tokens else (Dict,), namespace

    @overload
    def __init__(self, entries: SupportsKeysAndGetItem[K, V], /, **keywords: V) -> None: ...
    @overload
    def __init__(self, entries: Iterable[tuple[K, V]] = (), /, **keywords: V) -> None: ...
    def __init__(self, entries: Any = _MISSING, /, **keywords: V) -> None:
        if self._ivalue_type is None:
            raise self._no_subscript()
        if type(entries) is dict and not (keywords or self):
            dict.update(self, entries)  # nobody else has this Dict yet, so check it in place
            if self._needs_no_change(self):
                return
            dict.clear(self)
        if entries is not _MISSING or keywords:
            self._store_checked(
                self._checked_entries(() if entries is _MISSING else entries, keywords)
            )

    @overload  # type: ignore[override]
    @classmethod
    def fromkeys[T](cls: type[Dict[K, T | None]], keys: Iterable[K], /) -> Dict[K, T | None]: ...
    @overload
    @classmethod
    def fromkeys(cls, keys: Iterable[K], value: V, /) -> Self: ...
    @classmethod
    def fromkeys(cls, keys: Iterable[Any], value: Any = None, /) -> Any:
        """A new Dict in which all `keys` have the one `value`."""
        made: Dict[Any, Any] = cls()
        keys = list(keys)
        made._store_checked(made._checked_columns(keys, [value] * len(keys), False, cls.__name__))
        return made

    if TYPE_CHECKING:  # `dict`'s takes any object, and so lets `"cuda:0" in devices` through

        def __contains__(self, key: K | None, /) -> bool: ...  # type: ignore[override]

    def __missing__(self, key: Any, /) -> V:
        raise self._no_such_key(key)

    def _no_such_key(self, key: object) -> NotFoundError:
        error = NotFoundError(f"this {clip(type(self).__name__)} has no key {show(key)}")
        error.args = (key,)  # as a `dict`'s KeyError has
        return error

    # Writing: check all that will be stored, and then store it in one step.

    def __setitem__(self, key: K, value: V, /) -> None:
        self._store_checked(dict([self._checked_entry(key, value)]))

    @overload
    def update(self, entries: SupportsKeysAndGetItem[K, V], /, **keywords: V) -> None: ...
    @overload
    def update(self, entries: Iterable[tuple[K, V]] = (), /, **keywords: V) -> None: ...
    def update(self, entries: Any = (), /, **keywords: Any) -> None:
        """Store all the entries or, if any is refused, none."""
        self._store_checked(self._checked_entries(entries, keywords))

    @overload
    def setdefault[T](self: Dict[K, T | None], key: K, default: None = None, /) -> T | None: ...
    @overload
    def setdefault(self, key: K, default: V, /) -> V: ...
    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        """As for `dict`. The default is checked even if it is not needed."""
        key, default = self._checked_entry(key, default)
        return dict.setdefault(self, key, default)

    def _needs_no_change(self, entries: dict[Any, Any]) -> bool:
        keys, values = dict.keys(entries), dict.values(entries)
        return self._key_checker.passes(keys) and self._value_checker.passes(values)

    def _checked_entries(self, entries: Any, keywords: Mapping[str, object]) -> dict[Any, Any]:
        """A plain dict of what to store for the arguments of `update`."""
        if not keywords and is_ordinary_dict(entries):
            plain = dict.copy(entries)  # which no other thread can change once it is checked
            if self._needs_no_change(plain):
                return plain
        distinct = hasattr(entries, "keys") and not keywords
        return self._checked_columns(*columns(entries, keywords), distinct, type(self).__name__)

    def _checked_columns(
        self, keys: Collection[Any], values: Collection[Any], distinct: bool, place: str = ""
    ) -> dict[Any, Any]:
        """The same for keys and values in step. An error's path starts with `place`."""
        try:
            stored = self._key_checker.keys(keys)
            checked = dict(zip(stored, self._value_checker.members(values, keys)))
            if len(checked) < len(keys):
                self._judge_repeats(keys, values, distinct)
        except Error as error:
            error.within(place)
            raise
        return checked

    def _checked_entry(self, key: object, value: object) -> tuple[Any, Any]:
        stored = self._checked_key(key)
        try:
            return stored, self._value_checker.check(value)
        except Error as error:
            error.within(type(self).__name__ + path_step(key))
            raise

    def _checked_key(self, key: object) -> Any:
        try:
            return self._key_checker.check(key)
        except Error as error:
            error.within(f"{type(self).__name__} key")
            raise

    def _judge_repeats(
        self, keys: Collection[Any], values: Collection[Any], distinct: bool
    ) -> None:
        """Hook: two of `keys` are stored as one. `distinct` keys were a mapping's, not pairs'."""
        if distinct:
            raise keys_would_merge(keys, self._key_checker.keys(keys))

    def _store_checked(self, checked: dict[Any, Any]) -> None:
        """Hook: add entries that have been checked."""
        dict.update(self, checked)

    # Deleting

    def __delitem__(self, key: K, /) -> None:
        self.pop(key)

    @overload
    def pop(self, key: K, /) -> V: ...
    @overload
    def pop(self, key: K, default: V, /) -> V: ...
    @overload
    def pop[T](self, key: K, default: T, /) -> V | T: ...
    def pop(self, key: Any, default: Any = _MISSING, /) -> Any:
        """As for `dict`, except that a key of the wrong type is a TypeError."""
        stored = self._checked_key(key)
        value = dict.pop(self, stored, default)
        if value is _MISSING:
            raise self._no_such_key(key)
        if upcoming := self._oldest_keys:
            upcoming.pop(stored, None)
        return value

    def popitem(self, *, last: bool = True) -> tuple[K, V]:
        """Remove and return the newest entry, or the oldest if `last` is false."""
        if last:
            entry = dict.popitem(self)
            if upcoming := self._oldest_keys:
                upcoming.pop(entry[0], None)
            return entry
        # `dict` finds its first entry by stepping over each one that was deleted, so draining it
        # from the front takes quadratic time. Looking ahead for many keys at once does not.
        while self:
            try:
                key = (self._oldest_keys or self._look_ahead()).popitem()[0]
                return key, dict.pop(self, key)
            except KeyError:  # another thread was quicker
                continue
        raise KeyError("popitem(): dictionary is empty")

    def _look_ahead(self) -> dict[Any, None]:
        # Making the iterator and using it are two steps, and another thread may write in between.
        try:
            oldest = list(islice(dict.keys(self), 64 + len(self) // 8))
        except RuntimeError:
            return {}
        upcoming = self._oldest_keys = dict.fromkeys(reversed(oldest))
        return upcoming

    def clear(self) -> None:
        """Remove every entry."""
        dict.clear(self)
        if self._oldest_keys:
            self._oldest_keys = None

    # Copies and views

    def copy(self) -> Self:
        """A shallow copy, of the same class."""
        return self._with_entries(self._raw_entries())

    def __copy__(self) -> Self:
        return self.copy()

    def _as_columns(self) -> list[list[Any]]:
        return [*columns(self)]

    def _fill_from(self, *columns: list[Any]) -> None:
        keys, values = columns
        self._store_checked(self._checked_columns(keys, values, distinct=True))

    def _pickled_items(self) -> tuple[None, Iterator[Any]]:
        return None, zip(*self._as_columns())

    def _with_entries(self, checked: dict[Any, Any]) -> Self:
        made: Self = blank_like(self)
        made._store_checked(checked)
        return made

    def _raw_entries(self) -> dict[Any, Any]:
        """A plain dict of the entries as they are stored."""
        return dict.copy(self) if is_ordinary_dict(self) else dict(zip(*stored_columns(self)))

    def boxed(self) -> GenericDict:
        """A view of this storage whose keys and values are IValues."""
        return GenericDict(self)

    def __or__(self, other: Mapping[K, V], /) -> Self:  # type: ignore[override]
        if not isinstance(other, Mapping):
            return NotImplemented
        merged = self.copy()
        merged.update(other)
        return merged

    def __ror__(self, other: Mapping[K, V], /) -> Self:  # type: ignore[override]
        if not isinstance(other, Mapping):
            return NotImplemented
        return self._with_entries(self._checked_entries(other, {}) | self._raw_entries())

    @overload  # type: ignore[override, misc]
    def __ior__(self, entries: SupportsKeysAndGetItem[K, V], /) -> Self: ...
    @overload
    def __ior__(self, entries: Iterable[tuple[K, V]], /) -> Self: ...
    def __ior__(self, entries: Any, /) -> Self:  # type: ignore[misc]
        self.update(entries)
        return self

    def __eq__(self, other: object, /) -> bool:
        return NotImplemented if isinstance(other, Translating) else dict.__eq__(self, other)

    def __ne__(self, other: object, /) -> bool:
        same = self.__eq__(other)
        return NotImplemented if same is NotImplemented else not same

    @recursive_repr()
    def __repr__(self) -> str:
        entries = ", ".join(f"{key!r}: {value!r}" for key, value in zip(*columns(self)))
        return f"{type(self).__name__}({{{entries}}})"


def _refusing_spellings(lookup: Any) -> Callable[..., object]:
    """`get` for Device keys. `torch.load` calls it with strings, and takes a miss for "stay"."""

    def get(self: Dict[Any, Any], key: object, default: object = None, /) -> object:
        """As for `dict`, except that a string that spells a device is a TypeError."""
        if type(key) is str:
            with suppress(InvalidValueError):
                raise TypeMismatchError(
                    f"the keys of a {type(self).__name__} are Devices, not strings; write "
                    f"{Device(key)!r}, or give torch.load map_location=map_location(...)"
                )
        return lookup(self, key, default)

    return get

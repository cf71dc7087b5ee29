"""Reads whatever `dict(...)` would take."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, Protocol, TypeGuard

from ivalue import InvalidValueError, TypeMismatchError
from ivalue.runtime import describe, from_tokens


class SupportsKeysAndGetItem[K, V](Protocol):
    """A mapping, as far as `dict` is concerned."""

    def keys(self) -> Iterable[K]: ...
    def __getitem__(self, key: K, /) -> V: ...


def is_ordinary_dict(entries: object) -> TypeGuard[dict[Any, Any]]:
    """Whether `entries` is a dict whose storage is what it shows, so that C may read that."""
    return isinstance(entries, dict) and type(entries).__iter__ is dict.__iter__


def columns(
    entries: Any, keywords: Mapping[str, object] | None = None
) -> tuple[list[Any], list[Any]]:
    """The keys and the values, in step. Keys that `dict` would merge are still apart."""
    # A copy is made in one step, so it is whole whatever other threads do.
    if is_ordinary_dict(entries):
        stored = dict.copy(entries)
        keys, values = list(stored), list(stored.values())
    elif getattr(entries, "_stores_tokens", None) is True:
        tokens, values = stored_columns(entries)
        keys = list(from_tokens(tokens))
    elif hasattr(entries, "keys"):
        keys = list(entries.keys())
        values = [entries[key] for key in keys]
    else:
        keys, values = _split_pairs(entries)
    if keywords:
        keys += keywords
        values += keywords.values()
    return keys, values


def stored_columns(entries: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    """The keys and the values as they are stored, where `dict.copy` would ask `__iter__`."""
    while True:
        with suppress(RuntimeError):  # another thread wrote meanwhile
            both = list(chain.from_iterable(dict.items(entries)))
            return both[::2], both[1::2]


def _split_pairs(pairs: Any) -> tuple[list[Any], list[Any]]:
    try:
        iterator = iter(pairs)
    except TypeError:
        raise TypeMismatchError(f"expected a mapping or pairs, got {describe(pairs)}") from None
    keys, values = [], []
    for pair in iterator:
        if type(pair) is not tuple and (isinstance(pair, str) or not isinstance(pair, Iterable)):
            advice = "; a mapping has colons, as in {0: 1}" if isinstance(pairs, set) else ""
            raise TypeMismatchError(
                f"expected a mapping or pairs, got {describe(pairs)}, "
                f"whose member {describe(pair)} is not a pair{advice}"
            )
        try:
            key, value = pair
        except ValueError:
            raise InvalidValueError(f"expected a (key, value) pair, got {describe(pair)}") from None
        keys.append(key)
        values.append(value)
    return keys, values


def keys_would_merge(keys: Iterable[object], converted: Iterable[object]) -> InvalidValueError:
    """The error for distinct `keys` of which two are the same once `converted`."""
    seen: dict[object, object] = {}
    for key, result in zip(keys, converted):
        if result in seen:
            break
        seen[result] = key
    return InvalidValueError(
        f"the keys {describe(seen[result])} and {describe(key)} would become one key; "
        "remove one of them"
    )

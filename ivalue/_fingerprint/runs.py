"""Packs a run of values into bytes, a column at a time, for fingerprints.

The encoding is frozen, because users store fingerprints. docs/fingerprint.md specifies it.
"""

import struct
from collections.abc import Callable, Collection, Iterable, Sized
from functools import lru_cache, partial
from itertools import chain, compress
from operator import length_hint
from types import NoneType
from typing import Any, Final

from ivalue._device.device import Device

# Anything longer gets a digest, so that it is read once however often it is there.
LONGEST_TEXT: Final = 1024
LONGEST_ROW: Final = 16

SCALARS: Final = frozenset({NoneType, bool, int, float, complex, str, bytes, Device})
SURROGATES: Final = "surrogatepass"

type _Pack = Callable[[Any], bytes]


class Digest(bytes):
    """The letter of a compound value, then the SHA-256 of its body."""

    __slots__ = ()


class _Unreduced(Exception):
    """A value's class has a column, but the value does not belong in it."""


def pack_run(values: Collection[Any]) -> bytes | None:
    """The encoding of a run, or None if any of its values must be reduced first."""
    classes = (*map(type, values),)
    layout = _short_layout(classes) if len(classes) <= LONGEST_ROW else _layout(classes)
    if layout is None:
        return None
    encoded, columns = layout
    try:
        for pack, members in columns:
            encoded += pack(values if members is None else [*compress(values, members)])
    except _Unreduced, struct.error:  # the second is an int past 64 bits
        return None
    return encoded


def are_rows(sequences: Collection[Collection[object]]) -> bool:
    """Whether all these lists or tuples are small and flat enough to go in a column."""
    if max(map(len, sequences)) > LONGEST_ROW:
        return False
    classes = set(map(type, chain.from_iterable(sequences)))
    return classes <= SCALARS and (
        classes.isdisjoint((str, bytes))
        or max([sum(map(length_hint, row)) for row in sequences]) <= LONGEST_TEXT
    )


def has_rows(run: bytes, count: int) -> bool:
    """Whether an encoded run of `count` values holds a list or a tuple in a column."""
    letters = run[8 : 8 + count]
    return ord("l") in letters or ord("t") in letters


def _numbers(code: str, count: int) -> _Pack:
    pack = struct.Struct(f"<{count}{code}").pack
    return lambda numbers: pack(*numbers)


def _complexes(count: int) -> _Pack:
    pack = _numbers("d", 2 * count)
    return lambda numbers: pack([part for z in numbers for part in (z.real, z.imag)])


def _strings(count: int) -> _Pack:
    pack_lengths = struct.Struct(f"<{count}q").pack

    def pack_one(texts: Iterable[str]) -> bytes:  # the commonest cache key
        (text,) = texts
        if len(text) > LONGEST_TEXT:
            raise _Unreduced
        return pack_lengths(len(text)) + text.encode("utf-8", SURROGATES)

    def pack(texts: Collection[str]) -> bytes:
        lengths = _lengths(texts)
        return pack_lengths(*lengths) + "".join(texts).encode("utf-8", SURROGATES)

    return pack_one if count == 1 else pack


def _blobs(count: int) -> _Pack:
    pack = _numbers("q", count)
    return lambda blobs: pack(_lengths(blobs)) + b"".join(blobs)


def _devices(count: int) -> _Pack:
    pack = _strings(count)
    return lambda devices: pack([*map(str, devices)])


def _pack_rows(rows: Collection[Collection[object]]) -> bytes:
    if are_rows(rows) and (run := pack_run([*chain.from_iterable(rows)])):
        return bytes(map(len, rows)) + run
    raise _Unreduced


def _lengths(texts: Iterable[Sized]) -> list[int]:
    lengths = [*map(len, texts)]
    if max(lengths) > LONGEST_TEXT:
        raise _Unreduced
    return lengths


# In the order of the columns: each kind's letter, and how a column of a given length is packed.
_COLUMNS: Final[dict[type, tuple[bytes, Callable[[int], _Pack]]]] = {
    NoneType: (b"n", lambda count: lambda nones: b""),
    bool: (b"b", partial(_numbers, "?")),
    int: (b"i", partial(_numbers, "q")),
    float: (b"f", partial(_numbers, "d")),
    complex: (b"c", _complexes),
    str: (b"s", _strings),
    bytes: (b"y", _blobs),
    Device: (b"d", _devices),
    list: (b"l", lambda count: _pack_rows),
    tuple: (b"t", lambda count: _pack_rows),
    Digest: (b"h", lambda count: b"".join),
}
_LETTERS: Final = {cls: letter[0] for cls, (letter, _) in _COLUMNS.items()}
_MASKS: Final = {
    letter: (bytes(letter[0]) + b"\1").ljust(256, b"\0") for letter, _ in _COLUMNS.values()
}


def _layout(classes: tuple[type, ...]) -> tuple[bytes, list[tuple[_Pack, bytes | None]]] | None:
    """A run's count and letters, and for each column its packer and a mask of its members."""
    count = len(classes).to_bytes(8, "little")
    if classes and classes[0] in _COLUMNS and classes.count(classes[0]) == len(classes):
        letter, packer = _COLUMNS[classes[0]]
        return count + letter * len(classes), [(packer(len(classes)), None)]
    try:
        letters = bytes(map(_LETTERS.__getitem__, classes))
    except KeyError:
        return None
    return count + letters, [
        (packer(letters.count(letter)), letters.translate(_MASKS[letter]))
        for letter, packer in _COLUMNS.values()
        if letter in letters
    ]


_short_layout: Final = lru_cache(maxsize=1024)(_layout)

"""A stable 128-bit fingerprint of any value.

The encoding is frozen, because users store fingerprints. docs/fingerprint.md specifies it.
"""

import struct
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from enum import Enum
from functools import lru_cache, partial
from hashlib import sha256
from itertools import compress
from types import NoneType
from typing import Any, Final, TypeAlias

from ivalue._arrays import contents, dtype_name
from ivalue._device import Device
from ivalue._display import describe
from ivalue._errors import Error, TypeMismatchError
from ivalue._extras import derives_from
from ivalue._tags import TAGS, Tag, classify
from ivalue._types import Type, Typed, class_name, class_names
from ivalue._walk import Walk, each

_from_big_endian: Final = int.from_bytes


def fingerprint(*values: object) -> int:
    """A 128-bit number for `values` that is the same in every process and every release.

    Values that a program can tell apart get different fingerprints. How a value is stored does not
    count: a typed or a plain container, a NumPy scalar or Python's, a strided array or a dense one.
    """
    try:
        encoded = _pack_scalars(values) or _Encoder().run(values)
    except Error as error:
        error.within("values")
        raise
    return _from_big_endian(sha256(encoded).digest()[:16])


class _Digest(bytes):
    """The letter of a compound value, then the SHA-256 of its body."""

    __slots__ = ()


_ERRORS: Final = "surrogatepass"
_Pack: TypeAlias = Callable[[Any], bytes]


def _numbers(code: str, count: int) -> _Pack:
    pack = struct.Struct(f"<{count}{code}").pack
    return lambda numbers: pack(*numbers)


def _complexes(count: int) -> _Pack:
    pack = _numbers("d", 2 * count)
    return lambda numbers: pack([part for z in numbers for part in (z.real, z.imag)])


def _strings(count: int) -> _Pack:
    lengths = struct.Struct(f"<{count}q").pack
    if count == 1:  # the commonest cache key, for which `map` would be a fifth of the cost
        return lambda texts: lengths(len(text := "".join(texts))) + text.encode("utf-8", _ERRORS)
    return lambda texts: lengths(*map(len, texts)) + "".join(texts).encode("utf-8", _ERRORS)


def _blobs(count: int) -> _Pack:
    lengths = _numbers("q", count)
    return lambda blobs: lengths(map(len, blobs)) + b"".join(blobs)


def _devices(count: int) -> _Pack:
    pack = _strings(count)
    return lambda devices: pack([*map(str, devices)])


# In the order of the columns: each kind's letter, and how a column of a given length is packed.
_COLUMNS: Final[dict[type, tuple[bytes, Callable[[int], _Pack]]]] = {
    NoneType: (b"n", lambda count: lambda nones: b""),
    bool: (b"b", lambda count: bytes),
    int: (b"i", partial(_numbers, "q")),
    float: (b"f", partial(_numbers, "d")),
    complex: (b"c", _complexes),
    str: (b"s", _strings),
    bytes: (b"y", _blobs),
    Device: (b"d", _devices),
    _Digest: (b"h", lambda count: b"".join),
}
_LETTERS: Final = {cls: letter[0] for cls, (letter, _) in _COLUMNS.items()}
_MASKS: Final = {
    letter: (bytes(letter[0]) + b"\1").ljust(256, b"\0") for letter, _ in _COLUMNS.values()
}
_SEQUENCES: Final[dict[type, bytes]] = {tuple: b"T", list: b"L"}
_SHORT: Final = 16


def _pack_scalars(values: Collection[Any]) -> bytes | None:
    """The encoding of a run, or None if any of its values must be reduced first."""
    classes = (*map(type, values),)
    layout = _short_layout(classes) if len(classes) <= _SHORT else _layout(classes)
    if layout is None:
        return None
    encoded, columns = layout
    try:
        for pack, members in columns:
            encoded += pack(values if members is None else [*compress(values, members)])
    except struct.error:  # an int past 64 bits
        return None
    return encoded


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


class _Encoder(Walk):
    __slots__ = ()

    def run(self, values: Collection[Any], keys: Iterable[object] | None = None) -> bytes:
        """The encoding of a run of values."""
        encoded = _pack_scalars(values) or _pack_scalars(self._reduce_all(values, keys))
        assert encoded  # every reduced value has a column
        return encoded

    def _reduce_all(self, values: Collection[Any], keys: Iterable[object] | None) -> list[Any]:
        try:
            return self.enter_flat(_digest_of_row, values)
        except _NotARow:
            pass
        return each(self._reduce, values, keys)

    def _reduce(self, value: Any) -> object:
        """A scalar of an exact builtin class, or else a digest."""
        cls = type(value)
        if cls is tuple or cls is list or cls is dict:
            return self.enter(self._container, value)
        tag, value = classify(value) if not isinstance(value, Enum) else (Tag.OBJECT, value)
        if type(value) in _COLUMNS:
            return value
        if isinstance(value, Enum):
            # A combination of flags may hold bits that have no name.
            named = value.name in type(value).__members__
            return self._digest(b"E", class_name(type(value)), value.name if named else value.value)
        if tag is Tag.TENSOR:
            return self.enter(self._tensor, value)
        if isinstance(value, tuple | list | dict) and _is_only_storage(value):
            return self.enter(self._container, value)
        if isinstance(value, tuple) and hasattr(value, "_fields") and not value.__getstate__():
            return self.enter(self._named_tuple, value)
        if isinstance(value, Type):
            return self._digest(b"Y", str(value), *class_names(value))
        if name := dtype_name(value):
            return self._digest(b"P", name)
        raise _unstable(value, tag)

    def _container(self, value: Any) -> _Digest:
        if isinstance(value, dict):
            return _digest(b"D", self._keys(value) + self.run(value.values(), value))
        return _digest(b"T" if isinstance(value, tuple) else b"L", self.run(value))

    def _keys(self, keys: Collection[object]) -> bytes:
        try:
            return self.run(keys)
        except Error as error:
            error.within(".keys()")
            raise

    def _named_tuple(self, value: Any) -> _Digest:
        return _digest(b"N", self.run([class_name(type(value)), *value._fields]) + self.run(value))

    def _tensor(self, tensor: object) -> _Digest:
        held = contents(tensor)
        state = sha256(self.run([held.device, held.dtype, *held.shape]))
        for chunk in held.chunks():
            state.update(chunk)
        return _Digest(b"A" + state.digest())

    def _digest(self, letter: bytes, *parts: object) -> _Digest:
        return _digest(letter, self.run(parts))


def _digest(letter: bytes, body: bytes) -> _Digest:
    return _Digest(letter + sha256(body).digest())


class _NotARow(Exception):
    pass


def _digest_of_row(row: Any) -> _Digest:
    """The digest of a list or tuple of scalars, which is what large inputs mostly hold."""
    if (letter := _SEQUENCES.get(type(row))) and (body := _pack_scalars(row)):
        return _digest(letter, body)
    raise _NotARow


def _is_only_storage(container: object) -> bool:
    """Whether a container's class adds nothing to its contents."""
    cls = type(container)
    if isinstance(container, Typed):
        return not container.__getstate__()
    return cls in TAGS or cls is OrderedDict or derives_from(cls, "torch", "Size")


def _unstable(value: object, tag: Tag) -> TypeMismatchError:
    if isinstance(value, set | frozenset):
        advice = "its order changes from process to process, so pass sorted() of it"
    elif tag is Tag.OBJECT:
        advice = "pass the plain values that it holds"
    else:
        advice = "its class may behave in its own way, so convert it to the builtin that it extends"
    return TypeMismatchError(f"{describe(value)} has no stable form; {advice}")

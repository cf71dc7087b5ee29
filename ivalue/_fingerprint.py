"""A stable 128-bit fingerprint of any value.

The encoding is frozen, because users store fingerprints. docs/fingerprint.md specifies it.
"""

import struct
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from enum import Enum
from hashlib import sha256
from itertools import compress
from operator import countOf
from types import NoneType
from typing import Any, Final

from ivalue._arrays import contents, dtype_name
from ivalue._device import Device
from ivalue._display import describe
from ivalue._errors import Error, TypeMismatchError
from ivalue._extras import derives_from
from ivalue._tags import TAGS, Tag, classify
from ivalue._types import Type, Typed, class_name, class_names
from ivalue._walk import Walk, each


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
    return int.from_bytes(sha256(encoded).digest()[:16], "big")


class _Digest(bytes):
    """The letter of a compound value, then the SHA-256 of its body."""

    __slots__ = ()


def _pack(code: str, numbers: Collection[float]) -> bytes:
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


def _pack_strings(strings: Collection[str]) -> bytes:
    return _pack("Q", [*map(len, strings)]) + "".join(strings).encode("utf-8", "surrogatepass")


# The letter of each kind, and how a column of that kind is packed, in the order of the columns.
_COLUMNS: Final[dict[type, tuple[bytes, Callable[[Any], bytes]]]] = {
    NoneType: (b"n", lambda nones: b""),
    bool: (b"b", bytes),
    int: (b"i", lambda ints: _pack("q", ints)),
    float: (b"f", lambda floats: _pack("d", floats)),
    complex: (b"c", lambda numbers: _pack("d", [x for z in numbers for x in (z.real, z.imag)])),
    str: (b"s", _pack_strings),
    bytes: (b"y", lambda blobs: _pack("Q", [*map(len, blobs)]) + b"".join(blobs)),
    Device: (b"d", lambda devices: _pack_strings([*map(str, devices)])),
    _Digest: (b"h", b"".join),
}
_LETTERS: Final = {cls: letter[0] for cls, (letter, _) in _COLUMNS.items()}


def _pack_scalars(values: Collection[Any]) -> bytes | None:
    """The encoding of a run, or None if any of its values must be reduced first."""
    count = len(values).to_bytes(8, "little")
    cls = type(next(iter(values), None))
    try:
        letter, pack = _COLUMNS[cls]
        if countOf(map(type, values), cls) == len(values):
            return count + letter * len(values) + pack(values)
        letters = bytes(map(_LETTERS.__getitem__, map(type, values)))
        columns = [
            pack([*compress(values, map(letter[0].__eq__, letters))])
            for letter, pack in _COLUMNS.values()
            if letter in letters
        ]
    except (KeyError, struct.error):  # struct refuses an int past 64 bits
        return None
    return b"".join([count, letters, *columns])


class _Encoder(Walk):
    __slots__ = ()

    def run(self, values: Collection[Any], keys: Iterable[object] | None = None) -> bytes:
        """The encoding of a run of values."""
        encoded = _pack_scalars(values) or _pack_scalars(each(self._reduce, values, keys))
        assert encoded  # every reduced value has a column
        return encoded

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
        if isinstance(value, tuple) and hasattr(value, "_fields"):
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

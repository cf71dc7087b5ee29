"""A stable 128-bit fingerprint of any value.

The encoding is frozen, because users store fingerprints. docs/fingerprint.md specifies it.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from enum import Enum
from hashlib import sha256
from typing import Any, Final

from ivalue._fingerprint.arrays import contents, dtype_name
from ivalue._fingerprint.runs import (
    LONGEST_ROW,
    LONGEST_TEXT,
    SCALARS,
    SURROGATES,
    Digest,
    are_rows,
    has_rows,
    pack_run,
)
from ivalue._support.display import describe
from ivalue._support.errors import Error, TypeMismatchError
from ivalue._support.extras import derives_from
from ivalue._support.walk import Walk, each, level, once
from ivalue._types.model import Type, Typed, class_name, class_names
from ivalue._variants import Tag, classify, int64

_CONTAINERS: Final = frozenset({tuple, list, dict})
_from_big_endian: Final = int.from_bytes


def fingerprint(*values: object) -> int:
    """A 128-bit number for `values` that is the same in every process and every release.

    Values that a program can tell apart get different fingerprints. How a value is stored does not
    count: a typed or a plain container, a NumPy scalar or Python's, a strided array or a dense one.
    """
    try:
        encoded = pack_run(values) or _reduced_run(values, None, Walk())
    except Error as error:
        error.within("values")
        raise
    return _from_big_endian(sha256(encoded).digest()[:16])


def _run(values: Collection[Any], walk: Walk, keys: Iterable[object] | None = None) -> bytes:
    """The encoding of a run of values."""
    encoded = pack_run(values) or _reduced_run(values, keys, walk)
    if has_rows(encoded, len(values)):
        walk.reach(1)
    return encoded


def _reduced_run(values: Collection[Any], keys: Iterable[object] | None, walk: Walk) -> bytes:
    """The encoding of a run that `pack_run` does not take as it stands."""
    encoded = pack_run(each(_reduce, values, keys, walk))
    assert encoded  # every reduced value has a column
    return encoded


def _reduce(value: Any, walk: Walk) -> object:
    """What stands for `value` in a column: a scalar, a row of scalars, or a digest."""
    cls = type(value)
    if cls is str or cls is bytes:
        return value if len(value) <= LONGEST_TEXT else _long_text(value, walk)
    if cls in SCALARS:
        return int64(value) if cls is int else value
    if cls in _CONTAINERS:
        return _container(value, walk)
    (tag, *_), value = classify(value) if not isinstance(value, Enum) else ([Tag.OBJECT], value)
    if type(value) in SCALARS:
        return _reduce(value, walk)
    if isinstance(value, Enum):
        # A combination of flags may hold bits that have no name.
        name = value.name if value.name in type(value).__members__ else value.value
        return _digest(b"E", _run([class_name(type(value)), name], walk))
    if tag is Tag.TENSOR:
        return _tensor(value, walk)
    if isinstance(value, tuple | list | dict) and _is_only_storage(value):
        return _container(value, walk)
    if isinstance(value, tuple) and hasattr(value, "_fields") and not value.__getstate__():
        return _named_tuple(value, walk)
    if derives_from(type(value), "numpy", "bytes_"):
        return _reduce(bytes(value), walk)
    if isinstance(value, Type):
        return _digest(b"Y", _run([str(value), *class_names(value)], walk))
    if name := dtype_name(value):
        return _digest(b"P", _run([name], walk))
    raise _unstable(value, tag)


@level
def _container(value: Any, walk: Walk) -> object:
    if isinstance(value, dict):
        return _digest(b"D", _keys(value, walk) + _run(value.values(), walk, value))
    letter, cls = (b"T", tuple) if isinstance(value, tuple) else (b"L", list)
    if len(value) <= LONGEST_ROW and _CONTAINERS.isdisjoint(map(type, value)):
        value = each(_reduce, value, None, walk)
        if are_rows([value]):
            return cls(value)
    return _digest(letter, _run(value, walk))


def _keys(keys: Collection[object], walk: Walk) -> bytes:
    try:
        return _run(keys, walk)
    except Error as error:
        error.within(".keys()")
        raise


@level
def _named_tuple(value: Any, walk: Walk) -> Digest:
    return _digest(b"N", _run([class_name(type(value)), *value._fields], walk) + _run(value, walk))


@level
def _tensor(tensor: object, walk: Walk) -> Digest:
    held = contents(tensor)
    state = sha256(_run([held.device, held.dtype, *held.shape], walk))
    for chunk in held.chunks():
        state.update(chunk)
    return Digest(b"A" + state.digest())


@once
def _long_text(text: str | bytes, walk: Walk) -> Digest:
    if isinstance(text, str):
        return _digest(b"S", text.encode("utf-8", SURROGATES))
    return _digest(b"B", text)


def _digest(letter: bytes, body: bytes) -> Digest:
    return Digest(letter + sha256(body).digest())


def _is_only_storage(container: object) -> bool:
    """Whether a container's class adds nothing to its contents."""
    cls = type(container)
    if isinstance(container, Typed):
        return not container.__getstate__()
    return cls in _CONTAINERS or cls is OrderedDict or derives_from(cls, "torch", "Size")


def _unstable(value: object, tag: Tag) -> TypeMismatchError:
    if isinstance(value, set | frozenset):
        advice = "its order changes from process to process, so pass sorted() of it"
    elif tag is Tag.OBJECT:
        advice = "pass the plain values that it holds"
    else:
        advice = "its class may behave in its own way, so convert it to the builtin that it extends"
    return TypeMismatchError(f"{describe(value)} has no stable form; {advice}")

"""A stable 128-bit fingerprint of any value.

The encoding is frozen, because users store fingerprints. docs/fingerprint.md specifies it.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, Final

from ivalue._fingerprint.arrays import contents, dtype_name, width_name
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
from ivalue._support.state import is_written_in_python, split_state
from ivalue._support.walk import Walk, each, level, once
from ivalue._tensor import is_tensor_class
from ivalue._types.model import Type, Typed, class_name, class_names
from ivalue._variants import Box, Tag, classify, int64

_CONTAINERS: Final = frozenset({tuple, list, dict})
_from_big_endian: Final = int.from_bytes


def fingerprint(*values: object) -> int:
    """A 128-bit number for `values` that is the same in every process and every release.

    Values that a program can tell apart get different fingerprints. How a value is stored does not
    count: a typed or a plain container, NumPy's int64 or an int, a strided array or a dense one.
    """
    try:
        encoded = pack_run(values) or _reduced_arguments(values, None, Walk())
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


# dill follows a function's globals with no check for a cycle, but does not look inside a partial.
_reduced_arguments: Final = partial(_reduced_run)


def _reduce(value: Any, walk: Walk) -> object:
    """What stands for `value` in a column: a scalar, a row of scalars, or a digest."""
    cls = type(value)
    if cls is str or cls is bytes:
        return value if len(value) <= LONGEST_TEXT else _long_text(value, walk)
    if cls in SCALARS:
        return int64(value) if cls is int else value
    if cls in _CONTAINERS:
        return _container(value, walk)
    if isinstance(value, Box):
        return _reduce(value._value, walk)
    if isinstance(value, Enum):
        # A combination of flags may hold bits that have no name.
        name = value.name if value.name in type(value).__members__ else value.value
        return _digest(b"E", _run([class_name(type(value)), name], walk))
    if name := width_name(value):
        return _digest(b"W", _run([name, classify(value)[1]], walk))
    kind, value = classify(value)
    if type(value) in SCALARS:
        return _reduce(value, walk)
    if kind.tag is Tag.TENSOR or isinstance(value, Typed) or type(value) is OrderedDict:
        return _with_attributes(value, walk)
    if type(value) in _CONTAINERS or derives_from(type(value), "torch", "Size"):
        return _container(value, walk)
    if type(value) in (set, frozenset):
        return _set(value, walk)
    if isinstance(value, tuple) and hasattr(value, "_fields") and not value.__getstate__():
        return _named_tuple(value, walk)
    if derives_from(type(value), "numpy", "bytes_"):
        return _reduce(bytes(value), walk)
    if isinstance(value, Type):
        return _digest(b"Y", _run([str(value), *class_names(value)], walk))
    if name := dtype_name(value):
        return _digest(b"P", _run([name], walk))
    if _is_record(type(value)):
        return _object(value, walk)
    raise _unstable(value, kind.tag)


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
def _set(members: Collection[object], walk: Walk) -> Digest:
    def rank(member: Any) -> tuple[int, Any]:
        cls = type(member)
        return (
            (0, member) if cls is int else (1, member) if cls is str else (2, _run([member], walk))
        )

    reduced: list[Any] = each(_reduce, members, None, walk)
    reduced.sort(key=None if set(map(type, reduced)) in ({int}, {str}) else rank)
    return _digest(b"U" if isinstance(members, set) else b"Z", _run(reduced, walk))


def _with_attributes(value: Any, walk: Walk) -> object:
    """A tensor or a container, which may be more than its contents."""
    if _is_subclass(value) or _attributes(value):
        return _object(value, walk)
    return _contents(value, walk)


def _contents(value: Any, walk: Walk) -> object:
    return (_container if isinstance(value, list | dict) else _tensor)(value, walk)


@level
def _object(value: Any, walk: Walk) -> Digest:
    """A record, or else a tensor or a container that has a class or attributes of its own."""
    attributes, is_record = _attributes(value), classify(value)[0].tag is Tag.OBJECT
    name = class_name(type(value)) if is_record or _is_subclass(value) else None
    names = sorted(attributes)
    contents = None if is_record else _contents(value, walk)
    try:
        values = _run([*map(attributes.get, names)], walk, names)
    except Error as error:
        error.within(".__dict__")
        raise
    return _digest(b"O", _run([name, contents, *names], walk) + values)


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


def _is_subclass(value: object) -> bool:
    """Whether this is an instance of a user's subclass of Dict or List."""
    return isinstance(value, Typed) and not value._is_ours


def _is_record(cls: type) -> bool:
    """Whether this is a dataclass or an attrs class, with no builtin base to hide state in."""
    declared = hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__attrs_attrs__")
    return declared and all(map(is_written_in_python, cls.__mro__[:-1]))


def _attributes(value: Any) -> dict[str, object]:
    """The attributes of an instance, but for those that only cache a result."""
    cls = type(value)
    if is_tensor_class(cls):
        return vars(value) if derives_from(cls, "torch", "Tensor") else {}
    if isinstance(value, OrderedDict):
        return vars(value)
    caches = ("_attrs_cached_hash", "__orig_class__", *getattr(cls, "_cache_names", ()))
    in_dict, in_slots = split_state(object.__getstate__(value))
    # A dataclass leaves the value of such a field on the class.
    declared = fields(value) if is_dataclass(value) else ()
    on_class = {it.name: it.default for it in declared if not it.init and it.default is not MISSING}
    return {
        name: attribute
        for name, attribute in (on_class | in_dict | in_slots).items()
        if name not in caches and not isinstance(getattr(cls, name, None), cached_property)
    }


def _unstable(value: object, tag: Tag) -> TypeMismatchError:
    if tag is Tag.OBJECT and not isinstance(value, set | frozenset):
        advice = "pass the plain values that it holds"
    else:
        advice = "its class may behave in its own way, so convert it to the builtin that it extends"
    return TypeMismatchError(f"{describe(value)} has no stable form; {advice}")

"""Values on their way into an archive's code, as torch takes them, and out, as torch gives them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from typing import Any, Final

import torch

from dict_runtime import Device, IValue, convert
from ivalue import (
    DictType,
    Error,
    ListType,
    OpaqueType,
    TupleType,
    Type,
    TypeMismatchError,
    UnionType,
    parse_type,
)

NONE, BOOL, INT, FLOAT, STR, DEVICE, TENSOR, ANY, NUMBER = map(
    parse_type, ["None", "bool", "int", "float", "str", "Device", "Tensor", "Any", "number"]
)
_EXACT_CLASSES: Final = {TENSOR: torch.Tensor, BOOL: bool, FLOAT: float, STR: str}
_TORCH_ENUMS: Final = torch.dtype | torch.layout | torch.memory_format  # which are ints in a script


def class_of(type: Type) -> Any:
    """The class that a type names, or else `object`."""
    return type.cls if isinstance(type, OpaqueType) else object


def taken(value: Any, wanted: Type, program: Any) -> Any:
    """An argument as a `wanted`. As in torch, a container goes in as a copy."""
    if wanted is TENSOR:  # of which only torch's will do here
        if isinstance(value, torch.Tensor):
            return value
        raise TypeMismatchError(f"expected a torch.Tensor, got {type(value).__name__}")
    if not _holds_any(wanted):
        try:
            return convert(value, wanted)
        except Error:
            pass
    if isinstance(value, torch.SymInt):  # a size that `torch.export` leaves open
        return value
    return convert(_loosened(value, wanted, program), wanted)


def assigned(value: Any, wanted: Type, program: Any) -> Any:
    """The same for an attribute, which keeps a container that has its type already."""
    if wanted is not TENSOR and not _holds_any(wanted):
        with suppress(Error):
            return IValue(value).to(wanted)
    return taken(value, wanted, program)


@lru_cache(maxsize=1024)
def _holds_any(wanted: Type) -> bool:
    return wanted.contains(lambda part: part is ANY)


def _loosened(value: Any, wanted: Type, program: Any) -> Any:
    """`value` in the class that `wanted` has, if torch would take it for one. `convert` judges."""
    is_sequence = isinstance(value, Sequence | torch.Tensor) or hasattr(value, "__array__")
    match wanted:
        case _ if wanted is ANY:
            return convert(value)
        case UnionType(members):
            for member in sorted(members, key=lambda it: not _is_exactly(value, it)):
                with suppress(Error):
                    return taken(value, member, program)
        case ListType(element) if is_sequence and not isinstance(value, str):
            return [_loosened(member, element, program) for member in value]
        case TupleType(types) | OpaqueType(fields=TupleType(types)):
            if isinstance(value, tuple | list) and len(value) == len(types):
                return tuple(_loosened(member, it, program) for member, it in zip(value, types))
        case DictType(key, member) if isinstance(value, Mapping):
            entries = value.items()
            return {_loosened(k, key, program): _loosened(v, member, program) for k, v in entries}
        case OpaqueType(cls) if issubclass(cls, Enum) and isinstance(value, Enum):
            is_same = cls.__name__ == type(value).__name__
            return next((it for it in cls if is_same and it.value == value.value), value)
        case OpaqueType(cls) if cls.__name__ == type(value).__name__ and not isinstance(value, cls):
            return program.copy_of(value, cls)
        case _ if wanted is INT and isinstance(value, _TORCH_ENUMS):
            return _number_of(value)
        case _ if wanted in _SCALARS and (wanted is DEVICE) == isinstance(value, str):
            with suppress(TypeError, RuntimeError):
                return _SCALARS[wanted](value)
    return value


def _is_exactly(value: object, member: Type) -> bool:
    with suppress(Error):
        return IValue(value).type is member
    return False


def _number_of(value: Any) -> int:
    """torch's number for a dtype, a layout or a memory format, which its operators take as well."""
    if isinstance(value, torch.dtype):
        return int(torch.ops.prim.dtype(torch.empty(0, dtype=value, device="meta")))
    names = _LAYOUTS if isinstance(value, torch.layout) else _FORMATS
    return names.split().index(str(value).removeprefix("torch."))


_LAYOUTS: Final = "strided sparse_coo sparse_csr _mkldnn sparse_csc sparse_bsr sparse_bsc jagged"
_FORMATS: Final = "contiguous_format preserve_format channels_last channels_last_3d"
_SCALARS: Final[dict[Type, Callable[[Any], object]]] = {
    INT: lambda value: int(operator.index(value)),
    FLOAT: float,
    BOOL: lambda value: bool(value) if hasattr(value, "__bool__") else value,
    DEVICE: Device,
}


def taker(wanted: Type, program: Any) -> Callable[[Any], Any]:
    """`taken` for one type. A value that needs no copy, and is of the very class, skips it."""
    cls = _EXACT_CLASSES.get(wanted)
    return lambda value: value if type(value) is cls else taken(value, wanted, program)


@lru_cache(maxsize=1024)
def giver(declared: Type) -> Callable[[Any], Any]:
    """Gives a result in plain containers of torch's own values. A named tuple keeps its class."""
    if not declared.contains(_differs_in_torch):
        return _itself
    if isinstance(declared, ListType):
        member = giver(declared.element)
        return list if member is _itself else lambda values: [*map(member, values)]
    if isinstance(declared, DictType):
        key, member = map(giver, declared.children)
        if key is member is _itself:
            return dict
        return lambda entries: dict(zip(map(key, entries), map(member, entries.values())))
    return _given


def _given(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [*map(_given, value)])
    if isinstance(value, list | dict):
        return giver(IValue(value).type)(value)
    return value.to_torch() if type(value) is Device else value


def _itself(value: object) -> object:
    return value


def _differs_in_torch(part: Type) -> bool:
    return part in (DEVICE, ANY) or isinstance(part, ListType | DictType | OpaqueType)

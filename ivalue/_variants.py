"""The table of variants, and which variant a Python class belongs to."""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from types import NoneType
from typing import Any, Final, Literal, NamedTuple

from ivalue._device.device import Device, is_numpy_integer, is_torch_device
from ivalue._support.codegen import code
from ivalue._support.display import Showable, show
from ivalue._support.errors import InvalidValueError
from ivalue._support.extras import derives_from
from ivalue._tensor import Tensor, is_tensor_class
from ivalue._types.model import (
    ANY,
    BOOL,
    COMPLEX,
    DEVICE,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    DictType,
    ListType,
    Type,
    VariadicTupleType,
)


class Tag(Enum):
    """Names the variant of an IValue."""

    NONE = 0
    BOOL = 1
    INT = 2
    DOUBLE = 3
    COMPLEX = 4
    STRING = 5
    DEVICE = 6
    TENSOR = 7
    TUPLE = 8
    LIST = 9
    DICT = 10
    OBJECT = 11

    __hash__ = object.__hash__  # Enum's own runs Python code, and tags key our tables


class Kind(NamedTuple):
    """One variant."""

    tag: Tag
    cls: type[Any]  # of its payloads
    type: Type  # what `cls` means as an annotation
    equality: Literal["value", "identity", "members", "its own"]


KINDS: Final = (
    Kind(Tag.NONE, NoneType, NONE, "value"),
    Kind(Tag.BOOL, bool, BOOL, "value"),  # before int, of which it is a subclass
    Kind(Tag.INT, int, INT, "value"),
    Kind(Tag.DOUBLE, float, FLOAT, "value"),
    Kind(Tag.COMPLEX, complex, COMPLEX, "value"),
    Kind(Tag.STRING, str, STR, "value"),
    Kind(Tag.DEVICE, Device, DEVICE, "value"),
    Kind(Tag.TUPLE, tuple, VariadicTupleType(ANY), "members"),
    Kind(Tag.LIST, list, ListType(ANY, plain=True), "members"),
    Kind(Tag.DICT, dict, DictType(ANY, ANY, plain=True), "members"),
    Kind(Tag.TENSOR, Tensor, TENSOR, "identity"),
    Kind(Tag.OBJECT, object, ANY, "its own"),  # or by identity, if it is unhashable
)
SCALARS: Final = {kind.cls: kind for kind in KINDS if kind.equality == "value"}

INT_FITS: Final = code("(type($) is int and $.bit_length() < 64)")  # which is all but -2**63

type ToPayload = Callable[[Any], Any] | None


class Box(Showable):
    """Stands for the payload in its `_value`: an IValue, or the boxed view of a container."""

    __slots__ = ("_value",)
    _value: Any

    def _show(self, depth: int) -> str:
        return f"{type(self).__name__}({show(self._value, depth - 1)})"


def classify(value: Any) -> tuple[Kind, Any]:
    """The variant and the payload of `value`.

    The payload is `value` itself, except that a box is opened, a NumPy scalar becomes Python's,
    and a `torch.device` becomes a Device.
    """
    if isinstance(value, Box):
        value = value._value
    cls: type = type(value)
    kind, to_payload = classify_class(cls)
    return kind, value if to_payload is None else to_payload(value)


@lru_cache(maxsize=1024)
def classify_class(cls: type) -> tuple[Kind, ToPayload]:
    """The variant of a class, and the function that checks or converts its instances, if any."""
    if derives_from(cls, "numpy", "generic"):
        builtin, to_payload = _numpy_scalar(cls)
        return classify_class(builtin)[0], to_payload
    if is_torch_device(cls):
        return SCALARS[Device], Device
    kind = next(kind for kind in KINDS if _belongs_to(cls, kind))
    return kind, int64 if kind.cls is int else None


def builtin_scalar(payload: Any) -> Any:
    """A number or a string without its subclass, whatever that overrides: an IntEnum's int."""
    if isinstance(payload, int):
        return payload if isinstance(payload, bool) else int.__index__(payload)
    if isinstance(payload, float):
        return float.__float__(payload)
    if isinstance(payload, complex):
        return complex.__complex__(payload)
    return str.__str__(payload) if isinstance(payload, str) else payload


def has_own_width(cls: type) -> bool:
    """Whether this is a class of NumPy's numbers that Python's int, float or complex is unlike."""
    same = any(
        derives_from(cls, "numpy", it) for it in ("int64", "longlong", "float64", "complex128")
    )
    return derives_from(cls, "numpy", "number") and not same


def int64(value: int) -> int:
    if not -(2**63) <= value < 2**63:
        raise InvalidValueError(f"the int {show(value)} does not fit in 64 bits")
    return value


def _belongs_to(cls: type, kind: Kind) -> bool:
    return is_tensor_class(cls) if kind.cls is Tensor else issubclass(cls, kind.cls)


def _numpy_scalar(cls: type) -> tuple[type, ToPayload]:
    if is_numpy_integer(cls):
        return int, lambda value: int64(int(value))
    if derives_from(cls, "numpy", "floating"):
        return float, _double
    if derives_from(cls, "numpy", "complexfloating"):
        return complex, lambda value: complex(_double(value.real), _double(value.imag))
    if derives_from(cls, "numpy", "bool_"):
        return bool, bool
    return (str, str.__str__) if issubclass(cls, str) else (object, None)


def _double(value: Any) -> float:
    narrow = float(value)
    if narrow != value and narrow == narrow:
        raise InvalidValueError(f"no float holds the long double {value!s}; round it with float()")
    return narrow

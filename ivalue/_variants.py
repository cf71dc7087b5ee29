"""Which variant a Python object belongs to, and what its payload is."""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from types import NoneType
from typing import Any, Final

from ivalue._device.device import Device, is_numpy_integer, is_torch_device
from ivalue._support.display import Showable, show
from ivalue._support.errors import InvalidValueError
from ivalue._support.extras import derives_from
from ivalue._tensor import speaks_dlpack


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


class Box(Showable):
    """Stands for the payload that it holds: an IValue, or a GenericDict."""

    __slots__ = ("_value",)
    _value: Any

    def _show(self, depth: int) -> str:
        return f"{type(self).__name__}({show(self._value, depth - 1)})"


TAGS: Final[dict[type, Tag]] = {
    NoneType: Tag.NONE,
    bool: Tag.BOOL,
    int: Tag.INT,
    float: Tag.DOUBLE,
    complex: Tag.COMPLEX,
    str: Tag.STRING,
    Device: Tag.DEVICE,
    tuple: Tag.TUPLE,
    list: Tag.LIST,
    dict: Tag.DICT,
}

# These read the builtin inside an instance of a subclass, whatever the subclass overrides.
_AS_BUILTIN: Final[dict[type, Callable[[Any], Any]]] = {
    int: int.__index__,
    float: float.__float__,
    complex: complex.__complex__,
    str: str.__str__,
}


def classify(value: Any) -> tuple[Tag, Any]:
    """The tag and payload of `value`.

    The payload is `value` itself, except that a box is opened, a NumPy scalar becomes Python's,
    and a `torch.device` becomes a Device.
    """
    cls: type = type(value)
    tag, to_payload = reading(cls)
    if tag is None:
        return classify(value._value)
    return tag, value if to_payload is None else to_payload(value)


@lru_cache(maxsize=1024)
def reading(cls: type) -> tuple[Tag | None, Callable[[Any], Any] | None]:
    """The tag of a class (None for a box), and the step to a payload if its instances need one."""
    if issubclass(cls, Box):
        return None, None
    if derives_from(cls, "numpy", "generic"):
        return _numpy_reading(cls)
    if is_torch_device(cls):
        return Tag.DEVICE, Device
    for base, tag in TAGS.items():
        if issubclass(cls, base):
            return tag, int64 if base is int else None
    return Tag.TENSOR if speaks_dlpack(cls) else Tag.OBJECT, None


def builtin_scalar(payload: Any) -> Any:
    """A payload without its subclass, if it is a number or a string: an IntEnum's int."""
    for base, read in _AS_BUILTIN.items():
        if isinstance(payload, base) and not isinstance(payload, bool):
            return read(payload)
    return payload


def int64(value: int) -> int:
    if not -(2**63) <= value < 2**63:
        raise InvalidValueError(f"the int {show(value)} does not fit in 64 bits")
    return value


def _numpy_reading(cls: type) -> tuple[Tag, Callable[[Any], Any] | None]:
    if is_numpy_integer(cls):
        return Tag.INT, lambda value: int64(int(value))
    if derives_from(cls, "numpy", "floating"):
        return Tag.DOUBLE, _double
    if derives_from(cls, "numpy", "complexfloating"):
        return Tag.COMPLEX, lambda value: complex(_double(value.real), _double(value.imag))
    if derives_from(cls, "numpy", "bool_"):
        return Tag.BOOL, bool
    return (Tag.STRING, str.__str__) if issubclass(cls, str) else (Tag.OBJECT, None)


def _double(value: Any) -> float:
    narrow = float(value)
    if narrow != value and narrow == narrow:
        raise InvalidValueError(f"no float holds the long double {value!s}; round it with float()")
    return narrow

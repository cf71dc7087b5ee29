"""Device: where a tensor lives."""

from collections.abc import Callable
from functools import lru_cache, total_ordering
from typing import (
    TYPE_CHECKING,
    Any,
    Final,
    NoReturn,
    Protocol,
    SupportsIndex,
    TypeGuard,
    final,
    overload,
)

from ivalue._device.disguise import apparent_class
from ivalue._device.spelling import (
    DEVICE_TYPES,
    MAX_INDEX,
    read_leniently,
    read_strictly,
    spell,
    type_number,
)
from ivalue._support.cache import Table
from ivalue._support.display import Showable, describe, show
from ivalue._support.errors import InvalidValueError, TypeMismatchError
from ivalue._support.extras import derives_from, require
from ivalue._support.intern import Interner

MAX_TORCH_INDEX: Final = 127

_NO_INDEX: Final = 255
_CACHE_SIZE: Final = 4096


class TorchDevice(Protocol):
    """`torch.device`, described so that a type checker need not read torch."""

    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...
    def __enter__(self) -> object: ...


def device_hash(type_number: int, index: int | None) -> int:
    """torch's formula, extended past the indices that torch can hold.

    torch spends the slot 255 on "no index", so the indices from 255 up move along by one.
    """
    slot = _NO_INDEX if index is None else index + (index >= _NO_INDEX)
    return (type_number << 16 | slot) & 0x7FFF_FFFF


@final
@total_ordering
class Device(Showable):
    """An immutable device type with an optional index.

    `Device("cuda:1")`, `Device("cuda", 1)`, `Device(1)` and `Device(torch.device("cuda:1"))`
    are the same device. It equals the matching `torch.device` and has its hash.
    """

    __match_args__ = ("type", "index")

    if TYPE_CHECKING:

        @property
        def type(self) -> str: ...
        @property
        def index(self) -> int | None: ...
        def __hash__(self) -> int: ...

        _in_torch: Any

    else:
        # Each instance keeps its `__hash__` in a slot, as a C function. Since interning also
        # settles equality by identity, a dict lookup then runs no Python code.
        __slots__ = ("__hash__", "__weakref__", "_in_torch", "index", "type")

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            raise AttributeError(f"a Device is immutable; make a new one to change its {name}")

        __delattr__ = __setattr__

        __class__ = property(apparent_class)

    @overload
    def __new__(cls, device: DeviceLike, /) -> Device: ...
    @overload
    def __new__(cls, type: str, /, index: int | None) -> Device: ...
    def __new__(cls, device: Any, /, index: Any = None) -> Device:
        if index is None and type(device) is str:
            return _by_text[device]
        if type(index) is int and type(device) is str and device in DEVICE_TYPES:
            return _intern(device, index)
        return _from_object(device) if index is None else _from_parts(device, index)

    @staticmethod
    def parse(device: DeviceLike, /) -> Device:
        """Like `Device(...)`, but also takes what people type: `" GPU:0 "`, `"0"`, `"/gpu:0"`."""
        if type(device) is str and len(device) < 32:
            return _parse_short(device)
        return _parse(device) if isinstance(device, str) else _from_object(device)

    def to_torch(self) -> Any:
        """The equal `torch.device`. Raises ValueError where torch has none."""
        if self._in_torch is None:
            object.__setattr__(self, "_in_torch", _to_torch(self))
        return self._in_torch

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        """torch calls this for a call that has a Device among its arguments."""
        if kwargs:
            kwargs = {name: _for_torch(value) for name, value in kwargs.items()}
        return function(*map(_for_torch, args), **kwargs or {})

    def __enter__(self) -> Device:
        """As with a `torch.device`, new tensors are made on this device until the block ends."""
        self.to_torch().__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.to_torch().__exit__(*error)

    def __eq__(self, other: object) -> bool:
        if type(other) is Device:
            return self is other
        if is_torch_device(type(other)):
            return str(self) == str(other)
        return NotImplemented

    def __lt__(self, other: Device) -> bool:
        if not isinstance(other, Device):
            return NotImplemented
        return _rank(self) < _rank(other)

    def __str__(self) -> str:
        return spell(self.type, self.index)

    def __repr__(self) -> str:
        return f"Device('{self}')"

    def __reduce__(self) -> tuple[Callable[[str], Device], tuple[str]]:
        return Device, (str(self),)


DeviceLike = Device | TorchDevice | str | int


def _rank(device: Device) -> tuple[int, str, int]:
    return hash(device) >> 16, device.type, -1 if device.index is None else device.index


def _for_torch(argument: Any) -> Any:
    if (cls := type(argument)) is Device:
        return argument._in_torch or argument.to_torch()
    if cls in (list, tuple) and any(type(member) is Device for member in argument):
        return cls(map(_for_torch, argument))
    return argument


def is_torch_device(cls: type) -> bool:
    return derives_from(cls, "torch", "device")


_devices: Interner[Device] = Interner()


@lru_cache(maxsize=_CACHE_SIZE)
def _intern(type: str, index: int | None) -> Device:
    if index is not None and not 0 <= index <= MAX_INDEX:
        raise InvalidValueError(f"a device index runs from 0 to {MAX_INDEX}, got {show(index)}")
    code = device_hash(type_number(type), index)
    device = object.__new__(Device)
    slots = {"type": type, "index": index, "__hash__": code.__index__, "_in_torch": None}
    for name, value in slots.items():
        object.__setattr__(device, name, value)
    return _devices.add((type, index), device)


_by_text: Final = Table[str, Device](lambda text: _intern(*read_strictly(text)), _CACHE_SIZE)


def _parse(text: str) -> Device:
    return _intern(*read_leniently(text))


_parse_short = lru_cache(maxsize=_CACHE_SIZE)(_parse)


def _from_object(device: Any) -> Device:
    if type(device) is Device:
        return device
    if type(device) is not int and is_torch_device(type(device)):
        return _from_torch(device)
    if is_integer(device):
        return _intern("cuda", int(device))
    if isinstance(device, str):
        return Device(str.__str__(device))
    raise TypeMismatchError(
        f"expected a device such as 'cuda:0', 0 or a torch.device, got {describe(device)}"
    )


def _from_parts(type: Any, index: Any) -> Device:
    if not isinstance(type, str) or not is_integer(index):
        raise TypeMismatchError(
            f"expected a device type and an int index, got {describe(type)} and {describe(index)}"
        )
    bare = Device(type)
    if bare.index is not None:
        raise InvalidValueError(f"{show(type)} has an index already; pass the type {bare.type!r}")
    return _intern(bare.type, int(index))


def is_integer(value: object) -> TypeGuard[SupportsIndex]:
    """Whether `value` is Python's or NumPy's int. A bool is not."""
    if isinstance(value, int):
        return not isinstance(value, bool)
    return is_numpy_integer(type(value))


def is_numpy_integer(cls: type) -> bool:
    # NumPy files its time spans under the integers.
    return derives_from(cls, "numpy", "integer") and not derives_from(cls, "numpy", "timedelta64")


def _from_torch(device: Any) -> Device:
    if (device.index or 0) < 0:
        raise InvalidValueError(
            f"torch has wrapped the index of {device}, which was past {MAX_TORCH_INDEX}; "
            "make the Device from the original text or number"
        )
    return _by_text[str(device)]


def _to_torch(device: Device) -> Any:
    if (device.index or 0) > MAX_TORCH_INDEX:
        raise InvalidValueError(
            f"torch cannot hold {device}: its indices end at {MAX_TORCH_INDEX}, and then wrap"
        )
    try:
        return require("torch").device(str(device))
    except RuntimeError as error:
        advice = "; import its backend first" * (device.type not in DEVICE_TYPES)
        raise InvalidValueError(
            f"this build of torch has no {device.type} devices{advice}"
        ) from error

"""The bridge to and from torch's own objects."""

from typing import Any, Final

from dict_runtime._copy.conversion import convert
from dict_runtime._copy.copier import Copier
from dict_runtime._copy.steps import dict_step, list_step
from ivalue import Device, InvalidValueError, Type, parse_type
from ivalue.runtime import (
    ANY,
    DEVICE,
    DLPACK_CPU,
    TENSOR,
    Step,
    Walk,
    box,
    builtin_scalar,
    derives_from,
    describe,
    once,
    require,
    type_of_class,
)


def to_torch(value: object) -> Any:
    """A deep copy in plain containers of torch's own values, as scripted functions take.

    Devices become `torch.device`s, and arrays become torch tensors that share their memory where
    torch allows it. Raises ValueError rather than wrap a device index or merge two keys.
    """
    return _TO_TORCH.copy(value)


def from_torch(value: object) -> Any:
    """A deep copy with Devices for `torch.device`s, and Dicts and Lists for torch's typed ones.

    Plain containers stay plain; `convert` gives them types.
    """
    return _FROM_TORCH.copy(value)


class _ToTorch(Copier):
    untouched = parse_type("Union[None, bool, number, str]")

    def leaf(self, target: Type, cls: type) -> Step:
        own_type = type_of_class(cls)
        if own_type is DEVICE:
            return lambda device, walk: Device(device).to_torch()
        if own_type is TENSOR:
            return once(_torch_tensor)
        return lambda value, walk: builtin_scalar(box(value).value)

    def box(self, target: Type, cls: type) -> Step:
        return lambda boxed, walk: self.plan(target).run(boxed._value, walk)

    def untyped(self, cls: Any) -> Step | None:
        members = self.plan(ANY)
        if issubclass(cls, tuple):
            step = list_step(cls, list, members)
            return lambda value, walk: tuple(step(value, walk))
        if issubclass(cls, list):
            return list_step(cls, list, members)
        return dict_step(cls, dict, members, members) if issubclass(cls, dict) else None


class _FromTorch(Copier):
    def leaf(self, target: Type, cls: type) -> Step:
        if derives_from(cls, "torch._C", "ScriptDict"):
            return once(lambda typed, walk: convert(dict(typed.items())))
        if derives_from(cls, "torch._C", "ScriptList"):
            return once(lambda typed, walk: convert(list(typed)))
        if type_of_class(cls) is DEVICE:
            return lambda device, walk: Device(device)
        return super().leaf(target, cls)


_TO_TORCH: Final = _ToTorch()
_FROM_TORCH: Final = _FromTorch()


def _torch_tensor(array: Any, walk: Walk) -> Any:
    torch = require("torch")
    if isinstance(array, torch.Tensor):
        return array
    if derives_from(type(array), "numpy.ma", "MaskedArray"):
        raise InvalidValueError("torch would lose the mask of a masked array; pass its filled()")
    try:
        if derives_from(type(array), "jax", "Array"):  # which must never be written to
            return torch.from_dlpack(array).clone()
        if not derives_from(type(array), "numpy", "ndarray"):
            if array.__dlpack_device__()[0] == DLPACK_CPU:
                array = require("numpy").from_dlpack(array)  # to learn its strides and its flags
            elif any(step < 0 for step in getattr(array, "strides", None) or ()):
                raise InvalidValueError("torch cannot hold a reversed array; pass a copy of it")
            else:
                return torch.from_dlpack(array)
        odd_strides = any(step < 0 or step % array.itemsize for step in array.strides)
        if odd_strides or not array.dtype.isnative or not array.flags.writeable:
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return torch.from_numpy(array)
    except (TypeError, RuntimeError, BufferError, AttributeError) as error:
        raise InvalidValueError(
            f"torch cannot hold this {describe(array)} of dtype {getattr(array, 'dtype', '?')}"
        ) from error

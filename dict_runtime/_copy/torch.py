"""The bridge to and from torch's own objects."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from dict_runtime._containers.dict import Dict
from dict_runtime._containers.entries import plain_dict
from dict_runtime._containers.list import List
from dict_runtime._copy.convert import convert
from ivalue import Device, Error, InvalidValueError, Tag
from ivalue._check.rules import checker, tuple_like
from ivalue._device.device import is_torch_device
from ivalue._support.display import describe
from ivalue._support.extras import derives_from, require
from ivalue._support.walk import Walk, each, each_key, flatten
from ivalue._types.parser import parse_type
from ivalue._variants import builtin_scalar, classify

_UNCHANGED = checker(parse_type("Union[None, bool, number, str]"))


def to_torch(value: object) -> Any:
    """A deep copy in plain containers that scripted functions, `torch.save` and pytree all take.

    Devices become `torch.device`s, and arrays become torch tensors that share their memory where
    torch allows it. Raises ValueError rather than wrap a device index or merge two keys.
    """
    return _ToTorch().run(value)


def from_torch(value: object) -> Any:
    """A deep copy with Devices for `torch.device`s, and Dicts and Lists for torch's typed ones.

    Plain containers stay plain; `convert` gives them types.
    """
    return _FromTorch().run(value)


class _Bridge(Walk):
    __slots__ = ()
    cross: Callable[[Any], Any]
    gives_plain_list: Callable[[type], bool]

    def run(self, value: object) -> Any:
        try:
            return self.cross(value)
        except Error as error:
            if error.path:
                error.within("value")
            raise

    def _members(self, values: Collection[Any], keys: Iterable[Any] | None = None) -> Any:
        if _UNCHANGED.passes(values):
            return values
        classes = set(map(type, values))
        if all(map(self.gives_plain_list, classes)) and _UNCHANGED.passes(flatten(values)):
            return self.enter_flat(partial(map, list), values)
        return each(self.cross, values, keys)

    def _plain(self, container: Any) -> Any:
        if not isinstance(container, dict):
            return (list if isinstance(container, list) else tuple)(self._members(container))
        keys = container.keys()
        crossed = keys if _UNCHANGED.passes(keys) else each_key(self.cross, keys)
        return plain_dict(keys, crossed, self._members(container.values(), keys))


class _ToTorch(_Bridge):
    __slots__ = ()

    def gives_plain_list(self, cls: type) -> bool:
        return issubclass(cls, list)

    def cross(self, value: Any) -> Any:
        (tag, *_), payload = classify(value)
        if tag is Tag.DEVICE:
            return payload.to_torch()
        if tag is Tag.TENSOR:
            return self.enter(_torch_tensor, payload)  # an array met twice is one tensor
        if isinstance(payload, dict | list | tuple):
            return self.enter(self._plain, payload)
        return builtin_scalar(payload)


class _FromTorch(_Bridge):
    __slots__ = ()

    def gives_plain_list(self, cls: type) -> bool:
        return cls is list

    def cross(self, value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            return self.enter(self._container, value)
        if derives_from(type(value), "torch._C", "ScriptDict"):
            return self.enter(lambda typed: convert(dict(typed.items())), value)
        if derives_from(type(value), "torch._C", "ScriptList"):
            return self.enter(lambda typed: convert(list(typed)), value)
        return Device(value) if is_torch_device(type(value)) else value

    def _container(self, container: Any) -> Any:
        if isinstance(container, List):
            return container._holding(container._admit(self._members(container)))
        if isinstance(container, Dict):
            values = self._members(container.values(), container)
            return container._holding(container._admit_all(container.keys(), values))
        plain = self._plain(container)
        return tuple_like(container, plain) if isinstance(container, tuple) else plain


def _torch_tensor(array: Any) -> Any:
    torch = require("torch")
    if isinstance(array, torch.Tensor):
        return array
    if derives_from(type(array), "numpy.ma", "MaskedArray"):
        raise InvalidValueError("torch would lose the mask of a masked array; pass its filled()")
    try:
        if not derives_from(type(array), "numpy", "ndarray"):
            return torch.from_dlpack(array)
        odd_strides = any(step < 0 or step % array.itemsize for step in array.strides)
        if odd_strides or not array.dtype.isnative or not array.flags.writeable:
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return torch.from_numpy(array)
    except (TypeError, RuntimeError, BufferError) as error:
        raise InvalidValueError(
            f"torch cannot hold this {describe(array)} of dtype {getattr(array, 'dtype', '?')}"
        ) from error

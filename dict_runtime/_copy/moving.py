"""remap and map_location: device maps for the tensors of one process."""

import copy
import dataclasses
from collections import UserDict, deque
from collections.abc import Mapping
from functools import partial
from operator import is_
from types import MappingProxyType
from typing import Any, Final, TypeVar, overload

import attrs

from dict_runtime._containers import SINGLE_DEVICE_TYPES, Entries, Written, columns
from dict_runtime._copy.copier import UNTYPED, Copier
from dict_runtime._copy.steps import Plan, mapping_step
from ivalue import Device, Error, InvalidValueError, Type, TypeMismatchError, parse_type
from ivalue.runtime import (
    MAX_TORCH_INDEX,
    Step,
    Table,
    Walk,
    derives_from,
    describe,
    each,
    each_key,
    once,
)

T = TypeVar("T")

_TORCH_INDICES: Final = range(MAX_TORCH_INDEX + 1)


@overload
def remap(value: T, mapping: Written, /) -> T: ...
@overload
def remap(value: T, mapping: Entries, /) -> T: ...
def remap(value: Any, mapping: Any, /) -> Any:
    """A copy of `value` in which each torch tensor has gone where `mapping` sends its device.

    A tensor whose device has no entry stays as it is. Containers keep their classes.
    """
    return _MOVER.copy(value, UNTYPED, _Move(_read(mapping)))


@overload
def map_location(mapping: Written, /) -> dict[str, str]: ...
@overload
def map_location(mapping: Entries, /) -> dict[str, str]: ...
def map_location(mapping: Any, /) -> dict[str, str]:
    """`mapping` as the dict of strings that `torch.load` takes for its `map_location`."""
    locations: dict[str, str] = {}
    # In this order a bare `cuda` comes first, so that an entry for `cuda:0` overwrites it.
    for source, target in sorted(_read(mapping).items()):
        covered = [source]
        if source.index is None and source.type not in SINGLE_DEVICE_TYPES:
            covered += [Device(source.type, index) for index in _TORCH_INDICES]
        locations |= dict.fromkeys(map(str, covered), str(target))
    return locations


def _read(mapping: object) -> dict[Device, Device]:
    spellings, their_targets = columns(mapping)
    try:
        sources, targets = each_key(_device, spellings), each(_device, their_targets, spellings)
    except Error as error:
        error.within("mapping")
        raise
    moves: dict[Device, Device] = {}
    for source, target in zip(sources, targets):
        if (target.index or 0) not in _TORCH_INDICES:
            raise InvalidValueError(
                f"torch cannot hold {target}: its indices end at {MAX_TORCH_INDEX}"
            )
        if moves.setdefault(source, target) is not target:
            raise InvalidValueError(f"{source} goes to both {moves[source]} and {target}; keep one")
    return moves


def _device(spelling: Any) -> Device:
    device = Device.parse(spelling)
    return Device(device.type) if device.type in SINGLE_DEVICE_TYPES else device


class _Move(Walk):
    """One call of `remap`."""

    __slots__ = ("targets",)

    def __init__(self, moves: dict[Device, Device]) -> None:
        super().__init__()
        self.targets = Table(partial(_target, moves))  # from a `torch.device` to another, or None


def _target(moves: dict[Device, Device], torch_device: Any) -> Any:
    source = _device(torch_device)
    target = moves.get(source) or moves.get(Device(source.type))
    return target and target.to_torch()


def _move_tensor(tensor: Any, move: Any) -> Any:
    target = move.targets[tensor.device]
    return tensor if target is None else tensor.to(target)


class _Mover(Copier):
    untouched = parse_type("Union[None, bool, number, str, Device]")

    def leaf(self, target: Type, cls: type) -> Step:
        if derives_from(cls, "torch", "Tensor"):
            return once(_move_tensor)
        return super().leaf(target, cls)

    def untyped(self, cls: Any) -> Step | None:
        """Batches also come in classes of their own, and no tensor in one may be left behind."""
        members = self.plan(UNTYPED)
        if derives_from(cls, "torch.nn.utils.rnn", "PackedSequence"):  # part must stay on the CPU
            return lambda packed, walk: packed.to(members.run(packed.data, walk).device)
        if step := super().untyped(cls):
            return step
        if issubclass(cls, deque):
            return lambda queue, walk: cls(members.run(list(queue), walk), queue.maxlen)
        if issubclass(cls, Mapping):
            return mapping_step(members, members, _mapping_like)
        is_record = dataclasses.is_dataclass(cls) or attrs.has(cls)
        if is_record and cls.__reduce__ is object.__reduce__:  # or else its copy may be itself
            return partial(_copy_fields, members)
        return None


def _mapping_like(original: Any, keys: list[Any], values: list[Any]) -> Any:
    entries = dict(zip(keys, values))
    if isinstance(original, UserDict):  # such as a tokenizer's batch
        twin = copy.copy(original)
        twin.data = entries
        return twin
    if isinstance(original, MappingProxyType):
        return MappingProxyType(entries)
    if all(map(is_, values, original.values())):
        return original
    raise TypeMismatchError(f"cannot make a copy of {describe(original)}; pass dict() of it")


def _copy_fields(members: Plan, original: Any, walk: Walk) -> Any:
    twin = copy.copy(original)
    fields: Any = attrs.fields if attrs.has(type(twin)) else dataclasses.fields
    for field in fields(type(twin)):
        old = getattr(original, field.name, None)
        if (new := members.run(old, walk)) is not old:
            object.__setattr__(twin, field.name, new)  # as a frozen class needs
    return twin


_MOVER: Final = _Mover()

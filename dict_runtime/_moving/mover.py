"""remap and map_location: device maps for the tensors of one process."""

import copy
import dataclasses
from collections import UserDict, deque
from collections.abc import Mapping
from functools import partial
from itertools import chain
from operator import is_
from types import MappingProxyType
from typing import Any, Final, TypeVar, overload

import attrs

from dict_runtime._containers import Entries, Written
from dict_runtime._copy.copier import Copier
from dict_runtime._copy.steps import Plan, mapping_step
from dict_runtime._moving.moves import Moves
from ivalue import Type, TypeMismatchError, parse_type
from ivalue.runtime import ANY, Step, Walk, derives_from, describe, once, split_state

T = TypeVar("T")


@overload
def remap(value: T, mapping: Written, /) -> T: ...
@overload
def remap(value: T, mapping: Entries, /) -> T: ...
def remap(value: Any, mapping: Any, /) -> Any:
    """A copy of `value` in which each torch tensor has gone where `mapping` sends its device.

    A tensor whose device has no entry stays as it is. Containers keep their classes.
    """
    return _MOVER.copy(value, ANY, _Move(Moves.of(mapping)))


class _Move(Walk):
    """One call of `remap`."""

    __slots__ = ("targets",)

    def __init__(self, moves: Moves) -> None:
        super().__init__()
        self.targets = moves


def _move_tensor(tensor: Any, move: Any) -> Any:
    target = move.targets[tensor.device]
    return tensor if target is None else tensor.to(target)


class _Mover(Copier):
    untouched = parse_type("Union[None, bool, number, str, Device]")

    def leaf(self, target: Type, cls: type) -> Step:
        if derives_from(cls, "torch", "Tensor"):
            return once(_move_tensor)
        if derives_from(cls, "torch.nn", "Module"):
            return _module_that_stays
        return super().leaf(target, cls)

    def untyped(self, cls: Any) -> Step | None:
        """Batches also come in classes of their own, and no tensor in one may be left behind."""
        members = self.plan(ANY)
        if derives_from(cls, "torch.nn.utils.rnn", "PackedSequence"):  # part must stay on the CPU
            return lambda packed, walk: packed.to(members.run(packed.data, walk).device)
        if step := super().untyped(cls):
            is_bare = cls in (list, tuple, dict) or getattr(cls, "_is_ours", False)
            return step if is_bare else partial(_with_attributes, step, members)
        if issubclass(cls, deque):
            return lambda queue, walk: cls(members.run(list(queue), walk), queue.maxlen)
        is_record = dataclasses.is_dataclass(cls) or attrs.has(cls) or issubclass(cls, UserDict)
        if is_record and cls.__reduce__ is object.__reduce__:  # or else its copy may be itself
            return partial(_with_attributes, lambda record, walk: copy.copy(record), members)
        return mapping_step(members, members, _mapping_like) if issubclass(cls, Mapping) else None


def _mapping_like(original: Any, keys: list[Any], values: list[Any]) -> Any:
    if isinstance(original, MappingProxyType):
        return MappingProxyType(dict(zip(keys, values)))
    if all(map(is_, values, original.values())):
        return original
    raise TypeMismatchError(f"cannot make a copy of {describe(original)}; pass dict() of it")


def _with_attributes(make_twin: Step, members: Plan, original: Any, walk: Walk) -> Any:
    """A copy whose attributes have moved too, since a class may keep a tensor in any of them."""
    twin = make_twin(original, walk)
    if getattr(original, "__dict__", None) is original:  # its entries are its attributes
        twin.__dict__ = twin
        return twin
    in_dict, in_slots = split_state(object.__getstate__(original))
    skipped = ("_metadata", *getattr(original, "_cache_names", ()))
    for attributes, store in [(in_dict, _store_in_dict), (in_slots, object.__setattr__)]:
        for name, old in attributes.items():
            if name not in skipped and (new := members.run(old, walk)) is not old:
                store(twin, name, new)  # around `__setattr__`, as a frozen class needs
    return twin


def _store_in_dict(instance: object, name: str, value: object) -> None:
    vars(instance)[name] = value


def _module_that_stays(module: Any, move: Any) -> Any:
    """To move a module is to change it in place, which a copy must not do."""
    for tensor in chain(module.parameters(), module.buffers()):
        if move.targets[tensor.device] not in (None, tensor.device):
            raise TypeMismatchError(
                f"cannot copy the module {type(module).__name__}; "
                "call its .to(), or remap its state_dict()"
            )
    return module


_MOVER: Final = _Mover()

"""A mapping of devices, as `remap`, `map_location` and the loaders read it."""

from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Final, overload

from dict_runtime._containers import SINGLE_DEVICE_TYPES, Entries, Written, bare, columns, same_kind
from ivalue import Device, DeviceLike, Error, InvalidValueError, TypeMismatchError
from ivalue.runtime import MAX_TORCH_INDEX, Table, each, each_key, is_torch_device, require

type Location = Written | Entries | DeviceLike

_TORCH_INDICES: Final = range(MAX_TORCH_INDEX + 1)
_IS_ONE_DEVICE: Final = Table[type, bool](
    lambda cls: issubclass(cls, str | Device) or is_torch_device(cls) or hasattr(cls, "__index__")
)


class Moves(Table[Any, Any]):
    """Gives the `torch.device` for a tensor on some device, or None if it has no entry."""

    def __init__(self, entries: dict[Device, Device], everything: Device | None = None) -> None:
        super().__init__(self._torch_target)
        self._entries, self.everything = entries, everything

    @cached_property
    def only_target(self) -> Any:
        """The `torch.device` that takes every tensor, if one does."""
        return self.everything and self.everything.to_torch()

    def __bool__(self) -> bool:
        return True

    @staticmethod
    def of(mapping: Any) -> Moves:
        """Reads a mapping of devices, or the one device that takes every tensor."""
        if type(mapping) is dict:
            both = *mapping, *mapping.values()
        elif _IS_ONE_DEVICE[type(mapping)]:
            return _to_one(mapping)
        else:
            both = tuple(chain(*columns(mapping)))
        try:
            return _by_entries(*both)
        except TypeError:  # something is unhashable, so it is no device: the reader will say which
            return _by_entries.__wrapped__(*both)

    def target(self, source: Any) -> Device | None:
        device = _source(source)
        return self._entries.get(device) or self._entries.get(Device(device.type), self.everything)

    def leaves(self, device: Any) -> bool:
        """Whether a tensor on this `torch.device` would go to another."""
        if (target := self[device]) is None:
            return False
        if target.type == device.type and target.index is None and device.index is not None:
            target = require("torch").empty(0, device=target).device  # the current one
        return bare(Device(target)) is not bare(Device(device))

    def locations(self) -> dict[str, str]:
        """The entries, as `torch.load` takes them."""
        made = _Locations()
        # In this order a bare `cuda` comes first, so that an entry for `cuda:0` overwrites it.
        for source, target in sorted(self._entries.items()):
            covered = [source]
            if source.index is None and source.type not in SINGLE_DEVICE_TYPES:
                covered += [Device(source.type, index) for index in _TORCH_INDICES]
            made |= dict.fromkeys(map(str, covered), str(target))
        return made

    def _torch_target(self, source: Any) -> Any:
        target = self.target(source)
        return target and target.to_torch()


@overload
def map_location(mapping: Written, /) -> dict[str, str]: ...
@overload
def map_location(mapping: Entries, /) -> dict[str, str]: ...
def map_location(mapping: Any, /) -> dict[str, str]:
    """`mapping` as the dict of strings that `torch.load` takes for its `map_location`."""
    if (moves := Moves.of(mapping)).everything:
        raise TypeMismatchError("expected a mapping of devices; torch.load takes one as it is")
    return moves.locations()


class _Locations(dict[str, str]):
    """torch asks by text for a storage, in any spelling, and by `torch.device` for a wrapper."""

    def __reduce__(self) -> tuple[object, ...]:
        return dict, ({**self},)

    def get(self, source: Any, default: Any = None, /) -> Any:
        target = super().get(str(source)) or super().get(str(_source(source)))
        return default if target is None else same_kind(source, Device(target))


@lru_cache(maxsize=256, typed=True)
def _to_one(device: DeviceLike) -> Moves:
    return Moves({}, _target(device))


@lru_cache(maxsize=256, typed=True)
def _by_entries(*both: object) -> Moves:
    """Takes the sources and then the targets, so that the cache knows the class of each."""
    spellings, their_targets = both[: len(both) // 2], both[len(both) // 2 :]
    try:
        sources, targets = each_key(_source, spellings), each(_target, their_targets, spellings)
    except Error as error:
        error.within("mapping")
        raise
    moves: dict[Device, Device] = {}
    for source, target in zip(sources, targets):
        if moves.setdefault(source, target) is not target:
            raise InvalidValueError(f"{source} goes to both {moves[source]} and {target}; keep one")
    return Moves(moves)


def _source(spelling: Any) -> Device:
    return bare(Device.parse(spelling))


def _target(spelling: Any) -> Device:
    if ((device := _source(spelling)).index or 0) not in _TORCH_INDICES:
        raise InvalidValueError(f"torch cannot hold {device}: its indices end at {MAX_TORCH_INDEX}")
    return device

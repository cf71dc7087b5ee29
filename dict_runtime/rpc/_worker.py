"""Worker: the devices of one process."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from operator import index
from typing import Any, Final

from attrs import frozen

from dict_runtime._containers.device_map import CPU, endpoint
from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._names import natural_key
from dict_runtime.rpc._visible import read_visible
from ivalue import Device, Error, TypeMismatchError
from ivalue._device.device import MAX_TORCH_INDEX, is_integer
from ivalue._support.display import describe, show
from ivalue._support.intern import Interner
from ivalue._support.walk import each

MAX_GPUS: Final = MAX_TORCH_INDEX + 1


@frozen(eq=False)  # hashed by identity, in C: `make_worker` gives equal ones the same object
class Worker:
    """What one process sees and computes on. `Cluster.workers` holds these by name."""

    gpus: int
    """How many GPUs it sees."""
    visible: str | None
    """Its CUDA_VISIBLE_DEVICES, if that was given."""
    chosen: tuple[Device, ...]
    """The `devices` that it was given, if any."""

    @cached_property
    def devices(self) -> tuple[Device, ...]:
        """Those that it computes on: the chosen ones, or else all its GPUs, or else the cpu."""
        return tuple(dict.fromkeys(self.chosen)) or _gpus(self.gpus) or (CPU,)

    @cached_property
    def usable(self) -> frozenset[Device]:
        """Those that a map may name."""
        return frozenset(self.devices).intersection(_gpus(self.gpus)) | {CPU}

    def __reduce__(self) -> tuple[object, ...]:
        return Worker._unpickle, (self.gpus, self.visible, self.chosen)

    @classmethod
    def _unpickle(cls, *fields: Any) -> "Worker":
        """Stored pickles call this by name."""
        return make_worker(*fields)


def make_worker(gpus: object, visible: object, devices: object) -> Worker:
    """Check the types of what a user gave. Faults in the values are for `problems()` to report."""
    if gpus is not None and not is_integer(gpus):
        raise TypeMismatchError(f"gpus is a count, such as 2; got {describe(gpus)}")
    count = None if gpus is None else index(gpus)
    text = None if visible is None else _visible_text(visible)
    if text is not None:
        cards = read_visible(text).cards
        # Only newer drivers give a process more than one MIG instance: `gpus` may vouch for that.
        seen = 1 if any(card.startswith("MIG-") for card in cards) else len(cards)
        if count not in (None, seen, len(cards)):
            raise ClusterError(
                f"gpus is {show(count)}, but visible {show(text)} shows {seen}; give one of them"
            )
        count = seen if count is None else count
    if not 0 <= (count or 0) <= MAX_GPUS:
        raise ClusterError(f"torch supports 0 to {MAX_GPUS} GPUs a worker, got {show(count)}")
    fields = (count or 0, text, () if devices is None else _devices(devices))
    return _workers.get(fields) or _workers.add(fields, Worker(*fields))


_workers: Interner[Worker] = Interner()


@lru_cache(maxsize=MAX_GPUS + 1)
def _gpus(count: int) -> tuple[Device, ...]:
    return tuple(map(Device, range(count)))


def _visible_text(visible: Any) -> str:
    entries = in_order(visible) if is_listing(visible) else [visible]
    if not all(isinstance(entry, str) or is_integer(entry) for entry in entries):
        raise TypeMismatchError(f"visible is text such as '2,3'; got {describe(visible)}")
    text = ",".join(entry if isinstance(entry, str) else show(index(entry)) for entry in entries)
    return ",".join(entry.strip() for entry in text.split(","))


def _devices(devices: Any) -> tuple[Device, ...]:
    if not is_listing(devices):
        raise TypeMismatchError(f"devices is a list, such as [0, 1]; got {describe(devices)}")
    try:
        return tuple(each(endpoint, in_order(devices)))
    except Error as error:
        error.within("devices")
        raise


def is_listing(value: object) -> bool:
    """Whether `value` gives several things, and is not text or a table."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def in_order(listing: Iterable[Any]) -> list[Any]:
    """`listing` as a list. A set is sorted, since its order could differ from worker to worker."""
    if isinstance(listing, set | frozenset):
        return sorted(listing, key=lambda member: natural_key(str(member)))
    return list(listing)

"""Worker: the devices of one process."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import cycle
from operator import index
from typing import Any, Final

from attrs import field, frozen

from dict_runtime._containers import CPU, endpoint
from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._names import MAX_NAME, MAX_NUMBER, natural_key
from dict_runtime.rpc._visible import read_visible
from ivalue import Device, Error, TypeMismatchError
from ivalue.runtime import MAX_TORCH_INDEX, Interner, describe, each, is_integer, show

MAX_WORKERS: Final = 65_536
MAX_GPUS: Final = MAX_TORCH_INDEX + 1


def _visible_text(visible: Any) -> str | None:
    if visible is None:
        return None
    entries = in_order(visible) if is_listing(visible) else [visible]
    if not all(isinstance(entry, str) or is_integer(entry) for entry in entries):
        raise TypeMismatchError(f"visible is text such as '2,3'; got {describe(visible)}")
    text = ",".join(entry if isinstance(entry, str) else show(index(entry)) for entry in entries)
    # torch ignores the spaces around a number, but not those around a UUID.
    return text if "GPU-" in text or "MIG-" in text else ",".join(map(str.strip, text.split(",")))


def _gpu_count(gpus: Any) -> int:
    if not is_integer(gpus):
        raise TypeMismatchError(f"gpus is a count, such as 2; got {describe(gpus)}")
    if not 0 <= index(gpus) <= MAX_GPUS:
        raise ClusterError(f"torch has indices for 0 to {MAX_GPUS} GPUs a worker, got {show(gpus)}")
    return index(gpus)


def _devices(devices: Any) -> tuple[Device, ...]:
    if isinstance(devices, str | int) and (number := str(devices).strip()).isdigit():
        raise TypeMismatchError(f"devices is a list; write [{number}], or gpus = {number} to count")
    if isinstance(devices, str):
        devices = devices.rstrip(", ").split(",") if devices.strip() else []
    if not is_listing(devices):
        raise TypeMismatchError(f"devices is a list, such as [0, 1]; got {describe(devices)}")
    try:
        return tuple(each(endpoint, in_order(devices)))
    except Error as error:
        error.within("devices")
        raise


@frozen(eq=False)  # hashed by identity, in C: `make_worker` gives equal ones the same object
class Worker:
    """What one process sees and computes on. `Cluster.workers` holds these by name."""

    gpus: int = field(converter=_gpu_count)
    """How many GPUs it sees."""
    visible: str | None = field(converter=_visible_text)
    """Its CUDA_VISIBLE_DEVICES, if that was given."""
    chosen: tuple[Device, ...] = field(converter=_devices)
    """The `devices` that it was given, if any."""

    @visible.validator
    def _agrees_with_gpus(self, attribute: object, visible: str | None) -> None:
        if visible is None or read_visible(visible).slip:  # which is for `problems()` to report
            return
        if self.gpus not in (counts := _possible_counts(visible)):
            raise ClusterError(
                f"gpus is {self.gpus}, but visible {show(visible)} shows {counts[0]}; "
                "give one of them"
            )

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
    def _unpickle(cls, *fields: Any) -> Worker:
        """Stored pickles call this by name."""
        return make_worker(*fields)


def make_worker(gpus: object, visible: object, devices: object) -> Worker:
    """The one Worker for what a user gave. Faults in its devices are for `problems()` to report."""
    text = _visible_text(visible)
    if gpus is None:
        gpus = 0 if text is None else _possible_counts(text)[0]
    fields = _gpu_count(gpus), text, () if devices is None else _devices(devices)
    return _workers.get(fields) or _workers.add(fields, Worker(*fields))


_workers: Interner[Worker] = Interner()


def _possible_counts(visible: str) -> tuple[int, ...]:
    """How many GPUs a process may see. Only newer drivers give it more than one MIG instance."""
    cards = read_visible(visible).cards
    return (1, len(cards)) if any(card.startswith("MIG-") for card in cards) else (len(cards),)


@lru_cache(maxsize=MAX_GPUS + 1)
def _gpus(count: int) -> tuple[Device, ...]:
    return tuple(map(Device, range(count)))


def replicas(
    name: str, worker: Worker, count: object, gpus_each: object, start: object
) -> dict[str, Worker]:
    """`count` workers with numbers after `name`. With `gpus_each`, they take its GPUs in turn."""
    if len(name) > MAX_NAME:
        raise ClusterError(f"torch takes names of at most {MAX_NAME} characters")
    first = whole_number("start", start, 0, MAX_NUMBER - MAX_WORKERS)
    shares = [worker]
    if gpus_each is not None:
        if worker.chosen or not worker.gpus:
            raise ClusterError("gpus_each chooses among the gpus: give gpus, and no devices")
        size = whole_number("gpus_each", gpus_each, 1, worker.gpus)
        shares = [
            make_worker(worker.gpus, worker.visible, range(lowest, lowest + size))
            for lowest in range(0, worker.gpus - size + 1, size)
        ]
    numbers = range(first, first + whole_number("count", count, 1, MAX_WORKERS))
    return dict(zip((f"{name}{number}" for number in numbers), cycle(shares)))


def whole_number(key: str, value: object, least: int, most: int) -> int:
    if not (is_integer(value) and least <= index(value) <= most):
        raise ClusterError(f"{key} is a number from {least} to {most:,}; got {describe(value)}")
    return index(value)


def is_listing(value: object) -> bool:
    """Whether `value` gives several things, and is not text or a table."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def in_order(listing: Iterable[Any]) -> list[Any]:
    """`listing` as a list. A set is sorted, since its order could differ from worker to worker."""
    if isinstance(listing, set | frozenset):
        return sorted(listing, key=lambda member: natural_key(str(member)))
    return list(listing)

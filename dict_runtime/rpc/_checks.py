"""The rules that a cluster must keep: torch's own, and those that torch misses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, TypeVar

from dict_runtime.rpc._link import Link, group_peers
from dict_runtime.rpc._names import VALID_NAME, plural, runs
from dict_runtime.rpc._problems import Fault, Places, Problem, Subject, Tally
from dict_runtime.rpc._visible import read_visible
from dict_runtime.rpc._worker import Worker
from ivalue import Device
from ivalue.runtime import clip, nearest, show

T = TypeVar("T")

_MOST_GUESSES: Final = 10  # each guess at a misspelt name reads all the names

_ADD_IT: Final = "check the spelling, or add it"
_BAD_NAME: Final = Fault(
    "bad-name", "worker", "is not a name that torch takes", "use 1 to 127 of A-Z a-z 0-9 _ : -"
)


def find_problems(
    workers: Mapping[str, Worker], links: Mapping[str, Mapping[str, Link]], of_workers: bool = True
) -> list[Problem]:
    """The problems of `links`, after those of the workers themselves if `of_workers`."""
    tally = Tally()
    if of_workers:
        _check_workers(workers, tally)
    unknown = _Unknown(workers)
    # Links that are alike have the same faults, so each such case is judged once.
    suspects: defaultdict[tuple[Link, Worker | None, Worker | None], Places] = defaultdict(Places)
    for name, row in links.items():
        sender = workers.get(name)
        cases = set(zip(row.values(), map(workers.get, row)))
        if sender and all(peer and not _link_faults(link, sender, peer) for link, peer in cases):
            continue
        if sender is None:
            tally[unknown.fault(name, "worker")].add(name, [*row])
        for (link, receiver), peers in group_peers(row, workers).items():
            for peer in peers if receiver is None else ():
                if peer != name:
                    tally[unknown.fault(peer, "peer")].add(name, [peer])
            if _link_faults(link, sender, receiver):
                suspects[link, sender, receiver].add(name, peers)
    for case, places in suspects.items():
        for fault in _link_faults(*case):
            tally[fault].extend(places)
    return tally.problems()


def _check_workers(workers: Mapping[str, Worker], tally: Tally) -> None:
    faults = {worker: [*_worker_faults(worker)] for worker in set(workers.values())}
    for name, worker in workers.items():
        if not VALID_NAME.fullmatch(name):
            tally[_BAD_NAME].add(name)
        for fault in faults[worker]:
            tally[fault].add(name)


class _Unknown:
    """Guesses what the first few unknown names were meant to be."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names, self._fixes = names, dict[str, str]()

    def fault(self, name: str, subject: Subject) -> Fault:
        if name not in self._fixes and len(self._fixes) < _MOST_GUESSES:
            guess = nearest(name, self._names)
            self._fixes[name] = f"did you mean {show(guess)}?" if guess else _ADD_IT
        return Fault("unknown-worker", subject, "is not a worker", self._fixes.get(name, _ADD_IT))


def _link_faults(link: Link, sender: Worker | None, receiver: Worker | None) -> list[Fault]:
    faults: list[Fault] = []
    if sender and not sender.usable.issuperset(link.sources):
        faults += _entry_faults(link, link.sources, sender, "worker")
    if receiver and not receiver.usable.issuperset(link.targets):
        faults += _entry_faults(link, link.targets, receiver, "peer")
    if link.derived and sender and receiver and not link.can_cover(sender, receiver):
        predicate = (
            f"computes on {listing(receiver.devices)}, "
            f"so no one-to-one map covers the sender's {listing(sender.devices)}"
        )
        fix = "give the sender fewer devices, or give this link a map of those that it needs"
        faults.append(Fault("too-few-devices", "peer", predicate, fix))
    return faults


def _entry_faults(
    link: Link, devices: tuple[Device, ...], worker: Worker, subject: Subject
) -> Iterator[Fault]:
    for device, entry in zip(devices, zip(link.sources, link.targets)):
        if device not in worker.usable:
            yield device_fault(device, worker)._replace(entry=entry, subject=subject)


def _worker_faults(worker: Worker) -> Iterator[Fault]:
    cards, stray = read_visible(worker.visible or "")
    if stray is not None:
        predicate = f"has {show(stray)} in visible, and CUDA ignores everything from there on"
        yield Fault("bad-visible", "worker", predicate, "list card numbers or UUIDs, as in '2,3'")
    for card in _repeats(cards):
        predicate = f"has card {clip(card)} more than once in visible, which CUDA refuses"
        yield Fault("bad-visible", "worker", predicate, "list it once")
    for device in _repeats(worker.chosen):
        predicate = f"has {device} more than once in devices"
        yield Fault("repeated-device", "worker", predicate, "list it once")
    for device in worker.devices:
        if device not in worker.usable:
            yield device_fault(device, worker)


def device_fault(device: Device, worker: Worker) -> Fault:
    """Why `worker` cannot use `device`."""
    if device.type != "cuda":
        predicate = f"cannot use {device}, since RPC moves only cpu and cuda tensors"
        return Fault("unsupported-device", "worker", predicate, "use cpu or a cuda device")
    cards = read_visible(worker.visible or "").cards[: worker.gpus]
    logical = Device(cards.index(str(device.index))) if str(device.index) in cards else None
    renumbered = f"card {device.index} is {logical} there, since visible cards count from 0"
    if (device.index or 0) < worker.gpus:
        predicate = f"computes on {listing(worker.devices)}, not on {device}"
        fix = f"use one of those, or add {device} to its devices"
        return Fault(
            "outside-devices", "worker", predicate, renumbered if logical in worker.usable else fix
        )
    predicate = f"has no {device}, since it sees {plural(worker.gpus, 'GPU')}"
    gpus = listing(sorted(usable for usable in worker.usable if usable.type == "cuda"))
    fix = f"use {gpus or 'cpu'}, or let it see more GPUs"
    return Fault("no-such-gpu", "worker", predicate, renumbered if logical else fix)


def _repeats(items: tuple[T, ...]) -> list[T]:
    return [item for item, count in Counter(items).items() if count > 1]


def listing(devices: Iterable[Device]) -> str:
    return clip(runs(map(str, devices)))

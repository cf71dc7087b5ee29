"""The rules that a cluster must keep: torch's own, and those that torch misses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, Literal, TypeVar

from dict_runtime.rpc._errors import DeviceMapError
from dict_runtime.rpc._link import Link
from dict_runtime.rpc._names import VALID_NAME, plural, runs
from dict_runtime.rpc._problems import Fault, Problem, Tally
from dict_runtime.rpc._visible import read_visible
from dict_runtime.rpc._worker import Worker
from ivalue import Device
from ivalue._display import clip, show
from ivalue._errors import nearest

T = TypeVar("T")

_MOST_GUESSES: Final = 10  # each guess at a misspelt name reads all the names

_BAD_NAME: Final = Fault(
    "bad-name", "worker", "is not a name that torch takes", "use 1 to 127 of A-Z a-z 0-9 _ : -"
)


def find_problems(
    workers: Mapping[str, Worker], links: Mapping[str, Mapping[str, Link]], of_workers: bool = True
) -> list[Problem]:
    """The problems of `links`, after those of the workers themselves if `of_workers`."""
    checks = _Checks(workers)
    if of_workers:
        checks.check_workers()
    for sender, row in links.items():
        checks.check_row(sender, row)
    return checks.tally.problems()


class _Checks:
    def __init__(self, workers: Mapping[str, Worker]) -> None:
        self.workers, self.tally = workers, Tally()
        self.fixes_of_unknown: dict[str, str] = {}
        # Workers with the same devices have the same faults, and get the same number.
        numbers: dict[Worker, int] = {}
        self.numbers = {name: numbers.setdefault(w, len(numbers)) for name, w in workers.items()}
        self.by_number: dict[int | None, Worker] = dict(enumerate(numbers))

    def check_workers(self) -> None:
        faults = {number: [*_worker_faults(worker)] for number, worker in self.by_number.items()}
        for name, number in self.numbers.items():
            if not VALID_NAME.fullmatch(name):
                self.tally.add(_BAD_NAME, name)
            for fault in faults[number]:
                self.tally.add(fault, name)

    def check_row(self, name: str, row: Mapping[str, Link]) -> None:
        """Check the links from one worker. Links that are alike are judged once."""
        sender, receiver = self.workers.get(name), self.by_number.get
        cases = set(zip(row.values(), map(self.numbers.get, row)))
        if all(_is_sound(link, sender, receiver(number)) for link, number in cases):
            return
        if sender is None:
            self.tally.add(self.unknown(name, "worker"), name, [*row])
        peers = defaultdict(list)
        for peer, link in row.items():
            number = self.numbers.get(peer)
            peers[link, number].append(peer)
            if number is None and peer != name:
                self.tally.add(self.unknown(peer, "peer"), name, [peer])
        for (link, number), alike in peers.items():
            for fault in _link_faults(link, sender, receiver(number)):
                self.tally.add(fault, name, alike)

    def unknown(self, name: str, subject: Literal["worker", "peer"]) -> Fault:
        fixes = self.fixes_of_unknown
        if name not in fixes and len(fixes) < _MOST_GUESSES:
            guess = nearest(name, self.workers)
            fixes[name] = f"did you mean {show(guess)}?" if guess else f"add {show(name)}"
        return Fault("unknown-worker", subject, "is not a worker", fixes.get(name, "add it"))


def _is_sound(link: Link, sender: Worker | None, receiver: Worker | None) -> bool:
    """The quick test. Where it fails, `_link_faults` finds what is wrong, if anything is."""
    if sender is None or receiver is None:
        return False
    if link.derived:
        return not link.sources and link.can_cover(sender, receiver)
    return sender.usable.issuperset(link.sources) and receiver.usable.issuperset(link.targets)


def _link_faults(link: Link, sender: Worker | None, receiver: Worker | None) -> Iterator[Fault]:
    for entry in zip(link.sources, link.targets):
        if sender and entry[0] not in sender.usable:
            yield _device_fault(entry[0], sender)._replace(entry=entry)
        if receiver and entry[1] not in receiver.usable:
            yield _device_fault(entry[1], receiver)._replace(entry=entry, subject="peer")
    if not (sender and receiver and link.derived):
        return
    if not link.can_cover(sender, receiver):
        yield Fault(
            "too-few-devices",
            "peer",
            f"computes on {_listing(receiver.devices)}, "
            f"so no one-to-one map covers the sender's {_listing(sender.devices)}",
            "give the sender fewer devices, or give this link a map of those that it needs",
        )
    elif link.sources:
        try:
            link.resolve(sender, receiver)
        except DeviceMapError as error:
            detail = error.reason.partition(";")[0]
            predicate = f"has a derived and an explicit map that disagree ({detail})"
            yield Fault("conflicting-maps", "worker", predicate, "keep one of the two")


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
            yield _device_fault(device, worker)


def _device_fault(device: Device, worker: Worker) -> Fault:
    """Why `worker` cannot use `device`."""
    if device.type != "cuda":
        predicate = f"cannot use {device}, since RPC moves only cpu and cuda tensors"
        return Fault("unsupported-device", "worker", predicate, "use cpu or a cuda device")
    cards = read_visible(worker.visible or "").cards[: worker.gpus]
    logical = Device(cards.index(str(device.index))) if str(device.index) in cards else None
    renumbered = f"card {device.index} is {logical} there, so write that"
    if (device.index or 0) < worker.gpus:
        predicate = f"computes on {_listing(worker.devices)}, not on {device}"
        fix = f"use one of those, or add {device} to its devices"
        return Fault(
            "outside-devices", "worker", predicate, renumbered if logical in worker.usable else fix
        )
    predicate = f"has no {device}, since it sees {plural(worker.gpus, 'GPU')}"
    gpus = _listing(sorted(usable for usable in worker.usable if usable.type == "cuda"))
    fix = f"use {gpus or 'cpu'}, or let it see more GPUs"
    return Fault("no-such-gpu", "worker", predicate, renumbered if logical else fix)


def _repeats(items: tuple[T, ...]) -> list[T]:
    return [item for item, count in Counter(items).items() if count > 1]


def _listing(devices: Iterable[Device]) -> str:
    return clip(runs(map(str, devices)))

"""The rules that a cluster must keep: torch's own, and those that torch misses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Final

from dict_runtime.rpc._link import Link, group_peers
from dict_runtime.rpc._names import VALID_NAME, label, plural, runs, stem
from dict_runtime.rpc._patterns import is_pattern
from dict_runtime.rpc._plan import Links, Plan, until_changed
from dict_runtime.rpc._problems import Fault, Places, Problem, Subject, Tally
from dict_runtime.rpc._visible import read_visible
from dict_runtime.rpc._worker import Worker
from ivalue import Device
from ivalue.runtime import clip, nearest, show

_TORCH_WORKERS: Final = 32_768  # a worker's id is a signed 16-bit number
_TORCH_GPUS: Final = 120
_MOST_GUESSES: Final = 10  # each guess at a misspelt name reads all the names

_ADD_IT: Final = "check the spelling, or add it"
_BAD_NAME: Final = Fault(
    "bad-name", "worker", "is not a name that torch takes", "use 1 to 127 of A-Z a-z 0-9 _ : -"
)
_TOO_MANY_WORKERS: Final = Fault(
    "too-many-workers", "worker", f"is past torch's {_TORCH_WORKERS:,} workers", "split the job"
)


@until_changed
def plan_problems(plan: Plan) -> list[Problem]:
    tally, unknown = Tally(), _Unknown(plan.workers)
    _check_workers(plan.workers, tally)
    _check_ranks(plan.ranks(), tally)
    _check_links(plan.workers, plan.links(), unknown, tally)
    for name in plan.named:
        if name not in plan.workers and name not in unknown.met:
            tally[unknown.fault(name, "worker")].add(name)
    for name, pattern in plan.ambiguous.items():
        predicate = f"is what {show(pattern)} means in Slurm, but here each digit is a choice"
        fix = "write the number without brackets, or put commas between the digits"
        tally[Fault("ambiguous-pattern", "worker", predicate, fix)].add(name)
    return tally.problems()


def link_problems(workers: Mapping[str, Worker], links: Links) -> list[Problem]:
    _check_links(workers, links, _Unknown(workers), tally := Tally())
    return tally.problems()


def worker_problems(workers: Mapping[str, Worker]) -> list[Problem]:
    _check_workers(workers, tally := Tally())
    return tally.problems()


def _check_links(
    workers: Mapping[str, Worker], links: Links, unknown: _Unknown, tally: Tally
) -> None:
    # Links that are alike have the same faults, so each such case is judged once.
    suspects: defaultdict[tuple[Link, Worker | None, Worker | None], Places] = defaultdict(Places)
    for name, row in links.items():
        sender = workers.get(name)
        cases = set(zip(row.values(), map(workers.get, row)))
        if sender and all(peer and not _link_faults(link, sender, peer) for link, peer in cases):
            continue
        if sender is None and row:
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


def _check_workers(workers: Mapping[str, Worker], tally: Tally) -> None:
    faults = {worker: [*_worker_faults(worker)] for worker in set(workers.values())}
    for name, worker in workers.items():
        if not VALID_NAME.fullmatch(name):
            tally[_BAD_NAME].add(name)
        for fault in faults[worker]:
            tally[fault].add(name)


def _check_ranks(ranks: Mapping[str, int], tally: Tally) -> None:
    holders: dict[int, str] = {}
    missing = min(set(range(len(ranks))).difference(ranks.values()), default=None)
    gap = f"has a rank past {len(ranks) - 1}, and no worker has rank {missing}"
    for name, rank in ranks.items():
        if (holder := holders.setdefault(rank, name)) != name:
            predicate = f"has rank {rank}, as {label(holder)} does"
            tally[Fault("repeated-rank", "worker", predicate, "give each its own")].add(name)
        elif rank >= len(ranks):
            tally[Fault("rank-gap", "worker", gap, "number them from 0, with no gap")].add(name)
        elif rank >= _TORCH_WORKERS:
            tally[_TOO_MANY_WORKERS].add(name)


class _Unknown:
    """Guesses what the first few unknown names were meant to be."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self.met: dict[str, str] = {}  # the fix for each

    def fault(self, name: str, subject: Subject) -> Fault:
        if name not in self.met:
            self.met[name] = self._fix(name) if len(self.met) < _MOST_GUESSES else _ADD_IT
        return Fault("unknown-worker", subject, "is not a worker", self.met[name])

    def _fix(self, name: str) -> str:
        if is_pattern(name):
            return "a pattern works only in a cluster file, so list the names"
        if sum(stem(known) == name for known in self._names) > 1:
            return f"did you mean the pattern {show(name + '*')}?"
        guess = nearest(name, self._names)
        return f"did you mean {show(guess)}?" if guess else _ADD_IT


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
    if sender and receiver and not (sender.gpus and receiver.gpus):
        faults += _channel_faults(link, sender, receiver)
    return faults


def _channel_faults(link: Link, sender: Worker, receiver: Worker) -> Iterator[Fault]:
    """torch opens the channel between cpu and cuda only in a process that sees a GPU."""
    if not (sender.gpus or receiver.gpus):
        return
    for source, target in (link.resolve(sender, receiver) or link.entries()).items():
        if source is not target and source in sender.usable and target in receiver.usable:
            yield Fault(
                "no-gpu-channel",
                "peer" if sender.gpus else "worker",
                "sees no GPU, so torch would abort at the first send between cpu and cuda",
                "CPU tensors need no link, so remove it and move them with .to()",
                (source, target),
            )


def _entry_faults(
    link: Link, devices: tuple[Device, ...], worker: Worker, subject: Subject
) -> Iterator[Fault]:
    for device, entry in zip(devices, zip(link.sources, link.targets)):
        if device not in worker.usable:
            yield device_fault(device, worker)._replace(entry=entry, subject=subject)


def _worker_faults(worker: Worker) -> Iterator[Fault]:
    if slip := read_visible(worker.visible or "").slip:
        fix = "list each card once, all by number or all by UUID with no spaces, as in '2,3'"
        yield Fault("bad-visible", "worker", slip, fix)
    if worker.gpus > _TORCH_GPUS:
        predicate = f"sees {worker.gpus} GPUs, and torch supports {_TORCH_GPUS}"
        yield Fault("too-many-gpus", "worker", predicate, "let it see fewer")
    for device, times in Counter(worker.chosen).items():
        if times > 1:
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


def listing(devices: Iterable[Device]) -> str:
    return clip(runs(map(str, devices)))

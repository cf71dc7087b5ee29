"""Problem: a fault of a cluster as users see it, and how repeated ones are summed up."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from attrs import Factory, define, frozen

from dict_runtime.rpc._names import label, plural
from ivalue import Device

type Subject = Literal["worker", "peer"]  # whose name begins a message

_MOST_LISTED: Final = 10  # a fault in more places than this becomes one Problem


@frozen
class Problem:
    """One thing that is wrong with a cluster, and what to do about it."""

    kind: str
    """A fixed name for scripts, such as `no-such-gpu`."""
    worker: str
    """The worker that has the problem, or that sends on the link that has it."""
    peer: str | None
    """The link's receiver."""
    entry: tuple[Device, Device] | None
    """The source and target of the map's entry."""
    message: str
    fix: str
    count: int
    """How many links or workers this stands for. `worker` and `peer` are the first of them."""
    workers: tuple[str, ...]
    """Every worker that this stands for."""
    peers: tuple[str, ...]
    """Every peer that this stands for."""

    def __str__(self) -> str:
        place = label(self.worker) + ("" if self.peer is None else f" -> {label(self.peer)}")
        if self.entry:
            place += " {{{}: {}}}".format(*self.entry)
        if self.count > 1:
            place += f" and {self.count - 1:,} more {'links' if self.peers else 'workers'}"
        return f"{place}: {self.message}; {self.fix}"


class Fault(NamedTuple):
    """A problem apart from where it is, so that equal ones can be counted."""

    kind: str
    subject: Subject
    predicate: str
    fix: str
    entry: tuple[Device, Device] | None = None


@define
class Places:
    """Where a fault is, in memory that grows with the workers and not with the links."""

    count: int = 0
    first: list[tuple[str, str | None]] = Factory(list)
    workers: dict[str, None] = Factory(dict)
    peers: dict[str, None] = Factory(dict)

    def add(self, worker: str, peers: Sequence[str] = ()) -> None:
        """Add the links from `worker` to `peers`, or with no peers the worker itself."""
        listed: Sequence[str | None] = peers[:_MOST_LISTED] or (None,)
        first = [(worker, peer) for peer in listed]
        self.extend(Places(len(peers) or 1, first, {worker: None}, dict.fromkeys(peers)))

    def extend(self, other: Places) -> None:
        if self.count < _MOST_LISTED:
            self.first += other.first
        self.count += other.count
        self.workers |= other.workers
        self.peers |= other.peers

    def parts(self) -> list[Places]:
        """Each place on its own, unless they are too many to list."""
        if self.count > _MOST_LISTED:
            return [self]
        return [
            Places(1, [(worker, peer)], {worker: None}, {} if peer is None else {peer: None})
            for worker, peer in self.first
        ]


class Tally(defaultdict[Fault, Places]):
    def __init__(self) -> None:
        super().__init__(Places)

    def problems(self) -> list[Problem]:
        return [_problem(fault, part) for fault, places in self.items() for part in places.parts()]


def _problem(fault: Fault, places: Places) -> Problem:
    worker, peer = places.first[0]
    subject = worker if fault.subject == "worker" or peer is None else peer
    message = f"{label(subject)} {fault.predicate}"
    count, workers, peers = places.count, tuple(places.workers), tuple(places.peers)
    return Problem(fault.kind, worker, peer, fault.entry, message, fault.fix, count, workers, peers)


def report(problems: list[Problem], most: int = 20) -> str:
    """The problems as text, one to a line."""
    lines = [f"  {problem}" for problem in problems[:most]]
    if len(problems) > most:
        lines.append(f"  and {len(problems) - most:,} more, which problems() and --json list")
    return "\n".join([f"{plural(len(problems), 'problem')}:", *lines])

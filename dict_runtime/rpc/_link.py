"""Link: what was asked for between two workers, and the map that this comes to."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import filterfalse
from typing import Final

from attrs import evolve, frozen

from dict_runtime._containers import DeviceMap
from dict_runtime.rpc._worker import Worker
from ivalue import Device


@frozen(eq=False)
class Link:
    """Immutable, so that a million pairs of workers can share one."""

    sources: tuple[Device, ...] = ()  # the explicit entries
    targets: tuple[Device, ...] = ()
    derived: bool = False  # whether it also pairs the workers' other devices in order
    offset: int = 0  # the receiver's device at which that pairing starts

    @classmethod
    def explicit(cls, entries: DeviceMap) -> Link:
        return cls(tuple(entries), tuple(dict.values(entries)))

    def entries(self) -> DeviceMap:
        return DeviceMap(dict(zip(self.sources, self.targets)))

    def merge(self, other: Link) -> Link:
        if not other.sources:
            return self if self.derived or not other.derived else evolve(self, derived=True)
        merged = Link.explicit(self.entries().merge(other.entries()))
        return evolve(merged, derived=self.derived or other.derived)

    def mirroring(self, way_back: DeviceMap) -> Link:
        """This link, plus the inverse of each entry of `way_back` that it has room for."""
        entries = self.entries()
        for target, source in way_back.items():
            if source not in entries and target not in self.targets:
                entries[source] = target
        return evolve(self, sources=tuple(entries), targets=tuple(entries.values()))

    def can_cover(self, sender: Worker, receiver: Worker) -> bool:
        if not self.sources:
            return len(sender.devices) <= len(receiver.devices)
        sources, targets = self._unpaired(sender, receiver)
        return len(sources) <= len(targets)

    def resolve(self, sender: Worker | None, receiver: Worker | None) -> DeviceMap | None:
        """The whole map, or None if it cannot be derived."""
        if not self.derived:
            return self.entries()
        if sender is None or receiver is None or not self.can_cover(sender, receiver):
            return None
        derived = zip(*self._unpaired(sender, receiver))
        return DeviceMap(dict([*zip(self.sources, self.targets), *derived]))

    def _unpaired(self, sender: Worker, receiver: Worker) -> tuple[list[Device], list[Device]]:
        """The devices on each side that are left to pair, after the explicit entries."""
        sources = _without(sender.devices, self.sources)
        # Where not all can be covered, explicit entries say which are needed.
        sender_has_more = len(sender.devices) > len(receiver.devices)
        has_explicit = len(sources) < len(sender.devices)
        if sender_has_more and has_explicit:
            return [], []
        start = self.offset % len(receiver.devices)
        return sources, _without(receiver.devices[start:] + receiver.devices[:start], self.targets)


def group_peers(
    row: Mapping[str, Link], workers: Mapping[str, Worker]
) -> dict[tuple[Link, Worker | None], list[str]]:
    """One sender's peers, by all that decides their maps and their faults."""
    groups = defaultdict(list)
    for peer, case in zip(row, zip(row.values(), map(workers.get, row))):
        groups[case].append(peer)
    return groups


def _without(devices: tuple[Device, ...], taken: tuple[Device, ...]) -> list[Device]:
    return [*filterfalse(set(taken).__contains__, devices)]


DERIVED: Final = Link(derived=True)

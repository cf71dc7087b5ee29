"""Plan: the workers and links of a cluster, as they were asked for."""

from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import pairwise
from typing import Any, Final, Literal, TypeAlias, get_args

from attrs import evolve

from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._link import DERIVED, Link
from dict_runtime.rpc._worker import Worker
from ivalue import Error
from ivalue.runtime import show

Direction: TypeAlias = Literal["both", "forward", "backward"]

MAX_WORKERS: Final = 65_536  # torch numbers workers in 16 bits


class Plan:
    """Storage, and the topologies. Names need not be workers yet: that is checked later."""

    def __init__(self) -> None:
        self.workers: dict[str, Worker] = {}
        self._links: dict[str, dict[str, Link]] = {}
        self._spokes: dict[str, dict[str, None]] = {}  # by hub, in the order of their turns
        self._dealt = True

    @property
    def links(self) -> dict[str, dict[str, Link]]:
        """By sender, then by receiver."""
        if not self._dealt:
            self._deal()
        return self._links

    def add_worker(self, name: str, worker: Worker) -> None:
        if name in self.workers:
            raise ClusterError(f"there is a worker named {show(name)} already; rename one")
        if len(self.workers) == MAX_WORKERS:
            raise ClusterError(f"a cluster has at most {MAX_WORKERS:,} workers")
        self.workers[name] = worker
        self._dealt = False

    def link(
        self, senders: Collection[str], receivers: Collection[str], link: Link, loops: bool = True
    ) -> None:
        """Link each sender to each receiver; to itself only if `loops`."""
        fresh = dict.fromkeys(receivers, link)
        merged: dict[Link, Link] = {}  # pairs that shared a link go on sharing one
        for sender in senders:
            added = fresh.copy()
            if not loops:
                added.pop(sender, None)
            row = self._links.setdefault(sender, {})
            for peer in added.keys() & row.keys():
                if (old := row[peer]) not in merged:
                    try:
                        merged[old] = old.merge(link)
                    except Error as error:
                        error.within(f"{show(sender)} -> {show(peer)}")
                        raise
                added[peer] = merged[old]
                self._dealt = False
            row.update(added)

    def star(self, hub: str, names: list[str]) -> None:
        spokes = dict.fromkeys(name for name in _distinct(names) if name != hub)
        self.link(spokes, [hub], DERIVED)
        self._spokes.setdefault(hub, {}).update(spokes)
        self._dealt = False

    def pipeline(self, names: list[str], direction: Direction) -> None:
        if direction not in get_args(Direction):
            choices = ", ".join(map(repr, get_args(Direction)))
            raise ClusterError(f"direction is one of {choices}; got {show(direction)}")
        for before, after in pairwise(_distinct(names)):
            if direction != "backward":
                self.link([before], [after], DERIVED)
            if direction != "forward":
                self.link([after], [before], DERIVED)

    def ring(self, names: list[str]) -> None:
        for name, following in pairwise(_distinct(names) + names[:1]):
            self.link([name], [following], DERIVED, loops=False)

    def all_to_all(self, names: list[str]) -> None:
        self.link(_distinct(names), names, DERIVED, loops=False)

    def _deal(self) -> None:
        """Start each spoke at the hub's next device. This waits until the workers are known."""
        starting_at = cache(lambda link, offset: evolve(link, offset=offset))
        for hub in filter(self.workers.__contains__, self._spokes):
            offset, size = 0, len(self.workers[hub].devices)
            for spoke in filter(self.workers.__contains__, self._spokes[hub]):
                row = self._links[spoke]
                row[hub] = starting_at(row[hub], offset)
                offset = (offset + len(self.workers[spoke].devices)) % size
        self._dealt = True

    def to_state(self) -> dict[str, Any]:
        """What a pickle stores. Unlike a cluster file, it keeps what is still to be derived."""
        numbers: dict[Link, int] = {}
        rows = {
            sender: {peer: numbers.setdefault(link, len(numbers)) for peer, link in row.items()}
            for sender, row in self._links.items()
        }
        return {
            "workers": self.workers.copy(),
            "links": [(link.entries(), link.derived) for link in numbers],
            "rows": rows,
            "spokes": {hub: list(spokes) for hub, spokes in self._spokes.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Plan":
        plan = cls()
        plan.workers, plan._dealt = state["workers"], False
        links = [evolve(Link.explicit(entries), derived=flag) for entries, flag in state["links"]]
        for sender, row in state["rows"].items():
            plan._links[sender] = dict(zip(row, map(links.__getitem__, row.values())))
        plan._spokes = {hub: dict.fromkeys(spokes) for hub, spokes in state["spokes"].items()}
        return plan


def _distinct(names: list[str]) -> list[str]:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ClusterError(f"{show(name)} is named {count} times; name each worker once")
    return names

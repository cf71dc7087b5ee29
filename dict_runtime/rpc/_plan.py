"""Plan: the workers and links of a cluster, as they were asked for."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache, wraps
from itertools import count, filterfalse, pairwise
from typing import Any, Final, Literal, get_args

from attrs import evolve

from dict_runtime._containers import CPU
from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._link import DERIVED, Link
from dict_runtime.rpc._names import MAX_NUMBER, rank_key
from dict_runtime.rpc._worker import MAX_WORKERS, Worker, whole_number
from ivalue import Error
from ivalue.runtime import show

type Direction = Literal["both", "forward", "backward"]
type Links = dict[str, dict[str, Link]]  # by sender, then by receiver

MAX_LINKS: Final = 20_000_000


def until_changed[T](compute: Callable[[Plan], T]) -> Callable[[Plan], T]:
    """Keeps what `compute` gives for a plan, until that plan changes."""

    @wraps(compute)
    def recall(plan: Plan) -> T:
        if compute not in plan.remembered:
            plan.remembered[compute] = compute(plan)
        return plan.remembered[compute]  # type: ignore[no-any-return]

    return recall


class Plan:
    """Storage, and the topologies. Names need not be workers yet: that is checked later."""

    def __init__(self) -> None:
        self.workers: dict[str, Worker] = {}
        self.named: dict[str, None] = {}  # by a topology or a range, even if it linked none of them
        self.ambiguous: dict[str, str] = {}  # by worker: a pattern that names it in Slurm
        self.link_count = 0
        self.remembered: dict[object, Any] = {}  # see `until_changed`
        self._ranks: dict[str, int] = {}  # those that were given
        self._links: Links = {}
        self._spokes: dict[str, dict[str, None]] = {}  # by hub, in the order of their turns
        self._two_way: dict[tuple[str, str], None] = {}  # neighbours in a pipeline

    def add_workers(self, workers: dict[str, Worker], first_rank: object = None) -> None:
        if taken := [name for name in workers if name in self.workers]:
            raise ClusterError(f"there is a worker named {show(taken[0])} already; rename one")
        if len(self.workers) + len(workers) > MAX_WORKERS:
            raise ClusterError(f"a cluster has at most {MAX_WORKERS:,} workers")
        if first_rank is not None:
            first = whole_number("rank", first_rank, 0, MAX_NUMBER)
            self._ranks.update(zip(workers, count(first)))
        self.workers.update(workers)
        self.remembered.clear()

    def mention(self, names: Iterable[str]) -> None:
        self.named.update(dict.fromkeys(names))
        self.remembered.clear()

    def link(
        self, senders: Collection[str], receivers: Collection[str], link: Link, loops: bool = True
    ) -> None:
        """Link each sender to each receiver; to itself only if `loops`."""
        if self.link_count + len(senders) * len(receivers) > MAX_LINKS:
            raise ClusterError(f"this passes the limit of {MAX_LINKS:,} links")
        self.remembered.clear()
        fresh = dict.fromkeys(receivers, link)
        merged: dict[Link, Link] = {}  # pairs that shared a link go on sharing one
        for sender in senders:
            added = fresh.copy()
            if not loops:
                added.pop(sender, None)
            row = self._links.setdefault(sender, {})
            for peer in (again := added.keys() & row.keys()):
                if (old := row[peer]) not in merged:
                    try:
                        merged[old] = old.merge(link)
                    except Error as error:
                        error.within(f"{show(sender)} -> {show(peer)}")
                        raise
                added[peer] = merged[old]
            row.update(added)
            self.link_count += len(added) - len(again)

    def star(self, hub: str, names: list[str]) -> None:
        spokes = dict.fromkeys(name for name in _distinct(names) if name != hub)
        self.link(spokes, [hub], DERIVED)
        self._spokes.setdefault(hub, {}).update(spokes)
        self.mention([hub, *names])

    def pipeline(self, names: list[str], direction: Direction) -> None:
        if direction not in (directions := get_args(Direction.__value__)):
            choices = ", ".join(map(repr, directions))
            raise ClusterError(f"direction is one of {choices}; got {show(direction)}")
        for before, after in pairwise(_distinct(names)):
            if direction != "backward":
                self.link([before], [after], DERIVED)
            if direction != "forward":
                self.link([after], [before], DERIVED)
            if direction == "both":
                self._two_way[before, after] = None
        self.mention(names)

    def ring(self, names: list[str]) -> None:
        for name, following in pairwise(_distinct(names) + names[:1]):
            self.link([name], [following], DERIVED, loops=False)
        self.mention(names)

    def all_to_all(self, names: list[str], loops: bool) -> None:
        self.link(_distinct(names), names, DERIVED, loops)
        self.mention(names)

    @until_changed
    def ranks(self) -> dict[str, int]:
        """By name. Workers that were given none take the free ranks, in natural order."""
        free = filterfalse(set(self._ranks.values()).__contains__, count())
        in_order = sorted(self.workers, key=rank_key)
        return {name: self._ranks[name] if name in self._ranks else next(free) for name in in_order}

    @until_changed
    def links(self) -> Links:
        """The links, with what had to wait until the workers were known."""
        adjusted = {name for names in [*self._spokes.values(), *self._two_way] for name in names}
        links = self._links | {name: self._links[name].copy() for name in adjusted}
        self._deal_spokes(links)
        for one, other in self._two_way:
            if links[one][other].sources or links[other][one].sources:
                self._mirror(links, one, other)
        return links

    def _deal_spokes(self, links: Links) -> None:
        """Start each spoke of a star at the hub's next device."""
        starting_at = cache(lambda link, offset: evolve(link, offset=offset))
        for hub in filter(self.workers.__contains__, self._spokes):
            offset, size = 0, len(self.workers[hub].devices)
            for spoke in filter(self.workers.__contains__, self._spokes[hub]):
                links[spoke][hub] = starting_at(links[spoke][hub], offset)
                offset = (offset + len(self.workers[spoke].devices)) % size

    def _mirror(self, links: Links, one: str, other: str) -> None:
        """Make each way the inverse of the other, so that pushed and pulled tensors agree."""
        links[one][other] = links[one][other].mirroring(links[other][one].entries())
        for sender, receiver in [(one, other), (other, one)]:
            link = links[sender][receiver]
            entries = link.entries()
            if any(source is not CPU for source in link.sources):  # it has moved the derived ones
                entries = link.resolve(*map(self.workers.get, (sender, receiver))) or entries
            links[receiver][sender] = links[receiver][sender].mirroring(entries)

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
            "named": list(self.named),
            "ambiguous": self.ambiguous.copy(),
            "ranks": self._ranks.copy(),
            "two_way": list(self._two_way),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Plan:
        plan = cls()
        plan.workers = state["workers"]
        links = [evolve(Link.explicit(entries), derived=flag) for entries, flag in state["links"]]
        for sender, row in state["rows"].items():
            plan._links[sender] = dict(zip(row, map(links.__getitem__, row.values())))
            plan.link_count += len(row)
        plan._spokes = {hub: dict.fromkeys(spokes) for hub, spokes in state["spokes"].items()}
        # Older pickles lack these.
        plan.ambiguous = state.get("ambiguous", {})
        plan.mention(state.get("named", ()))
        plan._ranks = state.get("ranks", {})
        plan._two_way = dict.fromkeys(state.get("two_way", ()))
        return plan


def _distinct(names: list[str]) -> list[str]:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise ClusterError(f"{show(name)} is named {times} times; name each worker once")
    return names

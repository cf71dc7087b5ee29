"""From a Plan to the data of a cluster file, in one fixed order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from dict_runtime._containers import DeviceMap
from dict_runtime.rpc._link import Link, group_peers
from dict_runtime.rpc._names import natural_key
from dict_runtime.rpc._plan import Plan
from dict_runtime.rpc._worker import Worker

# A map's entries as text, or None for a link that is still to be derived.
type _Map = tuple[tuple[str, str], ...] | None
type _Maps = Callable[[Link, Worker | None, Worker | None], list[_Map]]


def write_plan(plan: Plan) -> dict[str, Any]:
    names = sorted(plan.workers, key=natural_key)
    senders: defaultdict[tuple[_Map, tuple[str, ...]], list[str]] = defaultdict(list)
    maps = cache(_maps)
    # Ranks that follow the order of the names go without saying.
    ranks = plan.ranks() if [*plan.ranks().values()] != [*range(len(names))] else {}
    for sender in sorted(plan.links(), key=natural_key):
        for map_and_peers in _peers_by_map(plan, sender, maps).items():
            senders[map_and_peers].append(sender)
    return {
        "workers": {name: _worker(plan.workers[name], ranks.get(name)) for name in names},
        "links": [
            {"from": _names(plan, alike), "to": _names(plan, peers)}
            | ({} if entries is None else {"map": dict(entries)})
            for (entries, peers), alike in senders.items()
        ],
    }


def _worker(worker: Worker, rank: int | None) -> dict[str, object]:
    fields: dict[str, object] = {"gpus": worker.gpus}
    if worker.visible is not None:
        fields["visible"] = worker.visible
    if worker.chosen:
        fields["devices"] = list(map(str, worker.chosen))
    return fields if rank is None else fields | {"rank": rank}


def _peers_by_map(plan: Plan, name: str, maps: _Maps) -> dict[_Map, tuple[str, ...]]:
    row, sender = plan.links()[name], plan.workers.get(name)
    peers: defaultdict[_Map, list[str]] = defaultdict(list)
    for (link, receiver), alike in group_peers(row, plan.workers).items():
        for entries in maps(link, sender, receiver):
            peers[entries] += alike
    in_order = {entries: (*sorted(alike, key=natural_key),) for entries, alike in peers.items()}
    return dict(
        sorted(in_order.items(), key=lambda item: (natural_key(item[1][0]), item[0] is None))
    )


def _maps(link: Link, sender: Worker | None, receiver: Worker | None) -> list[_Map]:
    """The map of a link. One that cannot be derived is written as it was asked for."""
    if (resolved := link.resolve(sender, receiver)) is not None:
        return [_text(resolved)]
    return [_text(link.entries()), None] if link.sources else [None]


def _text(entries: DeviceMap) -> _Map:
    return tuple((str(source), str(entries[source])) for source in sorted(entries))


def _names(plan: Plan, names: Iterable[str]) -> list[str]:
    """A name that is no worker's must not come back as a pattern that matches some."""
    return [name if name in plan.workers else re.sub(r"[*?[]", r"[\g<0>]", name) for name in names]

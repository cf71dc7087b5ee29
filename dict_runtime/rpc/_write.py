"""From a Plan to the data of a cluster file, in one fixed order."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

from dict_runtime.rpc._errors import DeviceMapError
from dict_runtime.rpc._link import Link
from dict_runtime.rpc._names import natural_key
from dict_runtime.rpc._plan import Plan
from dict_runtime.rpc._worker import Worker

# A map's entries as text, or None for a link that is still to be derived.
_Map: TypeAlias = tuple[tuple[str, str], ...] | None


def write_plan(plan: Plan) -> dict[str, Any]:
    names = sorted(plan.workers, key=natural_key)
    senders: defaultdict[tuple[_Map, tuple[str, ...]], list[str]] = defaultdict(list)
    for sender in sorted(plan.links, key=natural_key):
        for map_and_peers in _peers_by_map(plan, sender):
            senders[map_and_peers].append(sender)
    return {
        "workers": {name: _worker(plan.workers[name]) for name in names},
        "links": [
            {"from": alike, "to": list(peers)} | ({} if entries is None else {"map": dict(entries)})
            for (entries, peers), alike in senders.items()
        ],
    }


def _worker(worker: Worker) -> dict[str, object]:
    fields: dict[str, object] = {"gpus": worker.gpus}
    if worker.visible is not None:
        fields["visible"] = worker.visible
    if worker.chosen:
        fields["devices"] = list(map(str, worker.chosen))
    return fields


def _peers_by_map(plan: Plan, name: str) -> Iterator[tuple[_Map, tuple[str, ...]]]:
    row, sender = plan.links[name], plan.workers.get(name)
    peers: defaultdict[_Map, list[str]] = defaultdict(list)
    # The lists that a peer joins depend only on its link and its devices.
    lists: dict[tuple[Link, int], list[list[str]]] = {}
    for peer in sorted(row, key=natural_key):
        link, receiver = row[peer], plan.workers.get(peer)
        if (case := (link, id(receiver))) not in lists:
            lists[case] = [peers[entries] for entries in _maps(link, sender, receiver)]
        for alike in lists[case]:
            alike.append(peer)
    return ((entries, tuple(alike)) for entries, alike in peers.items())


def _maps(link: Link, sender: Worker | None, receiver: Worker | None) -> list[_Map]:
    """The map of a link. One that cannot be derived is written as it was asked for."""
    try:
        entries, rest = link.resolve(sender, receiver), []
    except DeviceMapError:
        if not link.sources:
            return [None]
        entries, rest = link.entries(), [None]
    return [tuple((str(source), str(entries[source])) for source in sorted(entries)), *rest]

"""A cluster as text tables."""

from collections.abc import Iterable, Mapping
from typing import Any

from dict_runtime.rpc import Cluster, DeviceMap, Worker
from dict_runtime.rpc._names import grouped, runs
from ivalue.runtime import show

_WIDEST = 40  # a longer cell pushes its own row out, not the whole column


def cluster_tables(cluster: Cluster) -> str:
    links = [
        (runs(link["from"]), runs(link["to"]), arrows(link.get("map")))
        for link in cluster.to_dict()["links"]
    ]
    return f"{_workers(cluster, cluster.workers)}\n\n{_table(('FROM', 'TO', 'MAP'), links)}"


def worker_tables(cluster: Cluster, name: str) -> str:
    sends = _maps("SENDS TO", cluster.device_maps(name))
    replies = _maps("REPLIES TO", cluster.reverse_device_maps(name))
    return f"{_workers(cluster, [name])}\n\n{sends}\n\n{replies}"


def arrows(entries: Mapping[Any, Any] | None, arrow: str = "->") -> str:
    """A map on one line. A block of GPUs that moves as one is written as a range."""
    if not entries:
        return "(cannot be derived)" if entries is None else "(empty)"
    sources, targets = runs(map(str, entries)), runs(map(str, entries.values()))
    if "," not in sources + targets:
        return f"{sources} {arrow} {targets}"
    return ", ".join(f"{source} {arrow} {target}" for source, target in entries.items())


def _workers(cluster: Cluster, names: Iterable[str]) -> str:
    alike = grouped(sorted(names, key=cluster.rank), lambda name: cluster.workers[name])
    rows = [
        (
            runs(group),
            runs(str(cluster.rank(name)) for name in group),
            _sees(worker),
            runs(map(str, worker.devices)),
        )
        for worker, group in alike.items()
    ]
    return _table(("WORKER", "RANK", "GPUS", "COMPUTES ON"), rows)


def _sees(worker: Worker) -> str:
    cards = "" if worker.visible is None else f" (visible {show(worker.visible)})"
    return f"{worker.gpus}{cards}"


def _maps(heading: str, maps: dict[str, DeviceMap]) -> str:
    alike = grouped(maps, lambda peer: arrows(maps[peer]))
    return _table((heading, "MAP"), [(runs(peers), text) for text, peers in alike.items()])


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, *(list(rows) or [("(none)",) + ("",) * (len(headings) - 1)])]
    widths = [max(len(cell) for cell in column if len(cell) <= _WIDEST) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

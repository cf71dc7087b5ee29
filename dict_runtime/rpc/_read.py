"""From the data of a cluster file to a Plan."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Final

from dict_runtime._containers import DeviceMap
from dict_runtime.rpc._errors import ClusterFileError
from dict_runtime.rpc._file import RepeatedKey
from dict_runtime.rpc._link import DERIVED, Link
from dict_runtime.rpc._names import MAX_NAME, label, natural_key
from dict_runtime.rpc._plan import MAX_WORKERS, Plan
from dict_runtime.rpc._worker import Worker, in_order, is_listing, make_worker
from ivalue import Error
from ivalue.runtime import describe, did_you_mean, is_integer, show

MAX_LINKS: Final = 20_000_000
MAX_PATTERN: Final = 200

_WORKER_KEYS: Final = ("gpus", "visible", "devices", "count", "gpus_each")
_LINK_KEYS: Final[dict[object, tuple[tuple[str, ...], tuple[str, ...]]]] = {
    # topology: (required keys, optional keys)
    None: (("from", "to"), ("map", "topology")),
    "star": (("topology", "hub", "workers"), ()),
    "pipeline": (("topology", "workers"), ("direction",)),
    "ring": (("topology", "workers"), ()),
    "all_to_all": (("topology", "workers"), ()),
}


def read_plan(data: object) -> Plan:
    reader = _Reader()
    top = _table(data, ("workers",), ("links",))
    with _at("workers"):
        workers = _table(top["workers"])
    for name, fields in workers.items():
        if not isinstance(name, str):
            raise ClusterFileError(f"workers: a name is a string, got {describe(name)}; quote it")
        with _at(f"workers.{label(name)}"):
            reader.add_workers(name, {} if fields is None else fields)  # YAML's `ps:` is None
    links = top.get("links", ())
    if not is_listing(links):
        raise ClusterFileError(
            f"links: expected a list, written [[links]] in TOML; got {describe(links)}"
        )
    for number, fields in enumerate(links):
        with _at(f"links[{number}]"):
            reader.add_links(fields)
    return reader.plan


class _Reader:
    def __init__(self) -> None:
        self.plan = Plan()
        self._matches: dict[str, list[str]] = {}
        self._work = 0

    def add_workers(self, name: str, data: object) -> None:
        fields = _table(data, (), _WORKER_KEYS)
        worker = make_worker(fields.get("gpus"), fields.get("visible"), fields.get("devices"))
        if "count" not in fields:
            if "gpus_each" in fields:
                raise ClusterFileError("gpus_each shares the GPUs among replicas; add a count")
            self.plan.add_worker(name, worker)
            return
        count = _number(fields, "count", MAX_WORKERS)
        if len(name) > MAX_NAME:
            raise ClusterFileError(f"torch takes names of at most {MAX_NAME} characters")
        shares = _shares(worker, fields) if "gpus_each" in fields else [worker]
        for number in range(count):
            self.plan.add_worker(f"{name}{number}", shares[number % len(shares)])

    def add_links(self, data: object) -> None:
        topology = _table(data).get("topology")
        if topology is None and "workers" in _table(data):
            raise ClusterFileError("the key 'topology' is missing")
        if not isinstance(topology, str | None) or topology not in _LINK_KEYS:
            known = [name for name in _LINK_KEYS if isinstance(name, str)]
            advice = did_you_mean(topology, known, f"; they are {', '.join(known)}")
            raise ClusterFileError(f"unknown topology {show(topology)}{advice}")
        fields = _table(data, *_LINK_KEYS[topology])
        if topology is None:
            self._connect(fields)
            return
        names, _ = self._names(fields, "workers")
        self._spend(len(names) ** 2 if topology == "all_to_all" else 2 * len(names))
        match topology:
            case "star":
                hubs, _ = self._names(fields, "hub")
                if len(hubs) != 1:
                    raise ClusterFileError(f"hub names one worker, got {show(hubs)}")
                self.plan.star(hubs[0], names)
            case "pipeline":
                self.plan.pipeline(names, fields.get("direction", "both"))
            case "ring":
                self.plan.ring(names)
            case "all_to_all":
                self.plan.all_to_all(names)

    def _connect(self, fields: Mapping[Any, Any]) -> None:
        senders, named_senders = self._names(fields, "from")
        receivers, named_receivers = self._names(fields, "to")
        self._spend(len(senders) * len(receivers))
        link = DERIVED
        if "map" in fields:
            with _at("map"):
                link = Link.explicit(_device_map(fields["map"]))
        self.plan.link(senders, receivers, link, loops=False)
        for name in sorted(named_senders & named_receivers):
            self.plan.link([name], [name], link)

    def _names(self, fields: Mapping[Any, Any], key: str) -> tuple[list[str], set[str]]:
        """The names under `key`, and those of them that were written out, not matched."""
        given = in_order(fields[key]) if is_listing(fields[key]) else [fields[key]]
        with _at(key):
            if not given or not all(isinstance(name, str) for name in given):
                raise ClusterFileError(
                    f"expected a name, a pattern or a list of them, got {describe(fields[key])}"
                )
            named = set(given)
            patterns = set(filter(_is_pattern, named.difference(self.plan.workers)))
            if patterns:
                given = [name for pattern in given for name in self._expand(pattern)]
            return given, named - patterns

    def _expand(self, pattern: str) -> list[str]:
        workers = self.plan.workers
        if pattern in workers or not _is_pattern(pattern):
            return [pattern]
        if len(pattern) > MAX_PATTERN:
            raise ClusterFileError(f"a pattern has at most {MAX_PATTERN} characters")
        if pattern not in self._matches:
            self._spend(len(workers))
            self._matches[pattern] = _in_turn(w for w in workers if fnmatch.fnmatchcase(w, pattern))
        if not self._matches[pattern]:
            raise ClusterFileError(
                f"the pattern {show(pattern)} matches no worker; they are {show([*workers])}"
            )
        self._spend(len(self._matches[pattern]))
        return self._matches[pattern]

    def _spend(self, work: int) -> None:
        """A few lines can ask for any amount of work, so it is counted before it is done."""
        self._work += work
        if self._work > MAX_LINKS:
            raise ClusterFileError(f"this passes the limit of {MAX_LINKS:,} links")


def _in_turn(names: Iterable[str]) -> list[str]:
    """The file's order, but with numbers rising: a tool that sorts keys puts `s10` before `s2`."""
    by_stem = defaultdict(list)
    for name in names:
        by_stem[natural_key(name)[0]].append(name)
    return [name for alike in by_stem.values() for name in sorted(alike, key=natural_key)]


def _is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def _shares(worker: Worker, fields: Mapping[Any, Any]) -> list[Worker]:
    """The workers of one host, each with the next `gpus_each` of its GPUs."""
    if worker.chosen or not worker.gpus:
        raise ClusterFileError("gpus_each chooses among the gpus: give gpus, and no devices")
    size = _number(fields, "gpus_each", worker.gpus)
    return [
        make_worker(worker.gpus, worker.visible, range(start, start + size))
        for start in range(0, worker.gpus - size + 1, size)
    ]


def _device_map(data: object) -> DeviceMap:
    entries = _table(data)
    try:
        return DeviceMap(entries)
    except Error as error:
        place = error.path.removeprefix("DeviceMap").strip()
        raise ClusterFileError(f"{place}: {error.reason}" if place else error.reason) from None


def _number(fields: Mapping[Any, Any], key: str, most: int) -> int:
    value = fields[key]
    if not (is_integer(value) and 1 <= int(value) <= most):
        raise ClusterFileError(f"{key} is a number from 1 to {most:,}; got {describe(value)}")
    return int(value)


def _table(
    data: object, required: tuple[str, ...] = (), optional: tuple[str, ...] = ()
) -> Mapping[Any, Any]:
    """`data` as a table. If any keys are named, it may have no others."""
    if not isinstance(data, Mapping):
        raise ClusterFileError(f"expected a table, got {describe(data)}")
    if isinstance(data, RepeatedKey):
        raise ClusterFileError(f"the key {show(data.key)} is there twice; keep one")
    known = required + optional
    for key in data if known else ():
        if key not in known:
            advice = did_you_mean(key, known, f"; the keys here are {', '.join(known)}")
            raise ClusterFileError(f"unknown key {show(key)}{advice}")
    for key in required:
        if key not in data:
            raise ClusterFileError(f"the key {key!r} is missing")
    return data


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Make any of our errors a ClusterFileError that names `place`."""
    try:
        yield
    except ClusterFileError as error:
        raise error.within(place, ".") from None
    except Error as error:
        raise ClusterFileError(str(error)).within(place) from None

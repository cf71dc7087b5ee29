"""From the data of a cluster file to a Plan."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import Any, Final

from dict_runtime._containers import DeviceMap
from dict_runtime.rpc._errors import ClusterFileError
from dict_runtime.rpc._file import RepeatedKey
from dict_runtime.rpc._link import DERIVED, Link
from dict_runtime.rpc._names import label, plural
from dict_runtime.rpc._patterns import as_slurm_reads, in_turn, is_pattern, spell_out_ranges
from dict_runtime.rpc._plan import MAX_LINKS, Plan
from dict_runtime.rpc._worker import Worker, in_order, is_listing, make_worker, replicas
from ivalue import Error
from ivalue.runtime import describe, did_you_mean, show

_MOST_FAULTS: Final = 100

_WORKER_KEYS: Final = ("gpus", "visible", "devices", "rank", "count", "gpus_each", "start")
_NUMBER_KEYS: Final = ("gpus", "rank", "count", "gpus_each", "start")
_LINK_KEYS: Final[dict[object, tuple[tuple[str, ...], tuple[str, ...]]]] = {
    # topology: (required keys, optional keys)
    None: (("from", "to"), ("map", "loops", "topology")),
    "star": (("topology", "hub", "workers"), ()),
    "pipeline": (("topology", "workers"), ("direction",)),
    "ring": (("topology", "workers"), ()),
    "all_to_all": (("topology", "workers"), ("loops",)),
}


def read_plan(data: object) -> Plan:
    reader = _Reader()
    with reader.at(""):
        reader.read(data)
    if len(faults := reader.faults) > 1:
        heading = plural(len(faults), "fault") + (", and perhaps more" if reader.is_full else "")
        raise ClusterFileError("\n  ".join([f"{heading}:", *faults]))
    if faults:
        raise ClusterFileError(faults[0])
    return reader.plan


class _Reader:
    """Reads on past a fault, so that one run finds them all."""

    def __init__(self) -> None:
        self.plan = Plan()
        self.faults: list[str] = []
        self._place: list[str] = []
        self._all_workers_read = False  # if not, a pattern may be right and yet match nothing
        self._matches: dict[str, list[str]] = {}
        self._work = 0

    @property
    def is_full(self) -> bool:
        return len(self.faults) >= _MOST_FAULTS or self._work > MAX_LINKS

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note an error of ours as a fault at `place`, and go on after the block."""
        self._place.append(place)
        try:
            yield
        except Error as error:
            self._fault(str(error))
        finally:
            self._place.pop()

    def _fault(self, text: str) -> None:
        place = ".".join(filter(None, self._place))
        self.faults.append(f"{place}: {text}" if place else text)

    def read(self, data: object) -> None:
        top = self._fields(data, ("workers",), ("links",))
        with self.at("workers"):
            for name, fields in _table(top.get("workers", {})).items():
                if not isinstance(name, str):
                    self._fault(f"a name is a string, got {describe(name)}; quote it")
                    continue
                with self.at(label(name)):
                    self._add_workers(name, {} if fields is None else fields)  # YAML's `ps:`
                if self.is_full:
                    return
        self._all_workers_read = not self.faults
        if not is_listing(links := top.get("links", ())):
            raise ClusterFileError(
                f"links: expected a list, written [[links]] in TOML; got {describe(links)}"
            )
        for number, fields in enumerate(links):
            with self.at(f"links[{number}]"):
                self._add_links(fields)
            if self.is_full:
                return

    def _fields(
        self, data: object, required: tuple[str, ...], optional: tuple[str, ...]
    ) -> dict[str, Any]:
        """The known keys of a table, in lower case."""
        known, fields, suggestions = required + optional, dict[str, Any](), ""
        for key, value in _table(data).items():
            if (word := _word(key)) in fields:
                self._fault(f"the key {show(word)} is there twice; keep one")
            elif word in known:
                fields[word] = value
            elif not self.is_full:
                advice = did_you_mean(key, known, f"; the keys here are {', '.join(known)}")
                self._fault(f"unknown key {show(key)}{advice}")
                suggestions += advice
        for key in required:
            if key not in fields and repr(key) not in suggestions:  # a misspelling is one fault
                self._fault(f"the key {key!r} is missing")
        return fields

    def _add_workers(self, name: str, data: object) -> None:
        fields = self._fields(data, (), _WORKER_KEYS)
        fields |= {key: _number(fields[key]) for key in _NUMBER_KEYS if key in fields}
        if fields.get("gpus") is None and fields.get("visible") is None:
            for key in fields.keys() & {"gpus", "visible"}:
                self._fault(f"{key} is empty; give it a value, or write gpus = 0 for none")
        worker = self._worker(fields)
        if "count" not in fields:
            for key in sorted(fields.keys() & {"gpus_each", "start"}):
                self._fault(f"{key} is for replicas; add a count")
            workers = {name: worker or _STAND_IN}
        else:
            share = fields.get("gpus_each") if worker else None
            workers = replicas(
                name, worker or _STAND_IN, fields["count"], share, fields.get("start", 0)
            )
        self.plan.add_workers(workers, fields.get("rank"))

    def _worker(self, fields: dict[str, Any]) -> Worker | None:
        """Tries each key alone first, so that one fault does not hide another."""
        given = {key: fields.get(key) for key in ("gpus", "visible", "devices")}
        before = len(self.faults)
        try:
            return make_worker(**given)
        except Error as error:
            for key, value in given.items():
                with self.at(""):
                    make_worker(**dict.fromkeys(given) | {key: value})
            if len(self.faults) == before:
                self._fault(str(error))
        return None

    def _add_links(self, data: object) -> None:
        given = {_word(key): value for key, value in _table(data).items()}
        topology = _word(given.get("topology"))
        if topology is None and "workers" in given:
            raise ClusterFileError("the key 'topology' is missing")
        if not isinstance(topology, str | None) or topology not in _LINK_KEYS:
            known = [name for name in _LINK_KEYS if isinstance(name, str)]
            advice = did_you_mean(topology, known, f"; they are {', '.join(known)}")
            raise ClusterFileError(f"unknown topology {show(topology)}{advice}")
        before = len(self.faults)
        fields = self._fields(data, *_LINK_KEYS[topology])
        read: dict[str, Any] = {"map": DERIVED, "loops": False}
        readers = {"map": _explicit_link, "loops": _flag, "direction": _word, "topology": _word}
        for key, value in fields.items():
            with self.at(key):
                read[key] = readers.get(key, self._names)(value)
        if len(self.faults) == before:
            self._link(topology, fields, read)

    def _link(self, topology: str | None, fields: dict[str, Any], read: dict[str, Any]) -> None:
        names = read.get("workers", [])
        self._spend(len(names) ** 2 if topology == "all_to_all" else 2 * len(names))
        match topology:
            case None:
                self._spend(len(read["from"]) * len(read["to"]))
                self.plan.link(read["from"], read["to"], read["map"], read["loops"])
                on_both_sides = set(_listed(fields["from"])).intersection(_listed(fields["to"]))
                for name in sorted(on_both_sides.intersection(read["from"])):
                    self.plan.link([name], [name], read["map"])
            case "star" if len(read["hub"]) == 1:
                self.plan.star(read["hub"][0], names)
            case "star" if read["hub"]:
                raise ClusterFileError(f"hub names one worker, got {show(read['hub'])}")
            case "pipeline":
                self.plan.pipeline(names, read.get("direction", "both"))
            case "ring":
                self.plan.ring(names)
            case "all_to_all":
                self.plan.all_to_all(names, read["loops"])

    def _names(self, value: object) -> list[str]:
        given = _listed(value)
        if not given or not all(isinstance(name, str) for name in given):
            raise ClusterFileError(
                f"expected a name, a pattern or a list of them, got {describe(value)}"
            )
        if not any(map(is_pattern, set(given).difference(self.plan.workers))):
            return given
        return [name for pattern in given for name in self._expand(pattern)]

    def _expand(self, pattern: str) -> list[str]:
        workers = self.plan.workers
        if pattern in workers or not is_pattern(pattern):
            return [pattern]
        if pattern not in self._matches:
            choices = spell_out_ranges(pattern)
            self._matches[pattern] = self._find(choices)
            self.plan.mention(filterfalse(is_pattern, choices))
            if (other := as_slurm_reads(pattern)) != pattern:
                for name in self._find(spell_out_ranges(other)):
                    self.plan.ambiguous[name] = pattern
        if self._all_workers_read and not self._matches[pattern]:
            raise ClusterFileError(
                f"the pattern {show(pattern)} matches no worker; they are {show([*workers])}"
            )
        self._spend(len(self._matches[pattern]))
        return self._matches[pattern]

    def _find(self, choices: list[str]) -> list[str]:
        found, workers = set[str](), self.plan.workers
        self._spend(len(workers) * max(1, sum(map(is_pattern, choices))) + len(choices))
        for choice in choices:
            matches = (name for name in workers if fnmatchcase(name, choice))
            found.update(matches if is_pattern(choice) else [choice])
        return in_turn(name for name in workers if name in found)

    def _spend(self, work: int) -> None:
        """A few lines can ask for any amount of work, so it is counted before it is done."""
        self._work += work
        if self._work > MAX_LINKS:
            raise ClusterFileError(f"this passes the limit of {MAX_LINKS:,} links")


_STAND_IN: Final = make_worker(0, None, None)  # for a malformed worker, whose name links may use


def _table(data: object) -> Mapping[Any, Any]:
    if not isinstance(data, Mapping):
        raise ClusterFileError(f"expected a table, got {describe(data)}")
    if isinstance(data, RepeatedKey):
        raise ClusterFileError(f"the key {show(data.key)} is there twice; keep one")
    return data


def _listed(value: Any) -> list[Any]:
    return in_order(value) if is_listing(value) else [value]


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _number(value: object) -> object:
    """A number in quotes, as a template or an environment variable leaves it."""
    match = re.fullmatch(r" *[0-9]{1,18} *", value) if isinstance(value, str) else None
    return int(match[0]) if match else value


def _flag(value: object) -> bool:
    if not isinstance(value, bool) and _word(value) not in ("true", "false"):
        raise ClusterFileError(f"expected true or false, got {describe(value)}")
    return value is True or _word(value) == "true"


def _explicit_link(data: object) -> Link:
    try:
        return Link.explicit(DeviceMap(_table(data)))
    except Error as error:
        place = error.path.removeprefix("DeviceMap").strip()
        raise ClusterFileError(f"{place}: {error.reason}" if place else error.reason) from None

"""Cluster: a whole job's device maps, planned and checked before any worker starts."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from os import PathLike, fspath
from types import MappingProxyType
from typing import Any, Self, overload

from dict_runtime._containers import CPU, DeviceMap, Entries, Written
from dict_runtime.rpc._checks import link_problems, plan_problems, worker_problems
from dict_runtime.rpc._errors import ClusterError, ClusterFileError
from dict_runtime.rpc._launch import first_gpu, own_name, require_fit
from dict_runtime.rpc._link import DERIVED, Link
from dict_runtime.rpc._names import label, plural
from dict_runtime.rpc._plan import Direction, Links, Plan
from dict_runtime.rpc._problems import Problem, report
from dict_runtime.rpc._route import Route, follow
from dict_runtime.rpc._worker import Worker, in_order, is_listing, make_worker, replicas
from dict_runtime.rpc._write import write_plan
from ivalue import DeviceLike, Error, NotFoundError, TypeMismatchError
from ivalue.runtime import describe, did_you_mean, require, show
lazy from dict_runtime.rpc._file import read_file
lazy from dict_runtime.rpc._read import read_plan


class Cluster:
    """The workers of an RPC job and the device maps between them.

    Build it in any order, and then ask for its `problems()`. None of this needs torch or a GPU.
    """

    def __init__(self) -> None:
        self._plan = Plan()

    # Files. Their parsers are imported on first use, to keep the package's import quick.

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a `.toml` or `.json` cluster file. Raises ClusterFileError if it is malformed."""
        try:
            return cls.from_dict(read_file(path))
        except ClusterFileError as error:
            raise error.within(fspath(path), ": ") from None

    @classmethod
    def from_dict(cls, data: object) -> Self:
        """Build a cluster from data in the form of a cluster file, as YAML or Hydra gives it."""
        cluster = cls()
        cluster._plan = read_plan(data)
        return cluster

    def to_dict(self) -> dict[str, Any]:
        """Data for `from_dict` or JSON, with every map spelt out. Equal plans give equal data."""
        return write_plan(self._plan)

    # Building

    @property
    def workers(self) -> Mapping[str, Worker]:
        """The workers by name, in the order in which they were added."""
        return MappingProxyType(self._plan.workers)

    @property
    def link_count(self) -> int:
        """How many pairs of a sender and a receiver are linked."""
        return self._plan.link_count

    def rank(self, name: str) -> int:
        """A worker's rank: the one that it was given, or else its turn in the natural order."""
        self._worker(name)
        return self._plan.ranks()[name]

    def add_worker(
        self,
        name: str,
        *,
        gpus: int | None = None,
        visible: str | None = None,
        devices: Iterable[DeviceLike] | None = None,
        rank: int | None = None,
    ) -> None:
        """Add a worker that sees `gpus` GPUs, or those of its CUDA_VISIBLE_DEVICES, `visible`.

        With neither, it is a CPU worker. It computes on `devices`, by default all that it sees.
        """
        with _about_worker(name):
            worker = make_worker(gpus, visible, devices)
        self._plan.add_workers({name: worker}, rank)

    def add_workers(
        self,
        name: str,
        count: int,
        *,
        gpus: int | None = None,
        visible: str | None = None,
        devices: Iterable[DeviceLike] | None = None,
        gpus_each: int | None = None,
        start: int = 0,
        rank: int | None = None,
    ) -> list[str]:
        """Add `count` workers, with numbers from `start` after `name`, and return their names.

        With `gpus_each`, they take that many of the `gpus` in turn. `rank` is the first one's.
        """
        with _about_worker(name):
            workers = replicas(name, make_worker(gpus, visible, devices), count, gpus_each, start)
        self._plan.add_workers(workers, rank)
        return list(workers)

    @overload
    def connect(self, sender: str, receiver: str, map: Written | None = None) -> None: ...
    @overload
    def connect(self, sender: str, receiver: str, map: Entries) -> None: ...
    def connect(self, sender: str, receiver: str, map: Any = None) -> None:
        """Let `sender` call `receiver`, with `map` or else by pairing their devices in order.

        Repeated calls merge, and explicit entries come before derived ones. `map` is copied.
        """
        link = DERIVED if map is None else Link.explicit(DeviceMap(map))
        self._plan.link([_require_name(sender)], [_require_name(receiver)], link)

    def star(self, hub: str, names: Iterable[str]) -> None:
        """Link each of `names` to `hub`, dealing them over the hub's devices in turn."""
        self._plan.star(_require_name(hub), _require_names(names))

    def pipeline(self, names: Iterable[str], direction: Direction = "both") -> None:
        """Link each stage forward to the next, and backward for stages that pull their input."""
        self._plan.pipeline(_require_names(names), direction)

    def ring(self, names: Iterable[str]) -> None:
        """Link each of `names` to the next, and the last to the first."""
        self._plan.ring(_require_names(names))

    def all_to_all(self, names: Iterable[str], *, loops: bool = False) -> None:
        """Link each of `names` to every other, and with `loops` to itself as well."""
        self._plan.all_to_all(_require_names(names), loops)

    # Checking

    def problems(self) -> list[Problem]:
        """Everything that is wrong. A fault in more than ten places is summed up as one."""
        return list(plan_problems(self._plan))

    def unlinked(self) -> list[str]:
        """The workers that have GPUs and no link. They can send and get only CPU tensors."""
        links = self._plan.links()
        idle = {
            name for name, worker in self.workers.items() if worker.gpus and not links.get(name)
        }
        for row in links.values() if idle else ():
            idle -= idle & row.keys()
        return [name for name in self.workers if name in idle]

    def check(self) -> None:
        """Raise all the problems as one ClusterError, which is a ValueError."""
        if problems := self.problems():
            raise ClusterError(report(problems))

    # Using

    def device_maps(self, name: str) -> dict[str, DeviceMap]:
        """The maps by which `name` sends, by peer. Raises ClusterError if one cannot be derived."""
        self._worker(name)
        outgoing = self._resolve({name: self._plan.links().get(name, {})})
        return {peer: entries.copy() for (_, peer), entries in outgoing.items()}

    def reverse_device_maps(self, name: str) -> dict[str, DeviceMap]:
        """The maps by which `name` replies, by caller: the inverses of the callers' maps."""
        self._worker(name)
        rows = self._plan.links().items()
        incoming = self._resolve({caller: {name: row[name]} for caller, row in rows if name in row})
        return {caller: entries.inverse() for (caller, _), entries in incoming.items()}

    def route(
        self, sender: str, receiver: str, device: DeviceLike, reply_from: DeviceLike | None = None
    ) -> Route:
        """Where a tensor on the sender's `device` lands, and where the reply does.

        The reply comes from the receiver's device `reply_from`, or else from where it landed.
        """
        ends = {name: self._worker(name) for name in (sender, receiver)}
        link = self._plan.links().get(sender, {}).get(receiver)
        entries = None
        if link:
            if problems := worker_problems(ends) + link_problems(ends, {sender: {receiver: link}}):
                raise ClusterError(report(problems))
            entries = link.resolve(ends[sender], ends[receiver])
        return follow(ends, sender, receiver, entries, device, reply_from)

    def init_rpc(self, *, rank: int | None = None, **options: Any) -> str:
        """Start RPC as the worker that has this process's rank, and return that worker's name.

        The rank comes from torchrun, mpirun or Slurm, unless it is given. If the plan has
        problems, or this process does not fit it, a ClusterError comes before any other worker is
        met. `options` are those of `rpc_options`.
        """
        self.check()
        name = own_name(self._plan, rank)
        torch, rpc = require("torch"), require("torch.distributed.rpc")
        require_fit(self._plan, name, torch)
        backend_options = self.rpc_options(name, **options)
        if gpu := first_gpu(self.workers[name]):
            torch.cuda.set_device(gpu.to_torch())
        rpc.init_rpc(
            name,
            rank=self.rank(name),
            world_size=len(self.workers),
            rpc_backend_options=backend_options,
        )
        return name

    def rpc_options(self, name: str, **options: Any) -> Any:
        """Check the cluster, and give the `TensorPipeRpcBackendOptions` of `name` for `init_rpc`.

        `options` are torch's own, such as `num_worker_threads` and `init_method`.
        """
        if taken := options.keys() & {"device_maps", "devices"}:
            raise TypeMismatchError(f"{min(taken)} comes from the cluster; set it there")
        devices = self._worker(name).chosen
        self.check()
        maps = self.device_maps(name)
        # torch takes no cpu among `devices`, nor a map that goes outside them. Given none, it
        # collects them from the maps.
        if devices and not any(
            CPU in used
            for used in (devices, *maps.values(), *self.reverse_device_maps(name).values())
        ):
            options["devices"] = [device.to_torch() for device in devices]
        require("torch")  # first, so that the error names the package to install
        return require("torch.distributed.rpc").TensorPipeRpcBackendOptions(
            device_maps={peer: entries.to_torch() for peer, entries in maps.items()}, **options
        )

    def _worker(self, name: str) -> Worker:
        workers = self._plan.workers
        if _require_name(name) not in workers:
            advice = did_you_mean(name, workers, f"; the workers are {show([*workers])}")
            raise NotFoundError(f"{show(name)} is not a worker{advice}")
        return workers[name]

    def _resolve(self, links: Links) -> dict[tuple[str, str], DeviceMap]:
        """The map of each link. Links that are alike share theirs."""
        worker, resolve = self._plan.workers.get, cache(Link.resolve)
        maps = {}
        for sender, row in links.items():
            for peer, link in row.items():
                if (entries := resolve(link, worker(sender), worker(peer))) is None:
                    raise ClusterError(report(link_problems(self._plan.workers, links)))
                maps[sender, peer] = entries
        return maps

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Cluster) else NotImplemented

    def __repr__(self) -> str:
        workers, links = plural(len(self.workers), "worker"), plural(self.link_count, "link")
        return f"<Cluster of {workers} and {links}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plan": self._plan.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _plan=Plan.from_state(state["_plan"]))


@contextmanager
def _about_worker(name: str) -> Iterator[None]:
    _require_name(name)
    try:
        yield
    except Error as error:
        error.within(f"worker {label(name)}", " ")
        raise


def _require_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeMismatchError(f"a worker's name is a string, got {describe(name)}")
    return name


def _require_names(names: Iterable[str]) -> list[str]:
    if not (is_listing(names) or isinstance(names, Mapping)):
        raise TypeMismatchError(f"expected a list of names, got {describe(names)}")
    return list(map(_require_name, in_order(names)))

"""Holds this process against its place in a plan, before it meets the other workers."""

import os
from collections.abc import Iterator
from typing import Any, Final

from dict_runtime.rpc._errors import ClusterError
from dict_runtime.rpc._link import group_peers
from dict_runtime.rpc._names import label, plural
from dict_runtime.rpc._plan import Plan
from dict_runtime.rpc._visible import read_visible
from dict_runtime.rpc._worker import Worker
from ivalue import Device, TypeMismatchError
from ivalue.runtime import describe, is_integer, show

# Each launcher's variables for the rank and the world size. A process inherits those of every
# launcher around it, so the first that is set counts, and the usual innermost comes first.
_SIZE_BY_RANK: Final = {
    "RANK": "WORLD_SIZE",  # torchrun
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",  # Open MPI
    "PMI_RANK": "PMI_SIZE",  # MPICH
    "SLURM_PROCID": "SLURM_NTASKS",
}


def own_name(plan: Plan, rank: object) -> str:
    """The name of the worker that this process is, by `rank` or else by its launcher's word."""
    size_variable = "WORLD_SIZE"
    if rank is None:
        variable = next((name for name in _SIZE_BY_RANK if name in os.environ), None)
        if variable is None:
            raise ClusterError(
                "neither RANK nor SLURM_PROCID is set, nor an MPI rank; use torchrun, or pass rank="
            )
        rank, size_variable = _number_in(variable), _SIZE_BY_RANK[variable]
    if not is_integer(rank):
        raise TypeMismatchError(f"rank is a number, got {describe(rank)}")
    size = len(plan.workers)
    if size_variable in os.environ and (started := _number_in(size_variable)) != size:
        raise ClusterError(
            f"the plan has {plural(size, 'worker')}, but {size_variable} is {started}; "
            f"start {size} processes, or change the plan"
        )
    names = [name for name, its_rank in plan.ranks().items() if its_rank == rank]
    if not names:
        raise ClusterError(f"the plan has no rank {rank}: its ranks run from 0 to {size - 1}")
    return names[0]


def first_gpu(worker: Worker) -> Device | None:
    return next((device for device in worker.devices if device.type == "cuda"), None)


def require_fit(plan: Plan, name: str, torch: Any) -> None:
    if faults := [*_hardware_faults(plan, name, torch), *_build_faults(plan, name, torch)]:
        raise ClusterError("\n  ".join([f"this process cannot be {label(name)}:", *faults]))


def _hardware_faults(plan: Plan, name: str, torch: Any) -> Iterator[str]:
    worker, actual = plan.workers[name], os.environ.get("CUDA_VISIBLE_DEVICES")
    if worker.visible is not None:
        if actual is None:  # the process then sees its host's cards in order
            cards = tuple(map(str, range(torch.cuda.device_count())))
        else:
            cards = read_visible(actual).cards
        if cards != read_visible(worker.visible).cards:
            yield (
                f"CUDA_VISIBLE_DEVICES is {'not set' if actual is None else show(actual)}; "
                f"start it with CUDA_VISIBLE_DEVICES={show(worker.visible)}, or change its visible"
            )
    if worker.gpus and (seen := torch.cuda.device_count()) < worker.gpus:
        fix = "run it where it sees them" if torch.version.cuda else "install a CUDA build of torch"
        yield f"it sees {plural(seen, 'GPU')}, not {worker.gpus}; {fix}, or change its gpus"


def _build_faults(plan: Plan, name: str, torch: Any) -> Iterator[str]:
    build = f"torch {torch.__version__}"
    if not torch.distributed.rpc.is_available():
        yield f"this build of {build} has no RPC; install one that has"
    elif torch.version.hip and plan.workers[name].gpus and uses_cuda(plan):
        yield "a ROCm build of torch cannot send GPU tensors by RPC; plan this worker with no GPU"
    elif refuses_cuda_plans(torch) and uses_cuda(plan):
        yield (
            f"this build of {build} has no CUDA, and refuses a job in which any worker uses it; "
            "install a CUDA build, which needs no GPU"
        )


def refuses_cuda_plans(torch: Any) -> bool:
    """torch judges every worker's devices by the accelerator of the local build."""
    accelerator = torch.accelerator.current_accelerator()
    return accelerator is None or accelerator.type != "cuda"


def uses_cuda(plan: Plan) -> bool:
    """Whether any worker's options would name a GPU."""
    named = {device for worker in plan.workers.values() for device in worker.chosen}
    for sender, row in plan.links().items():
        for link, receiver in group_peers(row, plan.workers):
            if entries := link.resolve(plan.workers[sender], receiver):
                named.update(entries, entries.values())
    return any(device.type == "cuda" for device in named)


def _number_in(variable: str) -> int:
    try:
        return int(os.environ[variable])
    except ValueError:
        raise ClusterError(f"{variable} is {show(os.environ[variable])}, not a number") from None

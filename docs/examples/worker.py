"""One worker of an RPC job whose device maps come from a cluster file.

Try it with `torchrun --standalone --nproc-per-node 3 worker.py cpu_ring.toml`.
Each worker sends a tensor over each of its links, and prints where it landed.
"""

import sys
from typing import Any

import torch
from torch.distributed import rpc as _rpc

from dict_runtime import Cluster
from ivalue import fingerprint

rpc: Any = _rpc  # torch has no annotations for these functions

cluster = Cluster.load(sys.argv[1])


def plan() -> int:
    return fingerprint(cluster.to_dict())


def device_of(tensor: torch.Tensor) -> str:
    return str(tensor.device)


name = cluster.init_rpc(num_worker_threads=4)
for peer, device_map in cluster.device_maps(name).items():
    if rpc.rpc_sync(peer, plan) != plan():
        raise SystemExit(f"{peer} was started with another cluster file")
    for source in device_map:
        landed = rpc.rpc_sync(peer, device_of, (torch.ones(1, device=source.to_torch()),))
        print(f"{name} {source} -> {peer} {landed}\n", end="")  # one write, so lines do not mix
rpc.shutdown()

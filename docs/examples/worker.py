"""One worker of an RPC job whose device maps come from a cluster file.

Start `python worker.py RANK FILE` once for each worker, with MASTER_ADDR and MASTER_PORT set.
Each worker sends a tensor over each of its links, and prints where it landed.
"""

import sys
from typing import Any

import torch
from torch.distributed import rpc as _rpc

from dict_runtime import Cluster
from ivalue import fingerprint

rpc: Any = _rpc  # torch has no annotations for these functions

rank, cluster = int(sys.argv[1]), Cluster.load(sys.argv[2])
names = sorted(cluster.workers)  # so that equal plans give equal ranks


def plan() -> int:
    return fingerprint(cluster.to_dict())


def device_of(tensor: torch.Tensor) -> str:
    return str(tensor.device)


name = names[rank]
options = cluster.rpc_options(name, num_worker_threads=4)
rpc.init_rpc(name, rank=rank, world_size=len(names), rpc_backend_options=options)
for peer, device_map in cluster.device_maps(name).items():
    if rpc.rpc_sync(peer, plan) != plan():
        raise SystemExit(f"{peer} was started with another cluster file")
    for source in device_map:
        landed = rpc.rpc_sync(peer, device_of, (torch.ones(1, device=source.to_torch()),))
        print(f"{name} {source} -> {peer} {landed}")
rpc.shutdown()

"""One rank of a job in which `a` sends `b` a tensor from each source of its map."""

import sys

import torch
from torch.distributed import rpc

from dict_runtime import Cluster


def doubled(tensor):
    return str(tensor.device), tensor * 2


cluster = Cluster.load(sys.argv[1])
name = cluster.init_rpc()
for source in cluster.device_maps(name).get("b", ()):
    landed, reply = rpc.rpc_sync("b", doubled, (torch.arange(3, device=source.to_torch()),))
    print(source, landed, reply.device, reply.tolist())
if cluster.workers[name].gpus:
    print("current", torch.cuda.current_device())
rpc.shutdown()

"""One rank of a two-process job. Rank 0 prints what comes back."""

import copy
import operator
import os

import torch
from torch.distributed import rpc

from dict_runtime import Device, DeviceMap, Dict

rank = int(os.environ["RANK"])
options = rpc.TensorPipeRpcBackendOptions()
options.set_device_map(f"w{1 - rank}", DeviceMap({"cpu:0": "cpu:0"}))
rpc.init_rpc(f"w{rank}", rank=rank, world_size=2, rpc_backend_options=options)
if rank == 0:
    print(rpc.rpc_sync("w1", torch.add, (torch.ones(1), 1)).tolist())
    devices = Dict[Device, Device]({Device(300): Device("cpu"), Device("cuda"): Device("cpu")})
    print(rpc.rpc_sync("w1", copy.copy, (devices,)))
    print(rpc.rpc_sync("w1", DeviceMap.inverse, (DeviceMap({0: 1}),)))
    for function, arguments, message in [
        (operator.setitem, (devices, Device(0), 1.5), "expected Device, got float 1.5"),
        (DeviceMap, ({0: 2, 1: 2},), "cuda:0 and cuda:1 both go to cuda:2"),
        (operator.getitem, (DeviceMap(), 0), "cuda:0 has no entry"),
    ]:
        try:
            rpc.rpc_sync("w1", function, arguments)
        except Exception as error:  # torch picks the class, but the message is ours
            print(message in str(error))
rpc.shutdown()

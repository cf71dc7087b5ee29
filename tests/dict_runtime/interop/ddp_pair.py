"""One rank of a job under DistributedDataParallel. It prints its gradient for each container."""

import os

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from dict_runtime import Dict, List, Tensor


class Model(torch.nn.Linear):
    def __init__(self, wrap):
        super().__init__(1, 1, bias=False)
        self.wrap = wrap

    def forward(self, batch):
        return self.wrap(super().forward(batch["x"]))


rank = int(os.environ["RANK"])
distributed.init_process_group("gloo", rank=rank, world_size=2)
for wrap, key in [
    (lambda y: {"y": y}, "y"),
    (lambda y: Dict[str, Tensor](y=y), "y"),
    (lambda y: List[Tensor]([y]), 0),
]:
    model = DistributedDataParallel(Model(wrap), static_graph=True)
    for _ in range(3):
        model.zero_grad()
        output = model(Dict[str, Tensor](x=torch.tensor([1.0 + 2 * rank])))
        output[key].sum().backward()
    print(type(output).__name__, model.module.weight.grad.item(), flush=True)
distributed.barrier()
os._exit(0)  # gloo's threads sometimes abort an orderly exit

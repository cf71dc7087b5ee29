"""What a type checker must accept of torch's and NumPy's objects. This program also runs."""

import io
from typing import assert_type

import numpy as np
import numpy.typing as npt
import torch

from dict_runtime import Device, DeviceMap, Dict, List, Tensor, load, remap, save

tensor, mask = torch.ones(2), np.ones(2, dtype=np.bool_)
sizes = Dict[Tensor, int]([(tensor, 2), (mask, 2), (np.arange(3), 3)])
assert_type(sizes[tensor], int)
assert_type(List[Tensor]([tensor, mask])[0], Tensor)
assert_type(Dict[torch.Tensor, torch.Tensor]({tensor: tensor})[tensor], torch.Tensor)
arrays = Dict[npt.NDArray[np.bool_], int]([(mask, 1)])

cpu = torch.device("cpu")
by_torch: dict[torch.device, torch.device] = {cpu: cpu}
m = DeviceMap({cpu: 0, 1: cpu}) | DeviceMap(by_torch).then(by_torch).merge({1: 1})
assert_type(m[cpu], Device)
assert_type(tensor.to(Device(cpu).to_torch()), torch.Tensor)

batch = Dict[str, torch.Tensor](x=tensor)
assert_type(remap(batch, {0: 1, "cuda:1": cpu}), Dict[str, torch.Tensor])
save(batch, file := io.BytesIO())
file.seek(0)
assert_type(load(file, Dict[str, torch.Tensor], map_location="cpu"), Dict[str, torch.Tensor])

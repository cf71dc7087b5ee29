"""Devices and device maps, handed to torch as they are."""

import io

import pytest
import torch
from torch.distributed import rpc

from dict_runtime import Device, DeviceMap, Dict, map_location, remap

X = torch.ones(1)


def saved(value):
    torch.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def made_within(device):
    with device:
        return torch.ones(1)


@pytest.mark.parametrize(
    "place",
    [
        X.to,
        lambda device: X.to(dtype=torch.half, device=device),
        lambda device: torch.zeros(1, device=device),
        lambda device: torch.tensor([1], device=device),
        lambda device: X.to(torch.device(device)),
        lambda device: torch.nn.Linear(1, 1).to(device).weight,
        lambda device: torch.nn.Linear(1, 1, device=device).weight,
        lambda device: torch.load(saved(X), map_location=device),
        made_within,
    ],
)
def test_a_device_goes_where_torchs_does(place):
    assert place(Device("meta")).is_meta
    with pytest.raises(ValueError, match="cannot hold cuda:256"):
        torch.ones(1, device=Device(256))


def test_code_that_asks_for_the_class_takes_a_device():
    assert torch.cuda.device(Device(1)).idx == 1
    assert torch.get_device_module(Device("cpu")) is torch.cpu


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_device_map_goes_into_rpc_options():
    options, m = rpc.TensorPipeRpcBackendOptions(), DeviceMap({0: 1, 1: "cpu"})
    options.set_device_map("w", m)
    assert options.device_maps == {"w": m}
    with pytest.raises(ValueError, match="cannot hold cuda:256"):
        options.set_device_map("other", DeviceMap({256: 0}))


def test_torch_load_obeys_a_map_or_says_what_to_write():
    for location in (map_location({"CPU:0": "meta"}), DeviceMap({"cpu": "meta"})):
        assert torch.load(saved(X), map_location=location).is_meta
    devices = Dict[torch.device, Device]({Device("cpu"): Device("meta")})
    with pytest.raises(TypeError, match=r"write Device\('cpu'\), or .*map_location\(\.\.\.\)"):
        torch.load(saved(X), map_location=devices)
    assert (devices.get("banana"), devices.get(X.device)) == (None, Device("meta"))


def test_map_location():
    assert map_location({0: 3, "gpu:1": "cpu:0", "mps:0": 0}) == {
        "cuda:0": "cuda:3",
        "cuda:1": "cpu",
        "mps": "cuda:0",
    }
    every = map_location({1: 0, "cuda": "cpu"})
    assert (every["cuda:0"], every["cuda:1"], every["cuda:127"]) == ("cpu", "cuda:0", "cpu")


@pytest.mark.parametrize("call", [map_location, lambda mapping: remap([], mapping)])
@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({0: 1, "cuda:0": 2}, "cuda:0 goes to both cuda:1 and cuda:2"),
        ({0: "cdua:1"}, r"mapping\[0\]: .* did you mean"),
        ({0: 256}, "cannot hold cuda:256"),
        (1.5, "expected a mapping"),
    ],
)
def test_a_bad_mapping(call, mapping, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(mapping)

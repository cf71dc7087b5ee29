"""Devices and device maps, handed to torch as they are."""

import collections
import dataclasses
import io
import types

import pytest
import torch
from torch.distributed import rpc

from dict_runtime import Device, DeviceMap, Dict, IValue, List, Tensor, map_location, remap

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


@dataclasses.dataclass(frozen=True)
class Batch:
    x: torch.Tensor
    name: str = "b"


Pair = collections.namedtuple("Pair", "x y")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        lambda x: [{"a": (x, 1)}, {x: None}],
        lambda x: Dict[str, List[Tensor]](a=List[Tensor]([x])),
        lambda x: Dict[Tensor, IValue]({x: IValue([x])}),
        lambda x: collections.defaultdict(list, a=Pair(x, Device("cpu"))),
        lambda x: collections.UserDict(a=collections.deque([x], 3)),
        lambda x: types.MappingProxyType({"a": Batch(x)}),
    ],
)
def test_remap_keeps_the_classes_and_leaves_the_original(wrap):
    original = wrap(X)
    moved = remap(original, {"cpu": "meta", 0: "meta"})
    assert (type(moved), repr(moved)) == (type(original), repr(wrap(X.to("meta"))))
    assert repr(original) == repr(wrap(X))


def test_remap_moves_a_tensor_once_and_only_if_it_has_an_entry():
    meta = X.to("meta")
    first, second, third = remap([X, [X], meta], {"cpu": "meta"})
    assert first is second[0]
    assert third is meta
    assert remap(X, {0: "meta"}) is X


def test_remap_moves_a_packed_sequence_as_torch_does():
    moved = remap(torch.nn.utils.rnn.pack_sequence([X]), {"cpu": "meta"})
    assert (moved.data.is_meta, moved.batch_sizes.is_meta) == (True, False)


@dataclasses.dataclass
class Masked:
    x: torch.Tensor

    def __post_init__(self):
        self.extra = self.x > 0


@dataclasses.dataclass
class Output(collections.OrderedDict):
    extra: torch.Tensor = None

    def __post_init__(self):
        self["extra"] = self.extra


class Attributes(dict):
    def __init__(self, extra):
        self.__dict__ = self
        self.extra = extra


class Padded(List[Tensor]):
    __slots__ = ("extra",)

    def __init__(self, extra):
        self.extra = extra


@pytest.mark.parametrize("cls", [Masked, Output, Attributes, Padded])
def test_remap_leaves_no_tensor_behind_in_an_attribute(cls):
    original = cls(X)
    moved = remap(original, {"cpu": "meta", "meta": "cpu"})
    assert (type(moved), moved.extra.is_meta, original.extra.is_meta) == (cls, True, False)
    assert not isinstance(moved, dict) or moved["extra"] is moved.extra


def test_remap_refuses_a_module_that_would_have_to_move_and_a_lone_device():
    module = torch.nn.Linear(1, 1)
    assert remap([module], {0: 1, "cpu": "cpu"})[0] is module
    with pytest.raises(TypeError, match=r"value\[0\]: cannot copy the module Linear; call its"):
        remap([module], {"cpu": "meta"})

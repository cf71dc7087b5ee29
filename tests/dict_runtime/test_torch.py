import io
from typing import Any

import jax
import numpy as np
import pytest
import torch
from torch.utils import _pytree as pytree

from dict_runtime import (
    Device,
    DeviceMap,
    Dict,
    IValue,
    List,
    Tensor,
    convert,
    from_torch,
    to_torch,
)
from tests.torchscript import jit, script

SCRIPTS = script("""
def total(d: Dict[str, int]):
    return sum(d.values())

def place(d: Dict[str, List[Tensor]], device: Device):
    return d["a"][0].to(device) + 1

def echo(d: Dict[Device, Device]):
    return d
""")


def test_a_scripted_function_takes_a_dict_of_scalars_as_it_is():
    assert SCRIPTS.total(Dict[str, int](a=1, b=2)) == 3


def test_a_scripted_function_takes_what_to_torch_gives():
    arguments = to_torch((convert({"a": [np.ones(1)]}), Device("cpu")))
    assert SCRIPTS.place(*arguments).tolist() == [2.0]
    devices = DeviceMap({0: 1, 1: "cpu"})
    assert repr(from_torch(SCRIPTS.echo(to_torch(devices)))) == repr(dict(devices))


def test_save_load_and_pytree():
    value = to_torch(convert({"maps": [DeviceMap({1: 0})], "rest": (IValue(1j), np.int8(1), None)}))
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    assert torch.load(file) == value
    leaves, spec = pytree.tree_flatten(value)
    assert repr(leaves) == "[device(type='cuda', index=0), 1j, 1, None]"
    assert pytree.tree_unflatten(leaves, spec) == value


def test_arrays_share_memory_and_keep_their_identity():
    array, tensor = np.zeros(2), torch.zeros(2)
    crossed = to_torch(Dict[Tensor, Tensor]([(array, array), (tensor, tensor)]))
    (first, same), (second, _) = crossed.items()
    array[0] = 5
    assert first is same
    assert first.tolist() == [5, 0]
    assert second is tensor


@pytest.mark.parametrize(
    "array", [np.arange(3)[::-1], np.arange(3, dtype=">i4"), np.broadcast_to(np.ones(1), 3)]
)
def test_an_array_that_torch_cannot_share_is_copied(array):
    assert to_torch(array).tolist() == array.tolist()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [Device(128)]}, r'value\["a"\]\[0\]: torch cannot hold cuda:128'),
        (Dict[Any, int]([(1, 1), (True, 2)]), "int 1 and bool True would become one key"),
        ([2**63], "64 bits"),
        (np.array(["a"]), "torch cannot hold"),
        (np.ma.array([1]), "mask"),
    ],
    ids=range(5),
)
def test_what_would_be_wrapped_or_merged_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        to_torch(value)


def test_torchs_typed_containers_become_ours():
    cpu = torch.device("cpu")
    value = from_torch([torch._C.ScriptDict({cpu: [1], torch.device("cuda:1"): [2]}), (cpu,)])
    assert type(value[0]) is Dict[Device, List[int]]
    assert value == [{Device("cpu"): [1], Device(1): [2]}, (Device("cpu"),)]
    assert type(value[1][0]) is Device
    assert (
        repr(from_torch(Dict[str, Any](a=List[Any]([[cpu]])))["a"])
        == "List[Any]([[Device('cpu')]])"
    )
    assert repr(from_torch(torch._C.ScriptList([1.5]))) == "List[float]([1.5])"


@pytest.mark.parametrize("cross", [to_torch, from_torch])
def test_a_cycle_is_refused(cross):
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="contains itself"):
        cross(cycle)


def test_a_foreign_array_is_shared_only_where_that_is_safe():
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    assert to_torch(Foreign(np.arange(3)[::-1])).tolist() == [2, 1, 0]
    immutable = jax.numpy.zeros(2, jax.numpy.bfloat16)
    to_torch(immutable).add_(1)
    assert immutable.tolist() == [0, 0]
    with pytest.raises(ValueError, match="torch cannot hold"):
        to_torch(jax.random.key(0))


def test_our_names_serve_as_annotations_in_a_scripted_function():
    def total(rows: Dict[str, List[Tensor]], device: Device):
        counts: Dict[str, int] = {"a": len(rows["a"])}
        return rows["a"][0].to(device) + counts["a"]

    rows = convert({"a": [torch.ones(1)]})
    assert jit.script(total)(rows, torch.device("cpu")) == 2
    assert isinstance(rows["a"][0], Tensor)

"""What users have stored must open whole in every later release. Never change a sample."""

import io
import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter

from dict_runtime import (
    Cluster,
    Device,
    DeviceMap,
    Dict,
    IValue,
    List,
    Tensor,
    from_data,
    load,
    script,
    to_data,
)
from dict_runtime.ops import parse_schema
from ivalue import TypeMismatchError, as_type, fingerprint

HERE = Path(__file__).parent


def cluster():
    c = Cluster()
    c.add_worker("ps", gpus=2)
    c.add_worker("log")
    for number in range(3):
        c.add_worker(f"t{number}", gpus=2, devices=[number % 2])
    c.add_worker("eval", visible="3,1")
    c.star("ps", ["t0", "t1", "t2"])
    c.ring(["t0", "t1", "t2"])
    c.pipeline(["ps", "eval"], "forward")
    c.all_to_all(["log", "t0"])
    c.connect("eval", "log", {1: "cpu"})
    return c


def values():
    return [
        Device("cuda:300"),
        as_type(Dict[tuple[int, ...], tuple[list[bytes], dict[str, float | None]]]),
        IValue((1, [2.0])),
        Dict[str, List[int]](b=List[int]([1]), a=List[int]()),
        Dict[Any, Any]([(1, None), (True, 1j), ((1.0, Device(0)), "x")]),
        DeviceMap({1: 0, 0: "cpu"}),
        Dict[int, int]({1: 2}).boxed(),
        Dict[str, int],
        parse_schema("my::op(t(a!)[] values, *, int n=1) -> t"),
        TypeMismatchError("expected int").within("[0]"),
        cluster().workers["eval"],
        cluster().route("t1", "ps", 1),
    ]


def checkpoint():
    tensors = Dict[str, Tensor](w=torch.ones(2))
    tensors._metadata = {"": {"version": 2}}
    return [*values()[:7], tensors, Dict[str, torch.dtype](a=torch.half)]


def test_a_checkpoint():
    loaded = torch.load(HERE / "0.2.pt")
    assert repr(loaded) == repr(checkpoint())
    assert loaded[7]._metadata == {"": {"version": 2}}


@pytest.mark.parametrize("name", ["0.1.pickle", "0.2.pickle"])
def test_pickles(name):
    stored = (HERE / name).read_bytes()
    *loaded, loaded_cluster = pickle.loads(stored)
    assert repr(loaded) == repr(values())
    assert loaded_cluster == cluster()
    assert b"ivalue._" not in stored
    assert b"runtime._" not in stored


@pytest.mark.parametrize("name", ["0.1.toml", "0.1.json"])
def test_cluster_files(name):
    assert Cluster.load(HERE / name) == cluster()


def test_fingerprints():
    stored = json.loads((HERE / "0.1.fingerprints.json").read_text())
    assert stored == [
        f"{fingerprint(value):032x}" for value in (*values()[:7], cluster().to_dict())
    ]


def for_cpp():
    return Dict[str, Any](
        map=Dict[Device, Device](DeviceMap({1: 0})),
        rows=List[List[int]]([List[int]([2**40]), List[int]()]),
        rest=(None, True, 0.5, 1j, "\u00e9", torch.ones(2)),
    )


@pytest.mark.parametrize("name", ["0.2.saved.pt", "0.2.from-libtorch.pt"])
def test_libtorchs_files(name):
    assert repr(load(HERE / name)) == repr(for_cpp())


def test_plain_data():
    value = Dict[tuple[int, bool], DeviceMap | None](
        {(1, True): DeviceMap({1: 0}), (2, False): None}
    )
    stored = json.loads((HERE / "0.2.data.json").read_text())
    assert (to_data(value), from_data(stored, type(value))) == (stored, value)


class Point(NamedTuple):
    x: int
    y: str


def test_named_tuples_whose_fields_were_not_checked():
    points, nested = OldUnpickler(io.BytesIO((HERE / "0.1.points.pickle").read_bytes())).load()
    assert (type(points), points) == (List[Point], [Point(1, None), Point(2, "b")])
    assert (type(nested["a"]), nested["a"]) == (List[Point], [Point(3, None)])
    with pytest.raises(TypeError, match="expected str, got None"):
        points.append(Point(1, None))


class OldUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        return Point if name == "Point" else super().find_class(module, name)


def test_keys_that_were_told_apart_by_identity():
    with pytest.raises(ValueError, match="two keys that equal bytes b'ab'"):
        pickle.loads((HERE / "0.1.equal-keys.pickle").read_bytes())


def test_what_torch_save_writes_in_cpp():
    model = script.load(HERE / "libtorch-2.13.tensors.pt")
    tensors = {name: tensor.tolist() for name, tensor in model.state_dict().items()}
    assert tensors == {"0": [0, 1, 2], "1": [[1, 1]]}
    with pytest.raises(ValueError, match=r"C\+\+'s torch::save; read it with dict_runtime.script"):
        load(HERE / "libtorch-2.13.tensors.pt")


def test_a_torchscript_archive():
    """This needs nothing of TorchScript's, so it also runs on a torch that has dropped it."""
    model = script.load(HERE / "torch-2.13.features.pt").eval()
    results = [model(torch.tensor([0.5, -1.0])) for _ in range(2)]
    expected = json.loads((HERE / "torch-2.13.features.json").read_text())
    assert [it.start for it in results] == [start for start, _ in expected]
    for result, (_, rows) in zip(results, expected):
        assert [row.tolist() for row in result.rows] == [pytest.approx(row) for row in rows]
    assert model.scalars("a") == ("A\u00e9", (float("-inf"),), 2, -1.5 + 2j, 2, 0.5)


class Row(TypedDict):
    split: Literal["train", "test"]


Row.__module__ = "rows"  # as the samples name it


class Shard(NamedTuple):
    split: Literal["train", "test"]
    row: Row | None


def test_named_tuples_whose_literals_were_not_checked(monkeypatch):
    monkeypatch.setitem(sys.modules, "rows", SimpleNamespace(Shard=Shard))
    shards, by_shard, pairs = pickle.loads((HERE / "0.2.shards.pickle").read_bytes())
    odd = Shard("val", None)
    assert (type(shards), shards) == (List[Shard], [Shard("val", {"other": 1})])
    assert ([*map(type, by_shard)], by_shard[odd], pairs) == ([Shard], 1, {"a": (odd, 1)})
    with pytest.raises(TypeError, match="expected Literal"):
        shards.append(odd)


def new_in_0_3():
    return [
        as_type(Literal["a", 1, True, b"b", None]),
        Dict[Literal["a", 1], Any]({1: np.float32(0.5), "a": np.uint8(200)}),
        List[Row]([{"split": "test"}]),
        as_type(Row),
    ]


def test_literals_typed_dicts_and_narrow_numbers(monkeypatch):
    monkeypatch.setitem(sys.modules, "rows", SimpleNamespace(Row=Row))
    assert repr(pickle.loads((HERE / "0.3.pickle").read_bytes())) == repr(new_in_0_3())
    assert torch.load(HERE / "0.3.pt").element_type is new_in_0_3()[0]
    stored = json.loads((HERE / "0.3.fingerprints.json").read_text())
    assert stored == [f"{fingerprint(value):032x}" for value in new_in_0_3()]
    stored = json.loads((HERE / "0.3.data.json").read_text())
    assert repr(from_data(stored, List[Row])) == repr(new_in_0_3()[2])


def test_a_saved_state_dict_with_versions_and_a_shared_storage():
    state = load(HERE / "0.3.saved.pt")
    assert state._metadata == {"": {"version": 2}}
    state["whole"] += 1
    assert state["tail"].tolist() == [2, 3]


def test_what_pydantic_dumped():
    value = Dict[tuple[Device, int] | None, List[Device | str]](
        {(Device(0), 1): List[Device | str]([Device(1), "disk"]), None: List[Device | str]()}
    )
    stored, adapter = (HERE / "0.2.pydantic.json").read_bytes(), TypeAdapter(type(value))
    assert (repr(adapter.validate_json(stored)), adapter.dump_json(value)) == (repr(value), stored)

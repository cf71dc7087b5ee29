"""Our containers as pytree nodes, in torch and in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import pytest
import torch
from torch.utils import _pytree as pytree

from dict_runtime import DeviceMap, Dict, List, Tensor, convert
from tests.support import ROOT, python, run_job

Tensors = Dict[str, Tensor]
MAPS = {"torch": pytree.tree_map, "jax": jax.tree.map}


class Owned(Dict[str, int]):
    def __init__(self, owner, **entries):
        super().__init__(entries)
        self.owner = owner


@pytest.mark.parametrize("tree_map", MAPS.values(), ids=MAPS)
class TestTreeMap:
    def test_it_keeps_the_class_where_the_members_fit(self, tree_map):
        value = convert({"a": [1, 2], "b": []})
        assert repr(tree_map(lambda n: 2 * n, value)) == repr(convert({"a": [2, 4], "b": []}))
        assert repr(tree_map(lambda d: d, DeviceMap({0: 1}))) == "DeviceMap({'cuda:0': 'cuda:1'})"
        twin = tree_map(abs, Owned("me", a=-1))
        assert (type(twin), twin, twin.owner) == (Owned, {"a": 1}, "me")

    def test_it_gives_a_plain_container_where_they_do_not(self, tree_map):
        assert repr(tree_map(str, convert({"a": [1]}))) == "{'a': ['1']}"
        assert repr(tree_map(int, List[float]([1.5]))) == "[1]"
        assert type(tree_map(lambda _: DeviceMap({0: 5})[0], DeviceMap.identity(2))) is dict

    def test_no_key_is_lost(self, tree_map):
        d = Dict[Any, int]([(1, 0), (True, 1), ("a", 2)])
        assert repr(tree_map(str, d)) == "Dict[Any, Any]({1: '0', True: '1', 'a': '2'})"


def test_the_leaves_and_their_paths_are_a_plain_containers():
    plain = {"b": [1, 2], "a": [3]}
    for with_paths in (pytree.tree_flatten_with_path, jax.tree.flatten_with_path):
        assert with_paths(convert(plain))[0] == with_paths(plain)[0]


@pytest.mark.parametrize("first", ["dict_runtime", "torch, jax"])
def test_either_order_of_imports(first):
    code = f"""if True:
        import importlib.util, {first}
        from dict_runtime import List
        early = List[int]([1])
        importlib.util.find_spec("torch")
        import jax, torch
        print(type(torch.__spec__.loader).__name__, jax.tree.leaves([early, List[str](["a"])]))
        print(torch.utils._pytree.tree_leaves([early, List[str](["a"])]))
    """
    assert python("-c", code).stdout == "SourceFileLoader [1, 'a']\n[1, 'a']\n"


def test_grad_and_vmap():
    d = Tensors(w=torch.tensor([1.0, 2.0]))
    assert repr(torch.func.grad(lambda d: (d["w"] ** 2).sum())(d)) == repr(Tensors(w=2 * d["w"]))
    mapped = torch.vmap(lambda d: Tensors(y=d["w"] + 1))(d)
    assert repr(mapped) == repr(Tensors(y=d["w"] + 1))


class Doubler(torch.nn.Module):
    def forward(self, d, xs):
        return Tensors(y=2 * d["x"] + xs[0])


@pytest.mark.filterwarnings("ignore")  # torch warns of its own deprecations as it saves and loads
def test_export_saves_and_loads_in_another_process(tmp_path):
    arguments = Tensors(x=torch.ones(1)), List[Tensor]([torch.ones(1)])
    program = torch.export.export(Doubler(), arguments)
    assert repr(program.module()(*arguments)) == "Dict[str, Tensor]({'y': tensor([3.])})"
    torch.export.save(program, tmp_path / "p.pt2")
    code = """if True:
        import sys, torch, dict_runtime
        program = torch.export.load(sys.argv[1])
        print(program.module()(*program.example_inputs[0]))
    """
    output = python("-c", code, tmp_path / "p.pt2").stdout
    assert output == "Dict[str, Tensor]({'y': tensor([3.])})\n"


def test_ddp_synchronises_its_gradients():
    outputs = run_job(ROOT / "tests/dict_runtime/interop/ddp_pair.py", 2)
    assert outputs == ["dict 2.0\nDict[str, Tensor] 2.0\nList[Tensor] 2.0\n"] * 2


def test_jax_transformations():
    arrays = Dict[str, jax.Array]
    d = arrays(w=jnp.arange(2.0), b=jnp.ones(2))
    total = jax.tree.map(jnp.add, d, arrays(b=d["b"], w=d["w"]))
    for result in (
        total,
        jax.jit(lambda d: arrays({key: 2 * value for key, value in d.items()}))(d),
        jax.vmap(lambda d: jax.tree.map(lambda x: 2 * x, d))(d),
        jax.grad(lambda d: (d["w"] ** 2 + d["b"] ** 2).sum())(d),
        jax.lax.fori_loop(0, 1, lambda _, d: jax.tree.map(jnp.add, d, d), d),
    ):
        assert type(result) is arrays
        assert {key: value.tolist() for key, value in result.items()} == {"w": [0, 2], "b": [2, 2]}
    assert arrays(key=jax.random.key(0))


def test_jit_tells_keys_apart_as_the_dict_does():
    first_key = jax.jit(lambda d: jnp.array(type(next(iter(d))) is bool))
    assert [bool(first_key(Dict[Any, Tensor]({key: jnp.ones(1)}))) for key in (1, True)] == [0, 1]

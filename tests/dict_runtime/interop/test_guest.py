"""A program that imports us, and uses none of our values, behaves as if it had not."""

import functools

import cattrs
import dill
import jax
import pytest
import torch
import yaml
from torch.cuda._utils import _get_device_index

from dict_runtime import (
    Device,
    DeviceMap,
    Dict,
    List,
    Tensor,
    convert,
    load,
    map_location,
    remap,
    save,
)
from ivalue import fingerprint
from tests.support import TARGETS, python

SNAPSHOT = """if True:
    import copyreg, inspect, io, sys, warnings
    import jax, numpy, pydantic, torch, yaml

    def read(file):
        try:
            return repr(torch.load(file))
        except Exception as error:
            return type(error)

    def snapshot():
        modules = [(name, it) for name, it in sys.modules.items() if inspect.ismodule(it)]
        return {
            **{(name, key): id(it) for name, module in modules for key, it in vars(module).items()},
            "restorers": len(torch.serialization._package_registry),
            "warnings": [*warnings.filters],
            "libtorch's file": read(sys.argv[1]),
            "yaml": yaml.dump({"a": [(1, 2)]}),
        }

    snapshot()
    before = snapshot()
    import dict_runtime.ops, dict_runtime.rpc
    after = snapshot()
    print(sorted(str(key) for key in before if before[key] != after[key]))
"""


def test_the_import_changes_nothing_but_the_lists_that_it_registers_in(tmp_path):
    save({"a": [1]}, tmp_path / "v.pt")
    changed = eval(python("-c", SNAPSHOT, tmp_path / "v.pt").stdout)
    ours = ["('torch._weights_only_unpickler', '_marked_safe_globals_set')"]
    assert [name for name in changed if "__main__" not in name] == ours


@pytest.mark.parametrize(
    ("library", "leaves"), [("torch", "utils._pytree.tree_leaves"), ("jax", "tree.leaves")]
)
def test_an_import_while_another_thread_is_importing_a_neighbour(library, leaves):
    code = f"""if True:
        import sys, threading, time
        thread = threading.Thread(target=__import__, args=["{library}"])
        thread.start()
        while "{library}" not in sys.modules:
            time.sleep(0.001)
        from dict_runtime import List
        thread.join()
        import {library}
        print({library}.{leaves}(List[int]([1])))
    """
    done = python("-W", "error", "-c", code)
    assert (done.stdout, done.stderr) == ("[1]\n", "")


def test_a_finder_of_the_old_kind():
    code = """if True:
        import sys, dict_runtime
        sys.meta_path.insert(1, type("Old", (), {"find_module": lambda *_: None})())
        import yaml
        print(yaml.safe_dump(dict_runtime.List[int]([1])))
    """
    assert python("-c", code).stdout == "- 1\n\n"


def test_a_name_that_torch_has_lost_costs_only_its_own_registration():
    code = """if True:
        import io, torch
        del torch.utils._pytree.SequenceKey
        from dict_runtime import Device
        torch.save(Device(0), file := io.BytesIO())
        print(torch.load(io.BytesIO(file.getvalue())), hasattr(Device, "_torchscript_modifier"))
    """
    done = python("-c", code)
    assert done.stdout == "cuda:0 True\n"
    assert "cannot register our containers in this torch" in done.stderr


def test_a_handler_for_device_runs():
    name = functools.singledispatch(lambda value: "other")
    name.register(Device, lambda device: "ours")
    name.register(torch.device, lambda device: "torch's")
    assert [name(Device(0)), name(torch.device("cpu"))] == ["ours", "torch's"]
    (converter := cattrs.Converter()).register_unstructure_hook(Device, str)
    assert converter.unstructure([Device(0)]) == ["cuda:0"]


def test_the_index_is_kept_in_every_mode():
    def index():
        return _get_device_index(Device("cuda:3"), optional=True)

    class Indexed(torch.nn.Module):
        def forward(self, x):
            return x + index()

    assert torch.export.export(Indexed(), (torch.zeros(1),)).module()(torch.zeros(1)) == 3
    with torch._C.DisableTorchFunction():
        assert index() == 3
    seen = []

    def backend(graph, inputs):  # which runs while torch says that it is compiling
        seen.append(index())
        return graph

    torch.compile(lambda x: x + 1, backend=backend)(torch.zeros(1))
    assert seen == [3]


@pytest.mark.parametrize("dump", [yaml.dump, yaml.safe_dump])
def test_yaml_is_plain(dump):
    value = Dict[str, List[DeviceMap]](a=List[DeviceMap]([DeviceMap({0: 0})]))
    assert dump(value) == "a:\n- cuda:0: cuda:0\n"


Counts = Dict[str, int]


OURS = Counts, convert, fingerprint, remap, load, save, DeviceMap  # as a function's globals are


def test_dill_gives_the_same_bytes_in_every_process():
    code = f"""if True:
        import dill, hashlib, runpy
        ours = runpy.run_path({__file__!r}, run_name="__main__")["OURS"]
        print(hashlib.md5(dill.dumps(ours, recurse=True)).hexdigest())
    """
    assert len({python("-c", code, PYTHONHASHSEED=seed).stdout for seed in "01"}) == 1
    assert dill.loads(dill.dumps(Counts)) is Counts


class Scaled(Dict[str, Tensor]):
    pass


def test_jit_sees_a_write_to_an_attribute():
    scale = jax.jit(lambda d: d["x"] * sum(d.factors))
    d = Scaled(x=jax.numpy.ones(()))
    d.factors = [1]
    assert scale(d) == 1
    d.factors.append(2)
    assert scale(d) == 3


class Wrapper(torch.Tensor):
    """Says where it is by itself, as a DTensor does."""

    def __new__(cls, inner):
        made = cls._make_wrapper_subclass(cls, inner.shape, device=inner.device)
        made.inner = inner
        return made

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return Wrapper(function(args[0].inner, *args[1:], **(kwargs or {})))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("make", [map_location, DeviceMap])
def test_a_wrapper_tensor_goes_where_its_data_does(make, target, tmp_path):
    torch.save(Wrapper(torch.ones(1)), tmp_path / "w.pt")
    with torch.serialization.safe_globals([Wrapper]):
        loaded = torch.load(tmp_path / "w.pt", map_location=make({"cpu": target}))
    assert loaded.device == loaded.inner.device == torch.device(target)

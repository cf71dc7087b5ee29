"""The example interpreter."""

import copy

import pytest
import torch

from dict_runtime import Device, to_torch
from docs.examples.interpreter import load, run
from tests.dict_runtime.script.test_programs import PROGRAMS, generated
from tests.support import python
from tests.torchscript import jit, script


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("count", [["a", "b", "a"]]),
        ("nested", [["a", "b", "a"]]),
        ("refine", [{"a": 3}, "a"]),
        ("break_and_continue", [{"a": -1, "b": 3, "c": 1}]),
        ("early_return", [{"a": 1, "b": 3}, 3]),
        ("collatz", [6]),
        ("tuples", [{"a": 3}]),
        ("float_keys", [1.5]),
        ("constant_list", [1]),
    ],
)
def test_it_agrees_with_torch(name, arguments):
    function = getattr(PROGRAMS, name)
    assert repr(to_torch(run(str(function.inlined_graph), *arguments))) == repr(
        function(*arguments)
    )


class Model(dict):
    """A plain dict, but for the two places where TorchScript's differs."""

    def popitem(self):
        first = next(iter(self), None)
        return first, self.pop(first)

    def copy(self):
        return copy.copy(self)


def outcome(function, *arguments):
    try:
        return [list(part) for part in function(*arguments)]
    except KeyError:
        return KeyError


@pytest.mark.parametrize(
    ("key_type", "keys"),
    [
        ("Device", [Device("cpu"), Device("cuda"), Device(0), Device(256)]),
        ("Any", [1, "1", None, Device(1)]),
        ("(int, str)", [(0, ""), (0, "a"), (1, ""), (0, "")]),
    ],
)
def test_key_types_that_torch_cannot_compile_agree_with_plain_python(key_type, keys):
    for seed in range(60):
        source = generated("complex", seed)
        ir = str(script(source).f.graph).replace("complex", key_type)
        namespace = {"Model": Model}
        exec(source.replace("{k3: 0, k2: 1}", "Model({k3: 0, k2: 1})"), namespace)
        assert outcome(run, ir, *keys) == outcome(namespace["f"], *keys)


def test_a_node_that_cannot_run_is_named_before_anything_runs():
    unit = script("def g(n: int):\n    return n\ndef f(n: int):\n    print(n)\n    return g(n)\n")
    with pytest.raises(ValueError, match=r"(?s)cannot run the node '.*CallFunction.*inlined_graph"):
        load(str(unit.f.graph))
    assert load(str(unit.f.inlined_graph))(3) == 3


def test_a_graph_too_deep_for_python_is_refused():
    returns = "".join(f"    if n == {n}:\n        return {n}\n" for n in range(110))
    with pytest.raises(ValueError, match="too many levels"):
        load(str(script(f"def f(n: int):\n{returns}    return n\n").f.graph))


@pytest.mark.filterwarnings("ignore")
def test_a_module_and_what_else_it_lacks_point_to_the_real_one():
    for scripted in (jit.script(torch.nn.ReLU()), PROGRAMS.kinds):
        with pytest.raises(ValueError, match=r"dict_runtime\.script\.load"):
            load(str(scripted.inlined_graph))


def test_no_text_of_a_graph_becomes_code():
    ir = 'graph():\n  %; : str = prim::Constant[value="x\') + print(1"]()\n  return (%;)'
    assert load(ir)() == "x') + print(1"


def test_arguments_are_checked():
    ir = str(PROGRAMS.lookup.graph)
    with pytest.raises(TypeError, match=r'\["a"\]: expected int'):
        run(ir, {"a": "x"}, "a")
    with pytest.raises(TypeError, match="takes 2 arguments, got 1"):
        run(ir, {})


def test_as_a_script():
    assert python("docs/examples/interpreter.py").stdout == (
        "Dict[Device, int]({Device('cuda:1'): 2, Device('cuda:0'): 1, Device('cpu'): 1})\n"
    )

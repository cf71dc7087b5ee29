"""The example interpreter against torch's own."""

import copy
import random
import re
from itertools import product
from pathlib import Path

import pytest
import torch

from dict_runtime import Device, to_torch
from docs.examples.interpreter import run
from tests.support import python
from tests.torchscript import script

SOURCE = (Path(__file__).parent / "programs.txt").read_text(encoding="utf-8")
PROGRAMS = script(SOURCE)
SAMPLES = {
    "int": [0, 3, -7, 2**63 - 1],
    "float": [0.0, -0.0, 1.5, -4.0, 0.1],
    "str": ["a", "b", "z"],
    "Optional[str]": [None, "a", "z"],
    "List[str]": [[], ["a", "bb"], ["a", "", "a", "cc", "a", ""]],
    "Dict[str, Any]": [{"a": 5, "b": "x", "c": [1, 2], "d": 1.5}],
    "Dict[str, int]": [{}, {"a": 3}, {"b": -1, "a": 3, "c": 3, "d": 99}],
}
# torch raises one class for all failures; its message tells them apart.
FAILURES = {
    KeyError: "KeyError|dictionary is empty",
    IndexError: "out of range",
    ZeroDivisionError: "division by 0|negative power",
    ValueError: "ValueError|Expected 2 elements",
    RuntimeError: "AssertionError",
}


def assert_same(function, *arguments, show=repr):
    try:
        ours = run(str(function.graph), *arguments)
    except tuple(FAILURES) as error:
        message = next(text for cls, text in FAILURES.items() if isinstance(error, cls))
        with pytest.raises((RuntimeError, torch.jit.Error), match=message):
            function(*arguments)
    else:
        assert show(to_torch(ours)) == show(function(*arguments)), arguments


@pytest.mark.parametrize("name", re.findall(r"^def (\w+)", SOURCE, re.MULTILINE))
def test_programs(name):
    function = getattr(PROGRAMS, name)
    samples = [SAMPLES[argument.type.annotation_str] for argument in function.schema.arguments]
    for arguments in product(*samples):
        assert_same(function, *arguments)


def test_a_raise_keeps_its_class_and_message():
    with pytest.raises(ValueError, match=r"^no z among 1 keys$"):
        run(str(PROGRAMS.raises.graph), {"a": 1}, "z")


STATEMENTS = [
    *["d[{k}] = {n}"] * 6,
    *["log.append(d.setdefault({k}, {n}))"] * 2,
    "log.append(d.get({k}, -1))",
    "log.append(d.pop({k}, -1))",
    "log.append(int({k} in d))",
    "log.append(len(d))",
    "log.append(d[{k}])",
    "log.append(d.popitem()[1])",
    "del d[{k}]",
    "d = d.copy()",
    "d.update({{{k}: {n}, k0: 0}})",
    "d.clear()",
]
ones = torch.ones(1)
KEYS = {
    "str": ["", "a", "b", "A"],
    "int": [0, 1, -1, 2**63 - 1],
    "bool": [True, False, True, False],
    "float": [0.0, -0.0, 1.5, float("inf")],
    "complex": [0j, 1j, 1 + 0j, 1j],
    "Tensor": [ones, ones.view(1), ones.clone(), ones],
}


def generated(key_type, seed):
    rng = random.Random(seed)
    body = [rng.choice(STATEMENTS).format(k=f"k{rng.randrange(4)}", n=n) for n in range(12)]
    return "\n    ".join(
        [
            f"def f({', '.join(f'k{n}: {key_type}' for n in range(4))}):",
            f"d: Dict[{key_type}, int] = {{k3: 0, k2: 1}}",
            "log: List[int] = []",
            *body,
            "return log, d.keys(), d.values(), d.items()\n",
        ]
    )


def by_identity(result):
    return result[0], [*map(id, result[1])], result[2]


@pytest.mark.parametrize("key_type", KEYS)
def test_generated_programs(key_type):
    for seed in range(60):
        function = script(generated(key_type, seed)).f
        assert_same(function, *KEYS[key_type], show=by_identity if key_type == "Tensor" else repr)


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


def test_an_unknown_node_fails_before_anything_runs():
    graph = script("def f(d: Dict[str, int]):\n    x = d['gone']\n    print(x)\n").f.graph
    with pytest.raises(KeyError, match="there is no operator 'prim::Print'"):
        run(str(graph), {})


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

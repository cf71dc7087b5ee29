"""Under torch.compile, our containers do what they do without it."""

import re

import pytest
import torch

from dict_runtime import Device, DeviceMap, Dict, List, Tensor

pytestmark = pytest.mark.filterwarnings("ignore")  # Dynamo warns where it breaks a graph

X = torch.ones(1)
NAMES = {"X": X, "Tensors": Dict[str, Tensor], "Row": List[Tensor], "torch": torch}
NAMES |= {"Dict": Dict, "Tensor": Tensor, "Device": Device}
MAKE = {
    "d": lambda: Dict[str, Tensor](a=X + 1, b=X + 2),
    "by_int": lambda: Dict[int, Tensor]({1: X + 1}),
    "by_any": lambda: Dict[object, Tensor]({1.0: X + 1}),
    "counts": lambda: Dict[str, int](a=1),
    "xs": lambda: List[Tensor]([X + 1, X + 2]),
    "device": lambda: Device("cpu"),
    "devices": lambda: [Device("meta"), Device("cpu")],
    "m": lambda: DeviceMap({"cpu": "cpu"}),
}
WHOLE = [
    "r = d['a'] + by_int[1] + d.get('c', X) + len(d) + ('a' in d)",
    "r = [d[k] + v for k, v in d.items()], [*d.values()], {**d}",
    "try: r = d['gone']\n except KeyError: r = X",
    "d['c'] = X + 3; counts['a'] += 1; r = d['c'] + counts['a']",
    "d.update(c=X + 3); r = d.pop('a')",
    "r = Tensors(c=X + 3), Tensors({'c': X + 4}), d.copy()",
    "r = xs[0] + xs[-1], [x + 1 for x in xs], len(xs)",
    "xs.append(X + 3); xs[0] = X + 4; xs.insert(0, X + 5); xs.extend([X]); r = xs.pop()",
    "r = Row([X + 3])",
    "r = X.to(device) + torch.ones(1, device=device), device.type",
    "r = X + (X.device in devices) + 2 * (X.device == device)",
]
IN_PIECES = [
    "r = X + isinstance(device, torch.device) + 2 * isinstance(device, Device)",
    "r = Dict[str, Tensor](c=X + 3), by_any[1.0] + 1, X.to(m[X.device]) + 1",
    "r = d.setdefault('c', X + 3), d.popitem(), d.popitem(last=False)",
    "del d['a']; d |= {'c': X + 3}; r = d | {'e': X}, {'e': X} | d",
    "d.clear(); r = d.fromkeys('ab', X + 1)",
    "r = xs[1:], xs + [X], xs * 2, xs.copy(), torch.stack(xs)",
    "xs += [X + 3]; xs *= 2; xs[:1] = []; del xs[0]; xs.reverse(); r = xs[0] + 1",
    "xs.sort(key=lambda x: -x.item()); r = xs[0] + 1",
    "xs.clear(); m[0] = 1; by_any[1] = X + 1; r = X + 1",
]


def outcome(statements, prepare):
    used = [name for name in MAKE if re.search(rf"\b{name}\b", statements)]
    namespace, arguments = NAMES.copy(), [MAKE[name]() for name in used]
    exec(f"def f({', '.join(used)}):\n {statements}\n return r", namespace)
    torch.compiler.reset()
    return repr((prepare(namespace["f"])(*arguments), arguments))


@pytest.mark.parametrize("statements", WHOLE + IN_PIECES)
def test_the_result_and_the_writes_are_the_same(statements):
    def compiled(function):
        return torch.compile(function, backend="eager", fullgraph=statements in WHOLE)

    assert outcome(statements, compiled) == outcome(statements, lambda function: function)


@pytest.mark.parametrize(
    "write", ["d['c'] = 1", "d[1] = X", "counts['a'] = 2**63", "xs.append(1)", "xs[0] = 'x'"]
)
def test_a_wrong_write_is_still_refused(write):
    with pytest.raises((TypeError, ValueError), match="expected|64 bits"):
        outcome(f"r = X + 1; {write}", lambda function: torch.compile(function, backend="eager"))


class Mover(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.device, self.biases = Device("cpu"), MAKE["d"]()

    def forward(self, x):
        x = x.to(self.device) + self.biases["a"] + (self.device.type == "cpu")
        return x + 1 if isinstance(self.device, torch.device) else x - 1


def test_a_device_is_compiled_once_and_again_only_if_it_changes():
    torch.compiler.reset()
    graphs, module = [], Mover()
    compiled = torch.compile(module, backend=lambda graph, inputs: graphs.append(graph) or graph)
    assert compiled(X) == module(X)
    first = len(graphs)
    assert (compiled(X), len(graphs)) == (module(X), first)
    move = torch.compile(lambda x, device: x.to(device), backend="eager", fullgraph=True)
    names = ["cpu", "meta"] * 10  # more calls than torch would compile for
    assert [move(X, Device(name)).device.type for name in names] == names


def test_an_export_takes_the_branch_that_python_does():
    assert torch.export.export(Mover(), (X,)).module()(X) == Mover()(X)

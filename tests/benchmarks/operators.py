"""Boxed and unboxed operators."""

import torch

from dict_runtime import Dict, IValue
from dict_runtime.ops import standard_operators, torch_operators
from docs.examples.interpreter import load
from ivalue import as_type
from tests.benchmarks.containers import rng, word
from tests.benchmarks.copies import call
from tests.benchmarks.harness import SIZES, Case
from tests.torchscript import script

TABLE = standard_operators()
PROGRAMS = script("""
def count(words: List[str]):
    counts: Dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts

def read(d: Dict[str, int], words: List[str]):
    total = 0
    for word in words:
        total += d[word]
    return total

def encode(d: Dict[str, int], words: List[str]):
    return [d.get(word, -1) for word in words]

def invert(d: Dict[str, int]):
    return {d[key]: key for key in d.keys()}

def group(words: List[str]):
    groups: Dict[str, List[int]] = {}
    for position, word in enumerate(words):
        if word not in groups:
            empty: List[int] = []
            groups[word] = empty
        groups[word].append(position)
    return groups

def pairs(words: List[str]):
    after: Dict[str, Dict[str, float]] = {}
    for n in range(1, len(words)):
        if words[n - 1] not in after:
            after[words[n - 1]] = {words[n]: 0.0}
        row = after[words[n - 1]]
        row[words[n]] = row.get(words[n], 0.0) + 0.5
    return after

def recur(n: int):
    memo = {0: 1, 1: 1}
    for i in range(2, n):
        memo[i] = (memo[i - 1] * 3 + memo[i // 2]) % 1000003
    return memo[n - 1]

def delete(d: Dict[str, int]):
    for key in d.keys():
        if d[key] % 2 == 0:
            del d[key]
    return d

def drain(d: Dict[str, int]):
    total = 0
    while len(d) > 0:
        total += d.popitem()[1]
    return total
""")


def boxed():
    for size in SIZES:
        source = {word(n): n for n in range(size)}
        key, ours, theirs = (
            rng.choice([*source]),
            Dict[str, int](source),
            torch._C.ScriptDict(source),
        )
        for name, arguments, target in [
            ("len.Dict_str", [], 3),
            ("__getitem__.Dict_str", [key], 3),
            ("__contains__.str", [key], 3),
            ("get.default_str", [key, 0], None),
            ("_set_item.str", [key, 7], None),
            ("setdefault.str", [key, 7], None),
            ("keys.str", [], None),
            ("items.str", [], None),
            ("copy.Dict_str", [], None),
        ]:
            packet, overload = name.split(".")
            space = {"op": TABLE[f"aten::{name}"], "stack": [*map(IValue, [ours, *arguments])]}
            peer = {
                "op": getattr(getattr(torch.ops.aten, packet), overload),
                "a": [theirs, *arguments],
            }
            contenders = {"ours": ("op(stack.copy())", space)}
            if len(arguments) < 2:  # torch.ops cannot pass an argument of type `t`
                contenders["torch.ops"] = ("op(*a)", peer)
            yield Case(f"`aten::{packet}`", size, contenders, target=target)
    space = {
        "op": TABLE["aten::__getitem__.Dict_generic"],
        "table": TABLE,
        "new": standard_operators,
    }
    space["stack"] = [IValue(Dict[tuple[int, int], int]({(1, 2): 3})), IValue((1, 2))]
    space["types"] = [as_type(Dict[str, int]), as_type(str)]
    yield Case("`aten::__getitem__`, tuple key", SIZES[0], {"ours": ("op(stack.copy())", space)})
    yield Case(
        "`resolve`, first time", SIZES[0], {"ours": ("new().resolve('aten::get', types)", space)}
    )
    tensor = torch.ones(2)
    relu = {"op": torch_operators()["aten::relu"], "stack": [IValue(tensor)]}
    contenders = {
        "ours": ("op(stack.copy())", relu),
        "torch.ops": call(torch.ops.aten.relu.default, tensor),
    }
    yield Case("`aten::relu`, which runs torch.ops", SIZES[0], contenders)
    yield Case("`resolve`, again", SIZES[0], {"ours": ("table.resolve('aten::get', types)", space)})


def programs():
    """Both take plain Python arguments. A size here is a number of steps, and stops at 100,000."""
    for size in SIZES[1:]:
        steps = min(size, 100_000)
        source = {word(n): n for n in range(steps)}
        given = {"d": source, "words": rng.choices([*source][: steps // 4], k=steps), "n": steps}
        for name in "count read encode invert group pairs recur delete drain".split():  # noqa: SIM905
            theirs = getattr(PROGRAMS, name)
            arguments = [given[argument.name] for argument in theirs.schema.arguments]
            ours = load(str(theirs.inlined_graph))
            contenders = {"ours": call(ours, *arguments), "TorchScript": call(theirs, *arguments)}
            yield Case(f"`{name}`", size, contenders, target=1)

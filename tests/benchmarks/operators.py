"""Boxed and unboxed operators."""

import torch

from dict_runtime import Dict, IValue, List
from dict_runtime.ops import standard_operators
from docs.examples.interpreter import run
from ivalue import as_type
from tests.benchmarks.containers import rng, word
from tests.benchmarks.harness import SIZES, Case
from tests.torchscript import script

TABLE = standard_operators()
LOOPS = script("""
def count(words: List[str]):
    counts: Dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return len(counts)

def read(d: Dict[str, int], words: List[str]):
    total = 0
    for word in words:
        total += d[word]
    return total

def drain(d: Dict[str, int]):
    d = d.copy()
    while len(d) > 0:
        d.popitem()
""")


def count(words):
    get, store = TABLE["aten::get.default_str"].kernel, TABLE["aten::_set_item.str"].kernel
    counts = Dict[str, int]()
    for key in words:
        store(counts, key, get(counts, key, 0) + 1)
    return len(counts)


def read(d, words):
    getitem, total = TABLE["aten::__getitem__.Dict_str"].kernel, 0
    for key in words:
        total += getitem(d, key)
    return total


def drain(d):
    popitem, d = TABLE["aten::popitem.str"].kernel, d.copy()
    while d:
        popitem(d)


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
    yield Case("`resolve`, again", SIZES[0], {"ours": ("table.resolve('aten::get', types)", space)})


def loops():
    """torch gets its own containers, made beforehand, so that it pays for no conversion."""
    for size in SIZES:
        source = {word(n): n for n in range(size)}
        words = rng.choices([*source], k=size)
        ours = {
            "count": count,
            "read": read,
            "d": Dict[str, int](source),
            "words": List[str](words),
        }
        theirs = {"count": LOOPS.count, "read": LOOPS.read, "d": torch._C.ScriptDict(source)}
        theirs["words"] = torch._C.ScriptList(words)
        for row, statement in [
            ("counting loop", "count(words)"),
            ("reading loop", "read(d, words)"),
        ]:
            yield Case(row, size, {"ours": (statement, ours), "TorchScript": (statement, theirs)})
        if size <= 1000:
            example = ("run(ir, words)", {"run": run, "ir": str(LOOPS.count.graph), "words": words})
            contenders = {"ours": example, "TorchScript": ("count(words)", theirs)}
            yield Case("counting loop, in the example interpreter", size, contenders)
    for size, column in [(10_000, SIZES[1]), (100_000, SIZES[2])]:
        source = {word(n): n for n in range(size)}
        ours = ("drain(d)", {"drain": drain, "d": Dict[str, int](source)})
        theirs = ("drain(d)", {"drain": LOOPS.drain, "d": torch._C.ScriptDict(source)})
        yield Case(
            "copy and drain 10,000, and 100,000", column, {"ours": ours, "TorchScript": theirs}
        )

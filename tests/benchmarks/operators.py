"""Boxed and unboxed operators."""

import torch

from dict_runtime import Dict, IValue
from dict_runtime.ops import standard_operators, torch_operators
from ivalue import as_type
from tests.benchmarks.containers import rng, word
from tests.benchmarks.copies import call
from tests.benchmarks.harness import SIZES, Case

TABLE = standard_operators()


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

"""Deep copies. A size here is a number of records, and stops at 100,000."""

import logging
import tempfile
from collections import OrderedDict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cattrs
import torch
import tvm_ffi
from accelerate.utils import send_to_device
from pydantic import TypeAdapter
from torch.utils._pytree import tree_map, tree_map_only

from dict_runtime import (
    Dict,
    List,
    convert,
    devices_of,
    from_data,
    from_torch,
    load,
    remap,
    save,
    to_data,
    to_torch,
)
from tests.benchmarks.containers import Row, rng, validators, word
from tests.benchmarks.harness import SIZES, Case

# name: (the type of a record, from a dict class and a list class; the nth record)
SHAPES = {
    "rows": (lambda d, li: li[int], lambda n: [n, 1, 2]),
    "flat records": (
        lambda d, li: d[str, int | None],
        lambda n: {"id": n, "rank": 2, "peer": n if n % 2 else None},
    ),
    "nested records": (
        lambda d, li: d[str, d[str, li[float]]],
        lambda n: {a: {b: [rng.random() for _ in range(5)] for b in "xyz"} for a in "abc"},
    ),
    "tuples": (lambda d, li: tuple[int, str, li[float]], lambda n: (n, word(n), [1.5, 2.5])),
    "TypedDicts": (lambda d, li: Row, lambda n: {"id": n, "name": word(n)}),
}


def samples():
    """For each shape and size: the plain value, our type for it, and the peers' type."""
    for name, (record_type, record) in SHAPES.items():
        for size in SIZES:
            source = {word(n): record(n) for n in range(min(size, 100_000))}
            ours, theirs = Dict[str, record_type(Dict, List)], dict[str, record_type(dict, list)]
            yield name, size, source, ours, theirs


def call(function, *arguments):
    return "f()", {"f": partial(function, *arguments)}


def deep_copies():
    for name, size, source, ours, theirs in samples():
        peers = {peer: ("build(source)", s) for peer, s in validators(theirs, source).items()}
        peers["tvm-ffi"] = call(tvm_ffi.convert, source)
        contenders = {"ours": call(convert, source, ours)} | peers
        yield Case(f"{name}: `convert`", size, contenders)
        yield Case(
            f"{name}: `convert`, inferring", size, contenders | {"ours": call(convert, source)}
        )
        if name == "rows":
            script = torch._C.ScriptDict(source)
            back = {"ScriptDict": ("dict(script.items())", {"script": script})}
            yield Case("rows: `to_torch`", size, {"ours": call(to_torch, convert(source))} | back)
            yield Case("rows: `from_torch`", size, {"ours": call(from_torch, script)} | back)


def with_torch():
    """`tree_map` stands beside itself on a plain dict. The tensors go to the meta device."""
    target = torch.device("meta")

    def movers(value, where=target):
        return {
            "ours": call(remap, value, where),
            "tree_map_only": call(tree_map_only, torch.Tensor, lambda it: it.to(target), value),
            "send_to_device": call(send_to_device, value, target),
        }

    three = {name: torch.ones(2) for name in ("input_ids", "attention_mask", "labels")}
    yield Case("`remap` of three tensors", SIZES[0], movers(three), target=1)
    yield Case(
        "`remap` of three tensors, by a map", SIZES[0], movers(three, {"cpu": "meta"}), target=1
    )
    vocabulary = {word(n): n for n in range(50_000)}
    tokenizer = SimpleNamespace(vocabulary=vocabulary, words=dict(enumerate(vocabulary)))
    beside = three | {"log": logging.getLogger(), "tokenizer": tokenizer}
    yield Case("`remap` of them beside a tokenizer and a logger", SIZES[0], movers(beside))
    for size in SIZES[:2]:
        plain = {word(n): torch.ones(2) for n in range(size)}
        batch = {key: {"x": [tensor], "id": 1} for key, tensor in plain.items()}
        pairs = [(tensor, (key, 1)) for key, tensor in plain.items()]
        contenders = {
            "ours": call(tree_map, identity, convert(plain)),
            "dict": call(tree_map, identity, plain),
        }
        yield Case("`tree_map` over a Dict", size, contenders, target=1 / 1.5)
        yield Case("`remap` of a state dict", size, movers(OrderedDict(plain)), target=1)
        yield Case("`remap` of a nested batch", size, movers(batch), target=2)
        yield Case("`remap` of a list of tuples", size, movers(pairs))
        yield Case("`devices_of` a nested batch", size, {"ours": call(devices_of, batch)})


def identity(value):
    return value


def plain_data():
    for name, size, source, ours, theirs in samples():
        value = convert(source, ours)
        data, converter, adapter = to_data(value), cattrs.Converter(), TypeAdapter(theirs)
        readers = {peer: ("build(source)", s) for peer, s in validators(theirs, data).items()}
        yield Case(f"{name}: `from_data`", size, {"ours": call(from_data, data, ours)} | readers)
        writers = {
            "cattrs": call(converter.get_unstructure_hook(theirs), source),
            "pydantic": call(partial(adapter.dump_python, mode="json"), source),
        }
        yield Case(f"{name}: `to_data`", size, {"ours": call(to_data, value)} | writers)


def files():
    """A size here is a number of tensors. The files are real, and in the system's cache."""
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.pt"), Path(folder, "theirs.pt")
        for name, elements in [("64 bytes", 16), ("256 kB", 65_536)]:
            for size in SIZES[:2]:
                state = OrderedDict((word(n), torch.rand(elements)) for n in range(size))
                savers = {
                    "ours": call(anew, save, state, ours),
                    "torch": call(anew, torch.save, state, theirs),
                }
                yield Case(f"`save`, tensors of {name}", size, savers, target=1 / 1.5)
                loaders = {"ours": call(load, ours), "torch": call(torch.load, theirs)}
                yield Case(f"`load`, tensors of {name}", size, loaders, target=0.8)


def anew(save, value, path):
    path.unlink(missing_ok=True)
    save(value, path)

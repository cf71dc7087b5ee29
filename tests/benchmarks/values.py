"""Device, types, IValue and fingerprints."""

import hashlib
import random
from dataclasses import dataclass

import joblib
import numpy as np
import torch
import tvm_ffi
from dask.base import tokenize

import ivalue
from dict_runtime import Dict, List
from tests.benchmarks.containers import word
from tests.benchmarks.harness import SIZES, Case

SPACE = vars(ivalue) | {"Dict": Dict, "List": List, "torch": torch, "tvm_ffi": tvm_ffi}
rng = random.Random(6)


@dataclass
class Item:
    id: int
    name: str


def single_values():
    space = SPACE | {"d": ivalue.Device(0), "t": torch.device("cuda:0"), "v": ivalue.IValue(7)}
    space |= {"x": torch.ones(1), "one": ivalue.as_type(int), "other": ivalue.as_type(int | None)}
    space |= {"torch_one": torch._C.IntType.get(), "torch_other": torch._C.OptionalType.ofTensor()}
    space |= {"cpu": ivalue.Device("cpu"), "torch_cpu": torch.device("cpu")}
    for row, ours, theirs, target in [
        ('`Device("cuda:0")`', "Device('cuda:0')", "torch.device('cuda:0')", 1.6),
        ('`Device("cuda", 0)`', "Device('cuda', 0)", "torch.device('cuda', 0)", None),
        ("`Device.parse`", "Device.parse('cuda:0')", "torch.device('cuda:0')", None),
        ("`str` of a Device", "str(d)", "str(t)", None),
        ("`==` of Devices", "d == d", "t == t", None),
        ("`x.to(device)`", "x.to(cpu)", "x.to(torch_cpu)", None),
        ("`is_subtype_of`", "one.is_subtype_of(other)", "torch_one.isSubtypeOf(torch_other)", None),
        ("`parse_type`, seen before", "parse_type('Dict(str, int[])')", None, None),
        ("`Dict[str, int]`", "Dict[str, int]", None, None),
        ("box an int", "IValue(7)", None, None),
        ("box a tensor", "IValue(x)", None, None),
        ("`to_int`", "v.to_int()", None, None),
        ("`to(int)`", "v.to(int)", None, None),
        ("`hash` of an IValue", "hash(v)", None, None),
    ]:
        peers = {"torch": (theirs, space)} if theirs else {}
        yield Case(row, SIZES[0], {"ours": (ours, space)} | peers, target=target)
    for size in SIZES:
        plain = {word(n): n for n in range(size)}
        space = SPACE | {"plain": plain, "twin": plain.copy(), "typed": Dict[str, int](plain)}
        yield Case("box a Dict", size, {"ours": ("IValue(typed)", space)})
        yield Case("`type` of a plain dict", size, {"ours": ("IValue(plain).type", space)})
        equal = {"ours": ("IValue(plain) == IValue(twin)", space), "dict": ("plain == twin", space)}
        yield Case("`==` of boxed dicts", size, equal)


def fingerprints():
    def case(row, size, value, target=None):
        functions = {"ours": ivalue.fingerprint, "joblib": joblib.hash, "dask": tokenize}
        contenders = {name: ("f(value)", {"f": f, "value": value}) for name, f in functions.items()}
        return Case(row, size, contenders, target=target)

    yield case("an int", SIZES[0], 123456, 2)
    yield case("80 characters", SIZES[0], "".join(rng.choices("abcdef ", k=80)), 2)
    for size in SIZES:
        yield case(
            "list of ints",
            size,
            [rng.randrange(10**9) for _ in range(size)],
            2 if size == 1000 else None,
        )
        yield case(
            "list of Optional floats", size, [rng.choice([None, n / 7]) for n in range(size)]
        )
        yield case("list of tuples", size, [(n, word(n)) for n in range(size)])
        if size <= 1000:
            ragged = [[*range(rng.randrange(30))] for _ in range(size)]
            yield case("list of lists of 0 to 29 ints", size, ragged)
            yield case("list of dicts", size, [{"id": n, "name": word(n)} for n in range(size)])
            yield case("list of dataclasses", size, [Item(n, word(n)) for n in range(size)])
            yield case("set of strings", size, {word(n) for n in range(size)})
            yield case("list of nested tuples", size, [(n, (n, word(n))) for n in range(size)])
        yield case("dict of str to int", size, {word(n): n for n in range(size)}, 2)
    yield case("dict of 100,000", SIZES[2], {word(n): n for n in range(100_000)}, 2)
    array = np.random.default_rng(0).random((2000, 1000))
    yield case("16 MB array, transposed", SIZES[2], array.T)
    space = {"f": ivalue.fingerprint, "sha256": hashlib.sha256, "array": array}
    alone = {"ours": ("f(array)", space), "SHA-256 alone": ("sha256(array).digest()", space)}
    yield Case("16 MB array", SIZES[2], alone, target=0.87)

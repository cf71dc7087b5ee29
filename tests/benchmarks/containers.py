"""Dict, GenericDict, List and DeviceMap."""

import copy
import pickle
import random
from datetime import date
from typing import Any, Literal, TypedDict

import cattrs
import msgspec
import numba.typed
import torch
import tvm_ffi
from bidict import bidict
from pydantic import TypeAdapter
from torch.distributed.rpc.options import _to_device_map

from dict_runtime import Device, DeviceMap, Dict, IValue, List, Tensor, to_torch
from tests.benchmarks.harness import SIZES, Case, alike
from tests.support import Slot

ScriptDict, ScriptList = torch._C.ScriptDict, torch._C.ScriptList
DEVICE_TYPES = "cuda xpu hip xla mps meta hpu ve lazy ipu mtia fpga maia vulkan opencl opengl"
rng = random.Random(2027)


def device(n, size):
    per_type = 128 if size <= 1000 else 65_000
    return Device(DEVICE_TYPES.split()[n // per_type], n % per_type)


def word(n):
    return f"{rng.choice(['layer', 'encoder.block', 'w'])}.{n}.{rng.choice(['weight', 'bias'])}"


# name: (key type, the nth of `size` keys, the peers that have such keys)
KEYS = {
    "str": (str, lambda n, size: word(n), "ScriptDict tvm-ffi numba"),
    "int": (int, lambda n, size: rng.randrange(1000) + 1000 * n, "ScriptDict tvm-ffi numba"),
    "Device": (Device, device, "ScriptDict tvm-ffi"),
    "float": (float, lambda n, size: n + rng.random(), "ScriptDict tvm-ffi numba"),
    "complex": (complex, lambda n, size: complex(n, rng.random()), "ScriptDict numba"),
    "bool": (bool, lambda n, size: bool(n % 2), "ScriptDict tvm-ffi numba"),
    "Tensor": (Tensor, lambda n, size: torch.empty(1), "ScriptDict"),
    "tuple": (tuple[int, str], lambda n, size: (n, word(n)), "numba"),
    "Any": (Any, lambda n, size: (n, word(n), n + 0.5)[n % 3], "tvm-ffi"),
    "bytes": (bytes, lambda n, size: word(n).encode(), "tvm-ffi"),
    "int or str": (int | str, lambda n, size: (n, word(n))[n % 2], "tvm-ffi"),
    "date, under Any,": (Any, lambda n, size: date.fromordinal(n + 1), ""),
    "dataclass, under Any,": (Any, lambda n, size: Slot(n), ""),
    "IValue": (IValue, lambda n, size: IValue(n), ""),
}
TARGETS = {
    "read": {"str": 5, "int": 5, "Device": 3},
    "`in`": {"str": 5, "int": 5, "Device": 3},
    "write": {"str": 1.7, "int": 1.2, "Device": 1},
}


def numba_dict(source):
    made = numba.typed.Dict()
    for key, value in source.items():
        made[key] = value
    return made


BUILDERS = {"ScriptDict": ScriptDict, "tvm-ffi": tvm_ffi.Dict, "numba": numba_dict, "dict": dict}


def validators(annotation, source):
    """The libraries that build a checked, plain copy of `source`."""
    hook, adapter = cattrs.Converter().get_structure_hook(annotation), TypeAdapter(annotation)
    builders = {
        "cattrs": lambda value: hook(value, annotation),
        "pydantic": adapter.validate_python,
        "msgspec": lambda value: msgspec.convert(value, annotation),
    }
    return {name: {"build": build, "source": source} for name, build in builders.items()}


def namespaces(cls, keys, values, peers):
    """For each contender: how it builds, its source, its dict, and up to 1,000 random entries."""
    picks = [rng.randrange(len(keys)) for _ in range(1000)]
    spaces = {}
    for name in ("ours", *peers.split(), "dict"):
        own = keys
        if isinstance(keys[0], Device) and name == "tvm-ffi":
            own = [tvm_ffi.device("cuda", n) for n in range(len(keys))]
        elif isinstance(keys[0], Device) and name == "ScriptDict":
            if len(keys) > 1000:  # torch has too few devices
                continue
            own = to_torch(keys)
        build, source = BUILDERS.get(name, cls), dict(zip(own, values))
        entries = [(own[pick], values[pick]) for pick in picks]
        spaces[name] = {"build": build, "source": source, "d": build(source), "entries": entries}
        spaces[name] |= {"keys": [key for key, _ in entries], "pickle": pickle, "copy": copy}
    return spaces


def by_key_type():
    for name, (key_type, make, peers) in KEYS.items():
        for size in SIZES[:1] if key_type is bool else SIZES:
            keys = [make(n, size) for n in range(size)]
            spaces = namespaces(Dict[key_type, int], keys, [*range(500, 500 + size)], peers)
            for operation, statement, per in [
                ("read", "for k in keys: d[k]", 1000),
                ("`in`", "for k in keys: k in d", 1000),
                ("write", "for k, v in entries: d[k] = v", 1000),
                ("iterate", "for k in d: pass", 1),
                ("build", "build(source)", 1),
            ]:
                target = TARGETS.get(operation, {}).get(name)
                if operation == "build" and name in ("str", "int") and size == 1000:
                    target = 3
                if size > 1000:  # there every contender mostly waits for memory
                    target = None
                able = spaces
                if operation == "build" and key_type in (str, int, float, bool):
                    able = spaces | validators(dict[key_type, int], spaces["dict"]["source"])
                yield alike(
                    f"{name} keys: {operation}", size, statement, able, per=per, target=target
                )


class Row(TypedDict):
    id: int
    name: str


def by_value_type():
    for name, value_type, make, peers in [
        ("Optional[int]", int | None, lambda n: n if n % 3 else None, "tvm-ffi"),
        ("str", str, lambda n: "ab"[n % 2], "tvm-ffi"),
        ("Literal", Literal["a", "b"], lambda n: "ab"[n % 2], "tvm-ffi"),
        ("TypedDict", Row, lambda n: {"id": n, "name": "a"}, "tvm-ffi"),
        ("Tensor", Tensor, lambda n, shared=torch.empty(1): shared, "ScriptDict"),  # noqa: B008
        ("List[int]", List[int], lambda n: List[int]([n, 1, 2]), "ScriptDict tvm-ffi"),
        ("list[int]", list[int], lambda n: [n, 1, 2], "ScriptDict tvm-ffi"),
        ("Tuple[int, float]", tuple[int, float], lambda n: (n, 0.5), "ScriptDict tvm-ffi numba"),
    ]:
        for size in SIZES:
            keys, values = [*map(word, range(size))], [*map(make, range(size))]
            spaces = namespaces(Dict[str, value_type], keys, values, peers)
            yield alike(
                f"{name} values: write", size, "for k, v in entries: d[k] = v", spaces, per=1000
            )
            yield alike(f"{name} values: build", size, "build(source)", spaces)


def other_methods():
    for size in SIZES:
        spaces = namespaces(
            Dict[str, int], [*map(word, range(size))], [*range(size)], KEYS["str"][2]
        )
        for row, statement, per, lacking in [
            ("`get`", "for k in keys: d.get(k)", 1000, "ScriptDict"),
            ("read that raises", "try: d['absent']\nexcept KeyError: pass", 1, ""),
            ("`setdefault`", "for k, v in entries: d.setdefault(k, v)", 1000, "ScriptDict"),
            ("`del`, then write", "for k, v in entries: del d[k]; d[k] = v", 1000, ""),
            ("`pop`, then write", "for k in keys: d[k] = d.pop(k)", 1000, "ScriptDict"),
            ("iterate `items`", "for k, v in d.items(): pass", 1, ""),
            ("`update`", "d.update(source)", 1, "ScriptDict"),
            ("`copy`", "d.copy()", 1, "ScriptDict tvm-ffi"),
            ("`\\|`", "d | source", 1, "ScriptDict tvm-ffi numba"),
            ("`==`", "d == source", 1, "ScriptDict tvm-ffi"),
            ("`fromkeys`", "build.fromkeys(source, 0)", 1, "ScriptDict tvm-ffi numba"),
            ("pickle and load", "pickle.loads(pickle.dumps(d))", 1, "ScriptDict numba"),
            ("`deepcopy`", "copy.deepcopy(d)", 1, "ScriptDict numba"),
        ]:
            able = {name: space for name, space in spaces.items() if name not in lacking.split()}
            yield alike(row, size, statement, able, per=per)
        ours = spaces["ours"]
        boxes = [(IValue(key), IValue(value)) for key, value in ours["entries"]]
        spaces["ours"] = {"d": ours["d"].boxed(), "entries": boxes, "keys": [k for k, _ in boxes]}
        yield alike("GenericDict: read", size, "for k in keys: d[k]", spaces, per=1000)
        yield alike("GenericDict: write", size, "for k, v in entries: d[k] = v", spaces, per=1000)
        yield alike("GenericDict: iterate `items`", size, "for k, v in d.items(): pass", spaces)


def lists():
    builders = {"ours": List[int], "ScriptList": ScriptList, "tvm-ffi": tvm_ffi.List, "list": list}
    for size in SIZES:
        source = [rng.randrange(10**6) for _ in range(size)]
        shared = {
            "source": source,
            "at": [rng.randrange(size) for _ in range(1000)],
            "pickle": pickle,
        }
        spaces = {
            name: shared | {"build": build, "x": build(source)} for name, build in builders.items()
        }
        yield alike("read", size, "for i in at: x[i]", spaces, per=1000)
        yield alike("write", size, "for i in at: x[i] = i", spaces, per=1000)
        yield alike(
            "`append`, then `pop`", size, "for i in at: x.append(i); x.pop()", spaces, per=1000
        )
        yield alike("iterate", size, "for v in x: pass", spaces)
        yield alike("build", size, "build(source)", spaces | validators(list[int], source))
        yield alike("slice", size, "x[1:]", spaces)
        unsorted = {name: spaces[name] for name in ("ours", "list")}
        yield alike("copy, then `sort`", size, "x.copy().sort()", unsorted)
        boxed = spaces | {"ours": shared | {"x": spaces["ours"]["x"].boxed()}}
        yield alike("GenericList: read", size, "for i in at: x[i]", boxed, per=1000)
        del spaces["ScriptList"]
        yield alike("pickle and load", size, "pickle.loads(pickle.dumps(x))", spaces)


def device_maps():
    for size in SIZES[:2]:
        names = [str(device(n, size)) for n in range(size)]
        source = dict(zip(names, rng.sample(names, size)))
        m = DeviceMap(source)
        space = globals() | {"source": source, "m": m, "convert_map": _to_device_map}
        space |= {"plain": dict(m), "names": names, "entries": [*m.items()]}
        build = {"ours": ("DeviceMap(source)", space), "torch": ("convert_map(source)", space)}
        space |= {"peer": bidict(m), "by_text": bidict(source), "bidict": bidict}
        build["bidict"] = ("bidict(source)", space)
        yield Case("build from strings", size, build, target=1.3)
        for row, statement, per in [
            ("read by Device", "for s, t in entries: {}[s]", size),
            ("write", "for s, t in entries: {}[s] = t", size),
            ("`del`, then write", "for s, t in entries: del {0}[s]; {0}[s] = t", size),
            ("iterate `items`", "for s, t in {}.items(): pass", 1),
            ("`copy`", "{}.copy()", 1),
        ]:
            contenders = {"ours": "m", "bidict": "peer", "dict": "plain"}
            yield Case(
                row, size, {k: (statement.format(v), space) for k, v in contenders.items()}, per
            )
        for row, ours, theirs, per in [
            ("read by string", "for s in names: m[s]", "for s in names: by_text[s]", size),
            ("`inverse`, a copy", "m.inverse()", "peer.inverse.copy()", 1),
            ("`then`", "m.then(m)", "bidict({s: peer[t] for s, t in peer.items()})", 1),
            ("`merge`", "m.merge(m)", "peer | peer", 1),
        ]:
            yield Case(row, size, {"ours": (ours, space), "bidict": (theirs, space)}, per)
        contenders = {"ours": ("m.to_torch()", space), "torch": build["torch"]}
        yield Case("`to_torch`", size, contenders)

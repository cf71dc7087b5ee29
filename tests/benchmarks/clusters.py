"""Cluster, the command line, and the cost of importing. A size here is a number of links."""

import compileall
import json
import pickle
import random
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import torch
from torch.distributed.rpc.backend_registry import _validate_device_maps

import dict_runtime
import ivalue
from dict_runtime import Cluster, Dict
from tests.benchmarks.harness import SIZES, Case, figure

WORKERS = dict(zip(SIZES, (3, 32, 1024)))
GPUS = [torch.device("cuda", index) for index in range(8)]
rng = random.Random(3)


def with_workers(names):
    cluster = Cluster()
    for name in names:
        cluster.add_worker(name, gpus=8)
    return cluster


def all_to_all(names):
    cluster = with_workers(names)
    cluster.all_to_all(names)
    cluster.check()
    return cluster


def validation(names, maps):
    space = {"validate": _validate_device_maps, "names": names, "maps": maps}
    space |= {"counts": dict.fromkeys(names, 8), "devices": {name: [] for name in names}}
    return "validate(names, counts, maps, devices)", space


def clusters():
    for size, count in WORKERS.items():
        names, same = [f"w{n}" for n in range(count)], dict(zip(GPUS, GPUS))
        maps = {name: {peer: same for peer in names if peer != name} for name in names}
        space = {"build": all_to_all, "names": names, "c": all_to_all(names), "pickle": pickle}
        space |= {"data": space["c"].to_dict(), "Cluster": Cluster}
        contenders = {"ours": ("build(names)", space), "torch": validation(names, maps)}
        yield Case(
            "all-to-all: build and check", size, contenders, target=20 if count > 1000 else None
        )
        for row, statement in [
            ("`device_maps`", "c.device_maps('w0')"),
            ("`reverse_device_maps`", "c.reverse_device_maps('w0')"),
            ("`route`", "c.route('w0', 'w1', 3)"),
            ("`rpc_options`, again", "c.rpc_options('w0')"),
            ("`to_dict`", "c.to_dict()"),
            ("`from_dict`", "Cluster.from_dict(data)"),
            ("pickle and load", "pickle.loads(pickle.dumps(c))"),
        ]:
            yield Case(row, size, {"ours": (statement, space)})
        mixed = with_workers(names)
        for name, row in maps.items():
            for peer in row:
                order = rng.sample(range(8), 8)
                row[peer] = {source: GPUS[target] for source, target in zip(GPUS, order)}
                mixed.connect(name, peer, dict(enumerate(order)))
        # Any call that may change the plan makes it forget its last check.
        contenders = {
            "ours": ("c.ring([]); c.check()", {"c": mixed}),
            "torch": validation(names, maps),
        }
        yield Case(
            "a random map on each link: `check`", size, contenders, target=5 if count > 3 else None
        )


def python(*arguments):
    return "run()", {
        "run": lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    }


def commands():
    for package in (ivalue, dict_runtime):  # as pip does when it installs them
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster.json")
        for size, count in WORKERS.items():
            links = [{"topology": "all_to_all", "workers": "*"}]
            path.write_text(
                json.dumps({"workers": {"w": {"count": count, "gpus": 8}}, "links": links})
            )
            for command, *rest in [["check"], ["show"], ["route", "w0", "w1", "0"], ["graph"]]:
                ours = python("-m", "dict_runtime", command, path, *rest)
                yield Case(f"`dict-runtime {command}`", size, {"ours": ours})
    imports = {
        "ours": python("-c", "import ivalue, dict_runtime"),
        "torch": python("-c", "import torch"),
    }
    yield Case("start Python and import", SIZES[0], imports, target=20)


def memory():
    def peak(function):
        tracemalloc.start()
        function()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size / 1e6

    def filled(made):
        for key in keys:
            made[key] = key

    keys, names = [*range(100_000)], [f"w{n}" for n in range(1024)]
    ours, plain = peak(lambda: filled(Dict[int, int]())), peak(lambda: filled({}))
    print(
        f"\nPeak memory: filling a Dict with 100,000 entries takes {ours / plain:.1%} of a dict's;"
    )
    cluster = figure(peak(lambda: all_to_all(names)))
    print(f"building and checking 1,024 workers all-to-all takes {cluster} MB.")

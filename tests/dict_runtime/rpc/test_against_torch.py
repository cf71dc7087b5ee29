"""Generated clusters, judged by us and by torch's own validation."""

import random

import pytest
import torch
from torch.distributed.rpc import backend_registry as registry

from dict_runtime import Cluster


def generate(rng):
    """The GPU counts, devices and maps of a cluster that is as likely broken as not."""
    counts = {f"w{number}": rng.randint(0, 3) for number in range(rng.randint(1, 4))}
    devices = {name: rng.sample(range(n), rng.randint(0, n)) for name, n in counts.items()}
    if rng.random() < 0.1:
        devices["w0"].append(rng.randint(0, 3))

    def some(name):
        pool = [f"cuda:{index}" for index in devices.get(name) or range(counts.get(name, 1))]
        pool += rng.choices(
            ["cpu", "cuda:2", "cuda:3", "xla:0"], [9, 1, 1, 1], k=rng.random() < 0.3
        )
        return rng.sample(sorted(set(pool)), len(set(pool)))

    maps = {name: {} for name in counts}
    for name in counts:
        for peer in rng.sample([*counts], rng.randint(0, len(counts))) + ["ghost"] * (
            rng.random() < 0.05
        ):
            maps[name][peer] = dict(zip(some(name), some(peer)))
    return counts, devices, maps


def torch_accepts(counts, devices, maps):
    try:
        registry._validate_device_maps([*counts], counts, maps, devices)
    except ValueError:
        return False
    return True


def assert_torch_agrees(c):
    counts = {name: worker.gpus for name, worker in c.workers.items()}
    options = {name: c.rpc_options(name) for name in counts}
    maps = {name: options[name].device_maps for name in counts}
    assert torch_accepts(counts, {name: options[name].devices for name in counts}, maps)
    for name in counts:
        reverse = registry._create_reverse_mapping(name, [*counts], maps)
        assert reverse == c.reverse_device_maps(name)
        used = registry._create_device_list(options[name].devices, maps[name], reverse)
        assert set(used) <= set(c.workers[name].devices)


def test_explicit_maps():
    rng, passed = random.Random(0), 0
    for _ in range(1500):
        counts, devices, maps = generate(rng)
        c = Cluster()
        for name in counts:
            c.add_worker(name, gpus=counts[name], devices=devices[name])
            for peer, entries in maps[name].items():
                c.connect(name, peer, entries)
        # A cpu entry is always allowed, since `rpc_options` then leaves `devices` out.
        allowed = {
            name: [torch.device("cuda", index) for index in chosen]
            + [torch.device("cpu")] * bool(chosen)
            for name, chosen in devices.items()
        }
        theirs = {
            name: {
                peer: {torch.device(s): torch.device(t) for s, t in m.items()}
                for peer, m in row.items()
            }
            for name, row in maps.items()
        }
        assert (not c.problems()) == torch_accepts(counts, allowed, theirs), c.to_dict()
        assert Cluster.from_dict(c.to_dict()) == c
        if not c.problems():
            passed += 1
            assert_torch_agrees(c)
    assert 400 < passed < 1100


@pytest.mark.parametrize("topology", ["star", "pipeline", "ring", "all_to_all"])
def test_derived_maps(topology):
    rng, passed = random.Random(1), 0
    for _ in range(300):
        counts, devices, _ = generate(rng)
        c = Cluster()
        for name in counts:
            c.add_worker(name, gpus=counts[name], devices=devices[name])
        getattr(c, topology)(*["w0"] * (topology == "star"), counts)
        if not c.problems():
            passed += 1
            assert_torch_agrees(c)
            for name, worker in c.workers.items():
                assert all((*m,) == worker.devices for m in c.device_maps(name).values())
    assert 50 < passed < 300

"""Generated clusters, judged by us and by torch's own validation."""

import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributed.rpc import backend_registry as registry

from dict_runtime import Cluster
from dict_runtime.rpc._launch import refuses_cuda_plans

needs_an_oracle = pytest.mark.skipif(
    refuses_cuda_plans(torch), reason="a CPU build of torch refuses every GPU map"
)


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


@needs_an_oracle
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
        found = {problem.kind for problem in c.problems()} - {"no-gpu-channel"}  # torch misses it
        assert (not found) == torch_accepts(counts, allowed, theirs), c.to_dict()
        assert Cluster.from_dict(c.to_dict()) == c
        if not c.problems():
            passed += 1
            assert_torch_agrees(c)
    assert 300 < passed < 1100


@needs_an_oracle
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
    assert 30 < passed < 300


def test_we_know_whether_this_build_refuses_another_workers_gpus():
    gpu = torch.device("cuda:0")
    accepted = torch_accepts({"a": 1}, {"a": []}, {"a": {"a": {gpu: gpu}}})
    assert accepted != refuses_cuda_plans(torch)


ENTRIES = ["0", "1", "2", "01", " 1", "2 ", "+3", "-1", "-0", "1gpu", "0;1", "", "x", "NoDevFiles"]
ENTRIES += ["GPU-a", "GPU-b", " GPU-c", "gpu-d", "MIG-a", "MIG-b"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(ENTRIES), max_size=4).map(",".join))
def test_visible_counts_as_torch_does(visible):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", visible)
        cards = torch.cuda._parse_visible_devices()
    c = Cluster()
    c.add_worker("w", visible=visible)
    assert c.workers["w"].gpus == (min(len(cards), 1) if visible.startswith("MIG") else len(cards))
    if not c.problems() and "-1" not in visible and "NoDev" not in visible:
        assert len(cards) == len(visible.replace(",", " ").split())

"""`init_rpc`: what it refuses at once, and live jobs on loopback."""

import json
from itertools import chain, product

import pytest
import torch

from dict_runtime import Cluster, Device
from dict_runtime.rpc import ClusterError
from dict_runtime.rpc._launch import first_gpu, refuses_cuda_plans, require_fit, uses_cuda
from tests.support import LOOPBACK, ROOT, python, run_job

WORKER = ROOT / "docs/examples/worker.py"
VARIABLES = {
    "torchrun": ("RANK", "WORLD_SIZE"),
    "openmpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    "mpich": ("PMI_RANK", "PMI_SIZE"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS"),
}


@pytest.fixture
def start(monkeypatch):
    def start(cluster, rank=None, **environment):
        # With no address to meet at, torch fails at once: a start that we let through cannot hang.
        for variable in chain(*VARIABLES.values(), ["CUDA_VISIBLE_DEVICES", "MASTER_ADDR"]):
            monkeypatch.delenv(variable, raising=False)
        for variable, value in environment.items():
            monkeypatch.setenv(variable, value)
        cluster.init_rpc(rank=rank)

    return start


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "neither RANK nor SLURM_PROCID is set"),
        ({"RANK": "0", "WORLD_SIZE": "2"}, "3 workers, but WORLD_SIZE is 2; start 3"),
        ({"rank": 0, "WORLD_SIZE": "2"}, "WORLD_SIZE is 2"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "SLURM_NTASKS is 4"),
        ({"RANK": "3"}, "no rank 3: its ranks run from 0 to 2"),
        ({"RANK": "one"}, "RANK is 'one', not a number"),
        ({"SLURM_PROCID": "1"}, r"cannot be many:\n  it sees \d+ GPUs?, not 100"),
        (
            {"RANK": "2", "SLURM_PROCID": "0", "SLURM_NTASKS": "1", "CUDA_VISIBLE_DEVICES": "0,1"},
            "CUDA_VISIBLE_DEVICES is '0,1'; start it with CUDA_VISIBLE_DEVICES='2,3'",
        ),
        ({"rank": 2}, "CUDA_VISIBLE_DEVICES is not set"),
    ],
)
def test_a_process_that_does_not_fit_fails_before_it_meets_the_others(start, arguments, message):
    workers = {"cpu": {}, "many": {"gpus": 100}, "some": {"visible": "2,3"}}
    with pytest.raises(ClusterError, match=message):
        start(Cluster.from_dict({"workers": workers}), **arguments)


@pytest.fixture
def host(monkeypatch):
    """Makes up a count of GPUs, and gives the environment for a CUDA_VISIBLE_DEVICES or None."""

    def host(count, cards):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        return {} if cards is None else {"CUDA_VISIBLE_DEVICES": cards}

    return host


@pytest.mark.parametrize(
    ("worker", "count", "cards"),
    [
        ({"gpus": 2}, 2, None),
        ({"gpus": 2}, 8, None),
        ({"gpus": 2}, 2, "6,7"),
        ({"gpus": 0}, 8, None),
        ({"visible": "2,3"}, 2, "2,3"),
        ({"visible": "2,3"}, 2, " 2, 03,"),
        ({"visible": "0,1"}, 2, None),
        ({"visible": "GPU-a,GPU-b"}, 2, "GPU-a,GPU-b"),
        ({"visible": "MIG-a,MIG-b"}, 2, "MIG-a,MIG-b"),
        ({"visible": ""}, 0, "-1"),
    ],
)
def test_a_gpu_worker_that_fits_is_accepted(start, host, worker, count, cards):
    environment = host(count, cards)
    # A made-up GPU cannot become the current one, so only a worker on the cpu gets to torch's RPC.
    on_cpu = Cluster.from_dict({"workers": {"w": worker | {"devices": ["cpu"]}}})
    with pytest.raises(ValueError, match="MASTER_ADDR"):
        start(on_cpu, 0, **environment)
    require_fit(Cluster.from_dict({"workers": {"w": worker}})._plan, "w", torch)


@pytest.mark.parametrize(
    ("worker", "count", "cards", "message"),
    [
        ({"gpus": 2}, 1, None, "it sees 1 GPU, not 2"),
        ({"visible": "2,3"}, 1, "2,3", "it sees 1 GPU, not 2"),
        ({"visible": "2,3"}, 2, "3,2", "CUDA_VISIBLE_DEVICES is '3,2'"),
        ({"visible": "2,3"}, 3, "2,3,4", "CUDA_VISIBLE_DEVICES is '2,3,4'"),
        ({"visible": "2,3"}, 2, None, "CUDA_VISIBLE_DEVICES is not set"),
    ],
)
def test_a_gpu_worker_that_nearly_fits_is_refused(start, host, worker, count, cards, message):
    with pytest.raises(ClusterError, match=rf"cannot be w:\n  {message}[^\n]*$"):
        start(Cluster.from_dict({"workers": {"w": worker}}), 0, **host(count, cards))


@pytest.mark.parametrize(
    ("devices", "current"),
    [(None, Device(0)), ([2, 3, 1], Device(2)), (["cpu", 3, 0], Device(3)), (["cpu"], None)],
)
def test_the_current_gpu_is_the_first_that_the_worker_computes_on(devices, current):
    c = Cluster()
    c.add_worker("w", gpus=4, devices=devices)
    assert first_gpu(c.workers["w"]) == current


def launched(**launchers):
    """The variables of a process to which each of `launchers` gave a rank and a world size."""
    return {
        variable: str(number)
        for launcher, numbers in launchers.items()
        for variable, number in zip(VARIABLES[launcher], numbers)
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (launched(openmpi=(2, 3)), "cannot be w2"),
        (launched(slurm=(0, 3), openmpi=(2, 3)), "cannot be w2"),
        (launched(slurm=(0, 3), mpich=(2, 3)), "cannot be w2"),
        (launched(slurm=(0, 1), mpich=(0, 1), openmpi=(2, 3)), "cannot be w2"),
        (launched(slurm=(0, 3), torchrun=(2, 3)), "cannot be w2"),
        (launched(slurm=(0, 3), openmpi=(1, 3), torchrun=(2, 3)), "cannot be w2"),
        (launched(mpich=(0, 1), torchrun=(2, 3)), "cannot be w2"),
        # `mpirun -n 1` in a batch job of 3 tasks looks the same as `srun -n 3` inside it.
        (launched(slurm=(0, 3), openmpi=(0, 1)), "but OMPI_COMM_WORLD_SIZE is 1"),
        (launched(slurm=(0, 3), mpich=(0, 2)), "but PMI_SIZE is 2"),
        (launched(slurm=(2, 3), openmpi=(0, 1)) | {"rank": 2}, "cannot be w2"),
    ],
)
def test_of_nested_launchers_the_inner_one_counts(start, arguments, message):
    c = Cluster()
    c.add_workers("w", 3, gpus=100)  # so that the refusal tells which worker this process is
    with pytest.raises(ClusterError, match=message):
        start(c, **arguments)


def test_a_cpu_worker_is_stopped_only_if_its_build_would_refuse_the_others_gpus(start):
    c = Cluster()
    c.add_worker("cpu")
    c.ring(c.add_workers("gpu", 2, gpus=1))
    message = "install a CUDA build" if refuses_cuda_plans(torch) else "MASTER_ADDR"
    with pytest.raises(ValueError, match=message):
        start(c, 0)


ON_CPU = {"gpus": 1, "devices": ["cpu"]}


@pytest.mark.parametrize(
    ("a", "b", "links", "expected"),
    [
        ({}, {}, [None], False),
        ({"gpus": 1}, {"gpus": 1}, [], False),
        ({"gpus": 1}, {"gpus": 1}, [{"cpu": "cpu"}], False),
        (ON_CPU, ON_CPU, [None], False),
        ({}, {"gpus": 1, "devices": [0]}, [], True),
        ({"gpus": 1}, {"gpus": 1}, [None], True),
        ({"gpus": 1}, {"gpus": 1}, [{0: "cpu"}], True),
        ({"gpus": 1}, {"gpus": 1}, [{"cpu": 0}], True),
        ({"gpus": 1}, ON_CPU, [None], True),
        (ON_CPU, {"gpus": 1}, [None], True),
    ],
)
def test_a_plan_uses_cuda_if_some_workers_options_name_a_gpu(a, b, links, expected):
    c = Cluster.from_dict({"workers": {"a": a, "b": b}})
    for entries in links:
        c.connect("a", "b", entries)
    c.check()
    assert uses_cuda(c._plan) == expected


def test_a_plan_with_problems_does_not_start(start):
    with pytest.raises(ClusterError, match="3 problems"):
        start(Cluster.load(WORKER.with_name("broken.toml")), 0)


def test_three_live_workers_from_one_file(tmp_path):
    file = tmp_path / "job.toml"
    file.write_text("""
        workers = {w = {count = 2, start = 1}, z = {rank = 0}}
        links = [
            {topology = "all_to_all", workers = "w[1-2]", loops = true},
            {from = "z", to = "w2", map = {"cpu:0" = "CPU"}},
        ]
    """)
    assert run_job(WORKER, 3, file) == [
        "z cpu -> w2 cpu\n",
        "w1 cpu -> w1 cpu\nw1 cpu -> w2 cpu\n",
        "w2 cpu -> w1 cpu\nw2 cpu -> w2 cpu\n",
    ]


GPUS = torch.cuda.device_count() if torch.version.cuda else 0  # ROCm has no GPU RPC
DEVICES = ["cpu", *(f"cuda:{index}" for index in range(min(GPUS, 2)))]


@pytest.mark.parametrize(("source", "target"), [*product(DEVICES, repeat=2)])
def test_a_live_tensor_goes_by_the_map_and_comes_back_by_its_inverse(tmp_path, source, target):
    ends = {"a": source, "b": target}
    workers = {name: {"gpus": GPUS, "devices": [device]} for name, device in ends.items()}
    file = tmp_path / "job.json"
    file.write_text(json.dumps({"workers": workers, "links": [{"from": "a", "to": "b"}]}))
    a, b = (f"current {Device(end).index or 0}\n" if GPUS else "" for end in ends.values())
    assert run_job(ROOT / "tests/dict_runtime/rpc/live_tensors.py", 2, file) == [
        f"{source} {target} {source} [0, 2, 4]\n{a}",
        b,
    ]


def test_under_torchrun():
    launcher = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 3"
    done = python(*launcher.split(), WORKER, WORKER.with_name("cpu_ring.toml"), **LOOPBACK)
    assert sorted(line for line in done.stdout.splitlines() if line.startswith("w")) == [
        "w0 cpu -> w1 cpu",
        "w1 cpu -> w2 cpu",
        "w2 cpu -> w0 cpu",
    ]

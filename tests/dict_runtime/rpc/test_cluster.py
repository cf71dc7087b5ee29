import copy
import json

import pytest
import torch

from dict_runtime import Cluster, Device, DeviceMap
from tests.support import ROOT, repickled

CPU = Device("cpu")


def cluster(**workers):
    """Each worker is a GPU count, or the keywords of add_worker."""
    made = Cluster()
    for name, worker in workers.items():
        made.add_worker(name, **(worker if isinstance(worker, dict) else {"gpus": worker}))
    return made


def links(c):
    return {
        f"{name}>{peer}": {source.index: target.index for source, target in entries.items()}
        for name in c.workers
        for peer, entries in c.device_maps(name).items()
    }


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [
        ("2,3", 2),
        (" 3, 0 ,1,", 3),
        ("", 0),
        ("-1", 0),
        ("NoDevFiles", 0),
        ("0,2,-1,1", 2),
        ("GPU-8932f937,GPU-3eb87630-93d5", 2),
        ("MIG-d9a47cfb-d1f2", 1),
        ("MIG-GPU-8932f937/1/0,MIG-GPU-8932f937/2/0", 1),
    ],
)
def test_visible(visible, gpus):
    c = cluster(w={"visible": visible})
    assert c.workers["w"].gpus == gpus
    assert c.problems() == []


def test_gpus_can_vouch_for_several_mig_instances():
    assert cluster(w={"visible": "MIG-a,MIG-b", "gpus": 2}).workers["w"].gpus == 2


def test_a_derived_link_pairs_devices_in_order():
    c = cluster(a={"gpus": 4, "devices": [3, 1]}, b={"visible": "7,5,6"}, one=1, cpu=0)
    for sender, receiver in [("a", "b"), ("one", "cpu"), ("cpu", "a"), ("cpu", "cpu")]:
        c.connect(sender, receiver)
    assert links(c) == {
        "a>b": {3: 0, 1: 1},
        "one>cpu": {0: None},
        "cpu>a": {None: 3},
        "cpu>cpu": {None: None},
    }
    assert c.reverse_device_maps("b") == {"a": DeviceMap({0: 3, 1: 1})}


def test_a_star_deals_its_spokes_in_turn_whenever_they_are_added():
    c = cluster(a=2)
    c.star("hub", ["a", "b", "hub"])
    c.star("hub", ["c"])
    c.connect("b", "hub")
    for name, gpus in [("hub", 4), ("c", 2), ("b", 1)]:
        c = repickled(c)
        c.add_worker(name, gpus=gpus)
    assert links(c) == {"a>hub": {0: 0, 1: 1}, "b>hub": {0: 2}, "c>hub": {0: 3, 1: 0}}


@pytest.mark.parametrize(
    ("build", "pairs"),
    [
        (lambda c: c.pipeline(c.workers), "a>b b>a b>c c>b"),
        (lambda c: c.pipeline(c.workers, "forward"), "a>b b>c"),
        (lambda c: c.pipeline(c.workers, "backward"), "b>a c>b"),
        (lambda c: c.ring(c.workers), "a>b b>c c>a"),
        (lambda c: c.ring(["a"]), ""),
        (lambda c: c.all_to_all(set(c.workers)), "a>b a>c b>a b>c c>a c>b"),
    ],
)
def test_topologies_of_workers_that_each_see_one_gpu(build, pairs):
    c = cluster(a={"visible": "0"}, b={"visible": "1"}, c={"visible": "2"})
    build(c)
    assert links(c) == {pair: {0: 0} for pair in pairs.split()}


def test_repeated_calls_merge_and_a_refused_one_changes_nothing():
    c = cluster(a=3, b=3)
    c.connect("a", "b", {0: 1})
    c.connect("a", "b", [(1, 0)])
    for entries, message in [
        ({2: 2, 0: 2}, "both go to"),
        ({2: 2, 0: "cpu"}, "'a' -> 'b': cuda:0"),
    ]:
        with pytest.raises(ValueError, match=message):
            c.connect("a", "b", entries)
    assert links(c) == {"a>b": {0: 1, 1: 0}}


def test_explicit_entries_come_before_derived_ones():
    c = cluster(a=1, b=3, c=3)
    c.pipeline(["a", "b", "c"])
    assert [(p.kind, p.worker, p.peer) for p in c.problems()] == [("too-few-devices", "b", "a")]
    c.connect("b", "a", {"cpu": "cpu"})  # which does not say which GPU is needed
    assert c.problems()
    c.connect("b", "a", {2: 0})
    c.connect("b", "c", {0: 1})
    assert c.problems() == []
    assert (links(c)["b>a"], links(c)["b>c"]) == ({None: None, 2: 0}, {0: 1, 1: 0, 2: 2})


def test_an_unknown_name_does_not_come_back_as_a_pattern():
    c = cluster(a=0, b0=0)
    c.connect("a", "b*")
    with pytest.raises(ValueError, match="matches no worker"):
        Cluster.from_dict(c.to_dict())


def test_maps_and_copies_are_the_callers_own():
    c, given = cluster(a=2, b=2), DeviceMap({0: 0})
    c.connect("a", "b", given)
    given[1] = 1
    c.device_maps("a")["b"].clear()
    c.to_dict()["links"][0]["map"].clear()
    copy.copy(c).connect("a", "b", {1: 1})
    assert links(c) == {"a>b": {0: 0}}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.add_worker("a"), ValueError, "named 'a' already"),
        (lambda c: c.add_worker(1), TypeError, "name is a string"),
        (lambda c: c.add_worker("w", gpus=True), TypeError, "worker w: gpus is a count"),
        (lambda c: c.add_worker("w", gpus=-1), ValueError, "0 to 128"),
        (lambda c: c.add_worker("w", gpus=3, visible="0"), ValueError, "gpus is 3, but visible"),
        (lambda c: c.add_worker("w", gpus=4, devices="2"), TypeError, r"write \[2\], or gpus = 2"),
        (lambda c: c.add_worker("w", rank=-1), ValueError, "rank is a number from 0"),
        (lambda c: c.add_workers("w", 2, gpus_each=1), ValueError, "give gpus"),
        (lambda c: c.all_to_all(map(str, range(65_536))), ValueError, "limit of 20,000,000 links"),
        (lambda c: c.add_worker("w", devices=["cuda"]), ValueError, r"w devices\[0\]: .* an index"),
        (lambda c: c.ring("ab"), TypeError, "list of names"),
        (lambda c: c.ring(["a", "b", "a"]), ValueError, "'a' is named 2 times"),
        (lambda c: c.pipeline(["a", "b"], "back"), ValueError, "direction is one of"),
        (lambda c: c.device_maps("A"), KeyError, "did you mean 'a'"),
        (lambda c: c.rpc_options("a", devices=[0]), TypeError, "comes from the cluster"),
    ],
)
def test_refusals_change_nothing(call, error, message):
    c = cluster(a=1, b=1)
    with pytest.raises(error, match=message):
        call(c)
    assert c == cluster(a=1, b=1)


def test_every_problem_comes_at_once():
    c = cluster(
        server=1,
        card={"visible": "1"},
        part={"gpus": 4, "devices": [3, 3, 9]},
        typo={"visible": "0;1"},
        twice={"visible": "0,0"},
        two=2,
    )
    c.add_worker("my worker")
    c.connect("card", "server", {1: 0})
    c.connect("card", "sever")
    c.connect("server", "part", {0: 0, "xla:0": "cpu"})
    c.connect("two", "server")
    found = {(p.kind, p.worker, p.peer): f"{p.message}; {p.fix}" for p in c.problems()}
    expected = {
        ("repeated-device", "part", None): "cuda:3 more than once",
        ("no-such-gpu", "part", None): "has no cuda:9, since it sees 4 GPUs",
        ("bad-visible", "typo", None): "'0;1'",
        ("bad-visible", "twice", None): "card 0 more than once",
        ("bad-name", "my worker", None): "A-Z a-z 0-9",
        ("no-such-gpu", "card", "server"): "card 1 is cuda:0 there",
        ("unknown-worker", "card", "sever"): "did you mean 'server'?",
        ("outside-devices", "server", "part"): "part computes on cuda:3, cuda:9, not on cuda:0",
        ("unsupported-device", "server", "part"): "xla:0",
        ("too-few-devices", "two", "server"): "covers the sender's cuda:0, cuda:1",
    }
    assert found.keys() == expected.keys()
    assert all(text in found[key] for key, text in expected.items()), found
    assert (Device(1), Device(0)) in [problem.entry for problem in c.problems()]
    for failing in (c.check, lambda: c.rpc_options("server")):
        with pytest.raises(ValueError, match=r"^10 problems:\n"):
            failing()
    with pytest.raises(ValueError, match="no one-to-one map covers"):
        c.device_maps("two")
    assert Cluster.from_dict(json.loads(json.dumps(c.to_dict()))) == repickled(c) == c


def test_a_repeated_fault_is_summed_up():
    names = [f"t{number}" for number in range(10_000)]
    c = cluster(ps=1, **dict.fromkeys(names, 2))
    c.star("ps", names)
    [problem] = c.problems()
    assert (problem.count, problem.workers, problem.peers) == (10_000, tuple(names), ("ps",))
    assert str(problem).startswith("t0 -> ps and 9,999 more links: ")


def test_many_unknown_names_and_many_faults_give_a_short_report():
    c = cluster(ps=1)
    c.star("ps", [f"t{number}" for number in range(10_000)])
    c.connect("ps", "ps", {index: index for index in range(1, 500)})
    assert sum(p.count for p in c.problems() if p.kind == "unknown-worker") == 10_000
    with pytest.raises(ValueError, match=r"and 9\d\d more") as caught:
        c.check()
    assert len(str(caught.value)) < 3000


def test_routes():
    c = cluster(a=2, b=2, cpu=1)
    c.connect("a", "b", {0: 1})
    c.connect("a", "cpu", {0: "cpu"})
    assert c.route("a", "b", "GPU:0") == (Device(1), Device(0))
    assert c.route("a", "b", "cpu") == c.route("b", "a", "cpu") == (CPU, CPU)
    assert c.route("a", "cpu", "cpu").reply == Device(0)  # every CPU reply takes the inverse
    with pytest.raises(ValueError, match="the link a -> b has no entry for a tensor on cuda:1"):
        c.route("a", "b", 1)
    assert c.route("a", "b", "cpu", reply_from=1) == (CPU, Device(0))
    assert c.route("a", "b", 0, reply_from="cpu") == (Device(1), CPU)
    with pytest.raises(ValueError, match="a -> b has no entry for a reply from cuda:0"):
        c.route("a", "b", 0, reply_from=0)
    with pytest.raises(ValueError, match="a has no cuda:2, since it sees 2 GPUs"):
        c.route("a", "b", 2)


def test_a_map_to_oneself_is_no_link_to_another():
    c = cluster(w0=1, w1=1)
    c.connect("w0", "w0")
    with pytest.raises(ValueError, match="there is no link w0 -> w1"):
        c.route("w0", "w1", 0)


def test_options_carry_devices_only_where_torch_allows():
    c = cluster(a={"gpus": 4, "devices": [3]}, b={"gpus": 2, "devices": [1]}, c=1)
    c.connect("a", "b")
    c.connect("b", "c")
    options = c.rpc_options("a", num_worker_threads=3)
    assert options.device_maps == {"b": {torch.device("cuda:3"): torch.device("cuda:1")}}
    assert (options.devices, options.num_worker_threads) == ([torch.device("cuda:3")], 3)
    assert c.rpc_options("b").devices == [torch.device("cuda:1")]
    c.connect("a", "b", {"cpu": "cpu"})
    assert c.rpc_options("a").devices == c.rpc_options("b").devices == []


def test_equal_plans_give_equal_data():
    one, other = cluster(t10=2, t2=2, t1=2), cluster(t1=2, t2=2, t10=2)
    one.ring(["t1", "t2", "t10"])
    for sender, receiver in [("t10", "t1"), ("t2", "t10"), ("t1", "t2")]:
        other.connect(sender, receiver, {1: 1, 0: 0})
    assert json.dumps(one.to_dict()) == json.dumps(other.to_dict())


@pytest.mark.parametrize(("sender", "receiver"), [("driver", "stage"), ("stage", "driver")])
@pytest.mark.parametrize("explicit", [False, True])
def test_cpu_and_cuda_meet_only_where_both_workers_see_a_gpu(sender, receiver, explicit):
    ends = {"driver": "cpu", "stage": 0}
    for driver, kinds in [(0, ["no-gpu-channel"]), ({"gpus": 1, "devices": ["cpu"]}, [])]:
        c = cluster(driver=driver, stage=1)
        c.connect(sender, receiver, {ends[sender]: ends[receiver]} if explicit else None)
        assert [problem.kind for problem in c.problems()] == kinds
        assert all("driver sees no GPU" in p.message and "no link" in p.fix for p in c.problems())


@pytest.mark.parametrize("topology", ["all_to_all", "ring", "pipeline"])
def test_a_name_that_makes_no_link_is_checked(topology):
    c = cluster(trainer0=1, trainer1=1)
    getattr(c, topology)(["trainer"])
    [problem] = repickled(c).problems()
    assert (problem.kind, problem.fix) == ("unknown-worker", "did you mean the pattern 'trainer*'?")
    assert c.unlinked() == ["trainer0", "trainer1"]


@pytest.mark.parametrize(("a", "b"), [(2, 2), (2, 3), (3, 2)])
@pytest.mark.parametrize("adjusted", ["ab", "ba"])
def test_the_two_ways_of_a_pipeline_are_inverses(a, b, adjusted):
    c = cluster(a=a, b=b)
    c.pipeline(["a", "b"])
    c.connect(*adjusted, {0: 1})
    c = repickled(c)
    assert c.problems() == []
    assert c.device_maps("b")["a"] == c.device_maps("a")["b"].inverse()
    c.connect(*adjusted, {1: 0})  # what was only derived does not stand in the way
    assert c.device_maps(adjusted[1])[adjusted[0]] == {0: 1, 1: 0}


def test_past_torchs_limits():
    c = cluster(big=128)
    c.add_workers("w", 40_000)
    assert [(p.kind, p.count) for p in c.problems()] == [
        ("too-many-gpus", 1),
        ("too-many-workers", 40_001 - 32_768),
    ]


@pytest.mark.parametrize("visible", ["0,GPU-abc", "GPU-abc, GPU-def"])
def test_a_list_that_torch_cuts_short_is_a_problem(visible):
    c = cluster(w={"visible": visible}, stored={"visible": visible, "gpus": 2})
    assert (c.workers["w"].gpus, [p.kind for p in c.problems()]) == (1, ["bad-visible"] * 2)


def test_ranks_follow_the_names_unless_they_are_given():
    names = ["h2_g1", "h10_g0", "h2_g0", "a"]
    c = cluster(**dict.fromkeys(names, 0))
    assert [*map(c.rank, names)] == [2, 3, 1, 0]
    assert c == cluster(**{name: {"rank": c.rank(name)} for name in names})
    assert "rank" not in json.dumps(c.to_dict())
    assert c.add_workers("z", 2, start=5, rank=1) == ["z5", "z6"]
    for twin in (c, repickled(c), Cluster.from_dict(c.to_dict())):
        assert [*map(twin.rank, ["a", "z5", "z6", "h2_g0"])] == [0, 1, 2, 3]


def test_repeats_and_gaps_in_the_ranks_are_problems():
    c = cluster(a={"rank": 0}, b={"rank": 0}, c={"rank": 7})
    assert [str(problem) for problem in Cluster.from_dict(c.to_dict()).problems()] == [
        "b: b has rank 0, as a does; give each its own",
        "c: c has a rank past 2, and no worker has rank 1; number them from 0, with no gap",
    ]


def test_each_trainer_of_the_example_has_the_gpu_of_its_local_rank():
    c = Cluster.load(ROOT / "docs/examples/parameter_server.toml")
    for name in c.workers.keys() - {"ps"}:
        assert c.workers[name].devices == (Device(c.rank(name) % 8),)


def test_an_unchanged_plan_is_checked_once():
    c = cluster(a=1)
    c.connect("a", "b")
    assert c.problems()[0] is c.problems()[0]
    c.problems().clear()
    assert c.problems()
    c.add_worker("b", gpus=1)
    assert c.rpc_options("a").device_maps == {"b": {Device(0): Device(0)}}


def test_a_pattern_in_code_is_told_where_patterns_work():
    cluster = Cluster()
    cluster.connect("t*", cluster.add_workers("t", 2)[0], {"cpu": "cpu"})
    assert "only in a cluster file" in cluster.problems()[0].fix

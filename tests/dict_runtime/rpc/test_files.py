import json
import os
import tomllib
from types import MappingProxyType

import pytest

from dict_runtime import Cluster, DeviceMap
from dict_runtime.rpc import ClusterFileError
from tests.support import repickled

CLEAN = """\
[workers.ps]
gpus = 2
[workers.t0]
gpus = 4
devices = [3]
[[links]]
from = "t*"
to = "ps"
map = { 3 = 1 }
"""


@pytest.fixture
def load(tmp_path):
    def load(contents, name="c.toml"):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Cluster.load(path)

    return load


def test_files_as_people_save_and_type_them(load):
    clean, as_json = load(CLEAN), json.dumps(tomllib.loads(CLEAN), indent=1)
    assert clean.device_maps("t0") == {"ps": DeviceMap({3: 1})}
    for contents, name in [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "C.TOML"),
        ("\ufeff" + as_json.replace("\n", "\r\n"), "c.Json"),
        (
            CLEAN.replace("{ 3 = 1 }", '{ " GPU:3" = "gpu(1)" }').replace("[3]", '["/gpu:3"]'),
            "c.toml",
        ),
        (
            CLEAN.replace("gpus = 4", 'GPUs = "4"').replace("[3]", '"3,"').replace("from", "From"),
            "c.toml",
        ),
        (json.dumps(clean.to_dict()), "c.json"),
    ]:
        assert load(contents, name) == clean


def test_data_from_other_libraries():
    data = {
        "workers": MappingProxyType({"a": None, "b": {"visible": [2, 3]}, "c": {"visible": 1}}),
        "links": ({"from": ("a",), "to": "b", "map": {"cpu": 1}},),
    }
    c = Cluster.from_dict(data)
    assert [worker.gpus for worker in c.workers.values()] == [0, 2, 1]
    assert c.device_maps("a") == {"b": DeviceMap({"cpu": 1})}


def test_replicas_take_the_next_gpus_of_their_host(load):
    c = load("workers.t = {count = 4, gpus = 5, gpus_each = 2}")
    indices = {name: [d.index for d in worker.devices] for name, worker in c.workers.items()}
    assert indices == {"t0": [0, 1], "t1": [2, 3], "t2": [0, 1], "t3": [2, 3]}


@pytest.mark.parametrize(
    ("link", "build"),
    [
        ('topology="star", hub="t0", workers="*"', lambda c: c.star("t0", c.workers)),
        ('topology="pipeline", workers="t?"', lambda c: c.pipeline(c.workers)),
        (
            'topology="pipeline", workers=["t2", "t[01]"], direction="forward"',
            lambda c: c.pipeline(["t2", "t0", "t1"], "forward"),
        ),
        ('topology="ring", workers="t*"', lambda c: c.ring(c.workers)),
        ('topology="all_to_all", workers="t*"', lambda c: c.all_to_all(c.workers)),
        ('from="t*", to="t*"', lambda c: c.all_to_all(c.workers)),
        ('from="t*", to="t*", loops="True"', lambda c: c.all_to_all(c.workers, loops=True)),
        ('from="t0", to=["t0", "t[0]"]', lambda c: c.connect("t0", "t0")),
    ],
)
def test_links(load, link, build):
    workers = "workers.t = {count = 3, gpus = 2}\n"
    expected = load(workers)
    build(expected)
    assert load(workers + f"links = [{{{link}}}]") == expected


def test_a_pattern_keeps_numbers_in_order_after_a_tool_has_sorted_the_keys():
    links = [{"topology": "pipeline", "workers": "*", "direction": "forward"}]
    c = Cluster.from_dict({"workers": {"z": {}, "s1": {}, "s10": {}, "s2": {}}, "links": links})
    assert [[*c.device_maps(name)] for name in ("z", "s1", "s2")] == [["s1"], ["s2"], ["s10"]]


W = "workers.a = {}\n"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "the key 'workers' is missing"),
        ("[worker.a]", "unknown key 'worker'; did you mean 'workers'?"),
        ("[[workers]]", "workers: expected a table, got list"),
        ("workers.a.gpu = 1", "workers.a: unknown key 'gpu'; did you mean 'gpus'?"),
        ('workers.a.gpus = "two"', "workers.a: gpus is a count, such as 2; got str 'two'"),
        ("workers.a = {gpus = 1, GPUs = 2}", "the key 'gpus' is there twice"),
        (W + 'links = [{from = "a", to = "a[3-1]"}]', "the range '3-1' runs backwards"),
        (W + 'links = [{from = "a", to = "a[0-999][0-999]"}]', "name more than 65,536"),
        (W + 'links = [{from = "a", to = "a", loops = 1}]', "loops: expected true or false"),
        ('workers.a.devices = [0, "cdua:1"]', "workers.a: devices[1]: 'cdua:1' is not a device"),
        ("workers.a.count = 0", "workers.a: count is a number from 1 to 65,536; got int 0"),
        ("workers.a.count = 1000000000", "count is a number from 1 to 65,536"),
        ("workers.a.gpus_each = 1", "add a count"),
        ("workers.a = {count = 2, gpus = 1, gpus_each = 2}", "gpus_each is a number from 1 to 1"),
        ("workers = {a.count = 1, a0 = {}}", "workers.a0: there is a worker named 'a0' already"),
        (f"workers.{'a' * 200}.count = 9", "names of at most 127 characters"),
        (W + 'links = [{workers = "a"}]', "the key 'topology' is missing"),
        (W + "[links]", "links: expected a list, written [[links]] in TOML"),
        (W + 'links = [{from = "a"}]', "links[0]: the key 'to' is missing"),
        (W + 'links = [{from = 1, to = "a"}]', "links[0].from: expected a name"),
        (
            W + 'links = [{from = "a", to = "b*"}]',
            "links[0].to: the pattern 'b*' matches no worker",
        ),
        (W + 'links = [{from = "a", to = "a", map = [0]}]', "links[0].map: expected a table"),
        (W + 'links = [{from = "a", to = "a", map = {0 = 1, 1 = 1}}]', "links[0].map: cuda:0 and"),
        (W + 'links = [{topology = "all-to-all"}]', "did you mean 'all_to_all'?"),
        (W + 'links = [{topology = "ring", workers = "a", hub = "a"}]', "unknown key 'hub'"),
        (
            'workers.w.count = 5000\nlinks = [{topology = "all_to_all", workers = "*"}]',
            "links[0]: this passes the limit of 20,000,000 links",
        ),
        (W + "a = ", "not valid TOML: Invalid value (at end of document)"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
        (W.encode("utf-16"), "save the file as UTF-8"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_malformed_toml_names_the_file_and_the_place(load, contents, message):
    with pytest.raises(ClusterFileError, match=r"c\.toml: ") as caught:
        load(contents)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"workers": {"a": {"gpus": 1, "gpus": 2}}}', "workers.a: the key 'gpus' is there twice"),
        ('{"workers": {"a": {}, "a": {}}}', "workers: the key 'a' is there twice"),
        ('{"workers": {},}', "not valid JSON: .* line 1"),
        ('{"workers": {"a": {"gpus": null}}}', "workers.a: gpus is empty"),
        ("[]", "expected a table"),
        ("[" * 1_000_000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_json(load, contents, message):
    with pytest.raises(ClusterFileError, match=rf"c\.json: .*{message}"):
        load(contents, "c.json")


def test_files_that_cannot_be_read(load, tmp_path):
    with pytest.raises(ClusterFileError, match=r"gone\.toml: cannot read it: No such file"):
        Cluster.load(tmp_path / "gone.toml")
    with pytest.raises(ClusterFileError, match=r"must end in \.toml or \.json"):
        load(CLEAN, "c.yaml")
    os.truncate(huge := tmp_path / "c.yaml", 1 << 30)
    with pytest.raises(ClusterFileError, match="limit of 256 MiB"):
        Cluster.load(huge.rename(tmp_path / "huge.json"))


@pytest.mark.parametrize(
    ("pattern", "receivers", "unknown"),
    [
        ("n[0-63]", [f"n{n}" for n in range(64)], []),
        ("n[0-3,8]", ["n0", "n1", "n2", "n3", "n8"], []),
        ("n[62, 63-64]", ["n62", "n63"], ["n64"]),
        ("n[08-10]", ["n10"], ["n08", "n09"]),
        ("n[6-7]?", ["n60", "n61", "n62", "n63"], []),
        ("n[78]", ["n7", "n8"], []),
        ("n[1,2]", ["n1", "n2"], []),
        ("n[12,]", ["n12"], []),
    ],
)
def test_a_range_means_its_numbers(load, pattern, receivers, unknown):
    c = load(f'workers = {{a = {{}}, n.count = 64}}\nlinks = [{{from = "a", to = "{pattern}"}}]')
    assert [*c.device_maps("a")] == receivers
    assert [problem.worker for problem in c.problems()] == unknown


def linked_to(pattern, names):
    workers = {name: {} for name in ["a", *names]}
    return Cluster.from_dict({"workers": workers, "links": [{"from": "a", "to": pattern}]})


NODES = [f"n{number}" for number in range(13)]


@pytest.mark.parametrize(
    "numbers", ["0-11,", "0 - 11", " 0-11 , ", "0\u201311", "0 \u2013 9, 10,11", "0-5,4-11"]
)
def test_a_range_that_is_typed_loosely_is_the_clean_one(numbers):
    assert linked_to(f"n[{numbers}]", NODES) == linked_to("n[0-11]", NODES)


@pytest.mark.parametrize(
    "inside",
    [
        *["0..7", "0...7", "0:7", "0-11:1", "0-11/2", "0-11x2", "0to7", "0 to 7", "0~7", "0_7"],
        *["0\u20147", "0\u22127", "0--7", "0-", "-7", "0-3-7", "0-N", "n0-n7", "0-3;8", "0-3 8"],
        *["1 2", " 12", ",12", "0,,11", "!0-11", "!10,11", "^0", "[0-11", "]0-11", "0-\uff17"],
        *["a..c", "a\u2013c", "a - c", "a:c", "ab,cd"],
    ],
    ids=ascii,
)
def test_what_is_no_range_is_never_taken_for_a_choice_of_characters(inside):
    with pytest.raises(ClusterFileError, match=r"links\[0\].to: '\[.*\]' is neither a range nor"):
        linked_to(f"n[{inside}]", [*NODES, "na", "nb", "nc"])


@pytest.mark.parametrize(
    ("inside", "chosen"),
    [
        ("ac", "ac"),
        ("a,c", "ac"),
        ("a-c", "abc"),
        ("07", "07"),
        ("0-3a-b", "03ab"),
        ("c7_", "7c_"),
        ("_-", "_-"),
        ("!0-3", "7abc_-"),
        ("!a-c07", "3_-"),
    ],
)
def test_a_choice_of_one_character(inside, chosen):
    c = linked_to(f"n[{inside}]", [f"n{sign}" for sign in "037abc_-"])
    assert ([*c.device_maps("a")], c.problems()) == ([f"n{sign}" for sign in chosen], [])


@pytest.mark.parametrize(
    ("pattern", "ours", "slurms"),
    [
        ("node[12]", ["node1", "node2"], "node12"),
        ("node[01]", ["node0", "node1"], "node01"),
        ("node[12]_*", ["node1_a", "node2_a"], "node12_a"),
        ("r[0-1]n[12]", ["r0n1", "r1n2"], "r1n12"),
    ],
)
def test_digits_that_slurm_would_read_as_a_worker_are_a_problem(pattern, ours, slurms):
    assert linked_to(pattern, ours).problems() == []
    c = linked_to(pattern, [*ours, slurms])
    assert [*c.device_maps("a")] == ours
    [problem] = repickled(c).problems()
    assert (problem.kind, problem.worker) == ("ambiguous-pattern", slurms)
    assert f"{slurms} is what '{pattern}' means in Slurm" in problem.message


def test_all_faults_of_form_come_at_once_and_none_follows_from_another(load):
    with pytest.raises(ClusterFileError) as caught:
        load("""
            workers.a = {gpu = 1}
            workers.b = {gpus = -1, devices = ["x"]}
            workers.c = {count = 0}
            links = [{from = "c*", to = "b"}, {form = "a", to = 1, map = []}]
        """)
    heading, *faults = str(caught.value).splitlines()
    assert heading.endswith("c.toml: 7 faults:")
    places = "workers.a workers.b workers.b workers.c links[1] links[1].to links[1].map"
    assert [fault.split(":")[0].strip() for fault in faults] == places.split()

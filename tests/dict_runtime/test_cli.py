import json
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from dict_runtime import Cluster
from dict_runtime._cli import main
from tests.support import ROOT, python

GOOD, BROKEN = (ROOT / f"docs/examples/{name}.toml" for name in ("parameter_server", "broken"))


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def file(tmp_path):
    def write(data):
        (tmp_path / "c.json").write_text(json.dumps(data))
        return tmp_path / "c.json"

    return write


@pytest.mark.parametrize("as_json", [[], ["--json"]])
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["check", GOOD], 0),
        (["show", GOOD], 0),
        (["show", GOOD, "ps"], 0),
        (["route", GOOD, "trainer1", "ps", "1"], 0),
        (["graph", GOOD], 0),
        (["check", BROKEN], 1),
        (["show", BROKEN], 1),
        (["show", BROKEN, "trainer1"], 1),
        (["graph", BROKEN], 1),
        (["route", GOOD, "ps", "trainer1", "0"], 1),
        (["show", GOOD, "nobody"], 2),
        (["route", GOOD, "trainer1", "ps", "cuda"], 2),
        (["check", "gone.toml"], 2),
    ],
)
def test_exit_status(run, arguments, status, as_json):
    code, out, err = run(*arguments, *as_json)
    assert code == status
    assert bool(err) == (status != 0 and arguments != ["check", BROKEN])
    if as_json:
        assert isinstance(json.loads(out), dict)


def test_json(run):
    first = json.loads(run("check", BROKEN, "--json")[1])["problems"][1]
    assert (first["kind"], first["entry"]) == ("no-such-gpu", ["cuda:1", "cuda:0"])
    assert Cluster.from_dict(json.loads(run("show", GOOD, "--json")[1])) == Cluster.load(GOOD)
    one = json.loads(run("show", GOOD, "--json", "trainer3")[1])
    assert one["device_maps"] == {"ps": {"cuda:3": "cuda:1"}}
    route = json.loads(run("route", GOOD, "trainer3", "ps", "gpu:3", "--json")[1])
    assert route == {"source": "cuda:3", "lands": "cuda:1", "reply": "cuda:3"}


def test_replicas_are_written_briefly(run):
    assert "\ntrainer1, trainer9, ..., trainer57   ps  cuda:1 -> cuda:1\n" in run("show", GOOD)[1]
    assert run("graph", GOOD)[1].count("-->") == 8


def test_a_name_stays_text(run, file):
    name = 'a"] --> <b>`x`\n\x1b[2J%%{init}'
    path = file({"workers": {name: {}, "end": {}}, "links": [{"from": name, "to": "end"}]})
    lines = run("graph", path)[1].splitlines()
    text = r'"(?:[\w :,.]|#\d+;|<br>)*"'
    assert len(lines) == 4
    assert all(re.fullmatch(rf" +w\d(\[{text}\]| -->\|{text}\| w\d)", line) for line in lines[1:])
    assert not any("\x1b" in out + err for _, out, err in (run("show", path), run("check", path)))


def test_a_large_cluster_is_drawn_by_groups_or_refused(run, file):
    links = [{"topology": "all_to_all", "workers": "*"}]
    assert run("graph", file({"workers": {"w": {"count": 200}}, "links": links}))[
        1
    ].splitlines() == [
        "flowchart LR",
        '    w0["w0..w199<br>200 workers"]',
        '    w0 -->|"cpu to cpu<br>39,800 links"| w0',
    ]
    status, _, err = run(
        "graph", file({"workers": {f"{n}x": {} for n in range(30)}, "links": links})
    )
    assert (status, "at most 500 arrows" in err) == (2, True)


def test_as_a_module():
    assert (
        python("-m", "dict_runtime", "--version").stdout
        == f"dict-runtime {version('dict-runtime')}\n"
    )
    assert "exit status" in python("-m", "dict_runtime", "--help").stdout
    assert python("-m", "dict_runtime", check=False).returncode == 2


def test_a_closed_pipe_is_quiet(file):
    path = file({"workers": {"w": {"count": 20_000}}})
    command = [sys.executable, "-m", "dict_runtime", "show", "--json", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_check_names_the_workers_that_have_gpus_and_no_link(run, file):
    workers = {name: {"gpus": 1} for name in ("stage0", "stgae1", "stage2")}
    path = file({"workers": workers, "links": [{"topology": "pipeline", "workers": "stage*"}]})
    assert run("check", path)[1].endswith("only CPU tensors can pass: stgae1\n")
    assert json.loads(run("check", path, "--json")[1])["unlinked"] == ["stgae1"]


def test_a_reply_from_another_device(run):
    assert run("route", GOOD, "trainer1", "ps", 1, "--reply-from", "cpu")[1].endswith(
        "reply    ps cpu -> trainer1 cpu\n"
    )
    assert run("route", GOOD, "trainer1", "ps", 1, "--reply-from", 0)[0] == 1


def test_mermaid_takes_no_name_for_a_style(run, file):
    diagram = run("graph", file({"workers": {"stylegan:gen_0": {}, "classDef:a_b": {}}}))[1]
    assert not re.search("style|classDef", diagram)
    assert "stylegan:gen_0" in re.sub(r"#(\d+);", lambda code: chr(int(code[1])), diagram)

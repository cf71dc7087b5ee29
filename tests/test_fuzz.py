"""Only our own errors come out of our parsers, and what they accept prints back.

Each test mutates valid input a fixed number of times; `make fuzz` goes on for minutes instead.
"""

import io
import json
import os
import random
import re
import time
import tomllib
import zipfile

import pytest

from dict_runtime import Cluster, script
from dict_runtime._cli import main
from dict_runtime.ops import parse_schema, standard_operators
from ivalue import Device, Error, parse_type
from tests.support import ROOT

ODD = [
    *"()[]{},.:*?!|=-#\"'\\/ \n\t\0",
    "...",
    "->",
    "\u0663",
    "\u00b2",
    "\u0130",
    "9" * 5000,
    "-1",
]
FILES = [path.read_text() for path in sorted((ROOT / "docs/examples").glob("*.toml"))]


def rounds():
    """A random generator for each round, seeded with its number, so that a find can be replayed."""
    end = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    number = 0
    while number < 1500 or time.monotonic() < end:
        yield random.Random(number)
        number += 1


def mutants(seeds):
    tokenised = [re.findall(r"\w+|\W", seed) for seed in seeds]
    for rng in rounds():
        tokens = rng.choice(tokenised).copy()
        for _ in range(rng.randint(1, 3)):
            at, donor = rng.randint(0, len(tokens)), rng.choice([ODD, *rng.choices(tokenised, k=2)])
            start = rng.randrange(len(donor))
            tokens[at : at + rng.randint(0, 2)] = donor[start : start + rng.randint(0, 3)]
        yield "".join(tokens)


def attempt(parse, text):
    try:
        return parse(text)
    except Error as error:
        message = str(error)
    assert max(map(len, message.splitlines())) < 600, text
    return None


@pytest.mark.parametrize(
    ("parse", "seeds"),
    [
        (Device, ["cuda:10", "cpu"]),
        (Device.parse, ["/device:GPU:0", "gpu(1)", " 7", "cpu:0"]),
        (
            parse_type,
            [
                "Dict[str, List[int?]]",
                "Union(Scalar, (), (str, ...))[]",
                "Tuple[(), dict(Any, None)]",
            ],
        ),
        (
            parse_schema,
            [str(operator.schema) for operator in standard_operators().values()][::9]
            + ['a::b(int?(a|b) x=[1], *, str y="z", ...) -> (int(a)[](b)? c, ...)'] * 9,
        ),
    ],
    ids=["Device", "Device.parse", "parse_type", "parse_schema"],
)
def test_text(parse, seeds):
    for text in mutants(seeds):
        if (parsed := attempt(parse, text)) is not None:
            assert parse(str(parsed)) == parsed, text


def test_cluster_files(tmp_path):
    for text in mutants(FILES + [json.dumps(tomllib.loads(text)) for text in FILES]):
        path = tmp_path / ("c.json" if text.startswith("{") else "c.toml")
        path.write_text(text, encoding="utf-8")
        if cluster := attempt(Cluster.load, path):
            assert Cluster.from_dict(cluster.to_dict()) == cluster, text
            cluster.problems()


KEYS = ["gpus", "visible", "devices", "count", "gpus_each", "0", "cpu"]
KEYS += ["from", "to", "map", "topology", "hub", "workers", "direction", "rank", "start", "loops"]
VALUES = [
    None,
    True,
    0,
    1,
    3,
    -1,
    1.5,
    10**30,
    "",
    "*",
    "[",
    "star",
    "ring",
    "pipeline",
    "ps",
    "0,0",
]
VALUES += ["\ud800", "cuda:9", "xla:0", [], [0], [[]], ["ps", "*"], {}, {"0": 1}, {"cpu": "cpu"}]


def tables(data):
    if isinstance(data, dict):
        yield data
    for member in (
        data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    ):
        yield from tables(member)


def test_cluster_data_through_the_commands(tmp_path, capsys):
    path, seeds = tmp_path / "c.json", [json.dumps(tomllib.loads(text)) for text in FILES]
    for rng in rounds():
        data = json.loads(rng.choice(seeds))
        for table in rng.choices([*tables(data)][1:], k=rng.randint(1, 2)):
            table[rng.choice([*table, *table, *rng.sample(KEYS, 2)])] = rng.choice(VALUES)
        path.write_text(json.dumps(data))
        command = rng.choice(
            [["check"], ["show"], ["graph"], ["show", "--json"], ["check", "--json"]]
        )
        assert main([*command, str(path)]) in (0, 1, 2)
        capsys.readouterr()


@pytest.mark.filterwarnings("ignore")  # Python's parser warns of odd escapes in the code
def test_torchscript_archives():
    """Changes to the zip itself, and to one record under a good checksum."""
    whole = (ROOT / "tests/stored/torch-2.13.features.pt").read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as source:
        records = {name: source.read(name) for name in source.namelist() if "debug" not in name}
    [code] = [name for name in records if name.endswith("features.py")]
    pickles = [name for name in records if name.endswith(".pkl")]
    for number, (rng, text) in enumerate(zip(rounds(), mutants([records[code].decode()]))):
        if number % 5 > 0 and "FUZZ_SECONDS" not in os.environ:
            continue
        name = rng.choice([None, code, code, *pickles])
        changed = text.encode() if name == code else flipped(records.get(name, whole), rng)
        with zipfile.ZipFile(file := io.BytesIO(), "w") as made:
            for other, contents in records.items():
                made.writestr(other, changed if other == name else contents)
        model = attempt(script.load, io.BytesIO(file.getvalue() if name else changed))
        assert model is None or isinstance(model.state_dict(), dict)


def flipped(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(rng.randint(0, 2)) + data[at + rng.randint(0, 2) :]

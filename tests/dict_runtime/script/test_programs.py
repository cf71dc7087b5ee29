"""Programs on dicts, lists and scalars, against torch's own interpreter."""

import io
import random
import re
from itertools import product
from pathlib import Path

import pytest
import torch

from dict_runtime.script import load
from tests.torchscript import archive, jit, script

pytestmark = pytest.mark.filterwarnings("ignore")  # torch deprecates TorchScript
SOURCE = (Path(__file__).parent / "programs.txt").read_text(encoding="utf-8")
PROGRAMS = script(SOURCE)
SAMPLES = {
    "int": [0, 3, -7, 2**63 - 1],
    "float": [0.0, -0.0, 1.5, -4.0, 0.1],
    "str": ["a", "b", "z"],
    "Optional[str]": [None, "a", "z"],
    "List[str]": [[], ["a", "bb"], ["a", "", "a", "cc", "a", ""]],
    "Dict[str, Any]": [{"a": 5, "b": "x", "c": [1, 2], "d": 1.5}],
    "Dict[str, int]": [{}, {"a": 3}, {"b": -1, "a": 3, "c": 3, "d": 99}],
}
# torch raises one class for all failures; its message tells them apart.
FAILURES = {
    KeyError: "KeyError|dictionary is empty",
    IndexError: "out of range|pop from empty|basic_string::at",
    ZeroDivisionError: "division by 0|negative power",
    ValueError: "ValueError|Expected 2 elements|not in list|empty sequence",
    RuntimeError: "AssertionError",
}


def assert_same(function, *calls, show=repr):
    data = archive(function)
    ours, theirs = load(io.BytesIO(data)), jit.load(io.BytesIO(data))
    for arguments in calls:
        try:
            result = ours(*arguments)
        except tuple(FAILURES) as error:
            message = next(text for cls, text in FAILURES.items() if isinstance(error, cls))
            with pytest.raises((RuntimeError, torch.jit.Error), match=message):
                theirs(*arguments)
        else:
            assert show(result) == show(theirs(*arguments)), arguments


@pytest.mark.parametrize("name", re.findall(r"^def (\w+)", SOURCE, re.MULTILINE))
def test_programs(name):
    function = getattr(PROGRAMS, name)
    samples = [SAMPLES[argument.type.annotation_str] for argument in function.schema.arguments]
    assert_same(function, *product(*samples))


def test_a_raise_keeps_its_class_and_message():
    with pytest.raises(ValueError, match=r"^no z among 1 keys$"):
        load(io.BytesIO(archive(PROGRAMS.raises)))({"a": 1}, "z")


STATEMENTS = [
    *["d[{k}] = {n}"] * 6,
    *["log.append(d.setdefault({k}, {n}))"] * 2,
    "log.append(d.get({k}, -1))",
    "log.append(d.pop({k}, -1))",
    "log.append(int({k} in d))",
    "log.append(len(d))",
    "log.append(d[{k}])",
    "log.append(d.popitem()[1])",
    "del d[{k}]",
    "d = d.copy()",
    "d.update({{{k}: {n}, k0: 0}})",
    "d.clear()",
]
ones = torch.ones(1)
KEYS = {
    "str": ["", "a", "b", "A"],
    "int": [0, 1, -1, 2**63 - 1],
    "bool": [True, False, True, False],
    "float": [0.0, -0.0, 1.5, float("inf")],
    "complex": [0j, 1j, 1 + 0j, 1j],
    "Tensor": [ones, ones.view(1), ones.clone(), ones],
}


def generated(key_type, seed):
    rng = random.Random(seed)
    body = [rng.choice(STATEMENTS).format(k=f"k{rng.randrange(4)}", n=n) for n in range(12)]
    return "\n    ".join(
        [
            f"def f({', '.join(f'k{n}: {key_type}' for n in range(4))}):",
            f"d: Dict[{key_type}, int] = {{k3: 0, k2: 1}}",
            "log: List[int] = []",
            *body,
            "return log, d.keys(), d.values(), d.items()\n",
        ]
    )


def by_identity(result):
    return result[0], [*map(id, result[1])], result[2]


@pytest.mark.parametrize("key_type", KEYS)
def test_generated_programs(key_type):
    for seed in range(60):
        function = script(generated(key_type, seed)).f
        assert_same(function, KEYS[key_type], show=by_identity if key_type == "Tensor" else repr)


MIXED = [
    *[
        "xs.append({e})",
        "xs.insert({i}, {e})",
        "xs.extend([{e}, {e}])",
        "xs += ys.copy()",
        "xs *= {i} % 3",
    ],
    *[
        "xs[{i}] = {e}",
        "del xs[{i}]",
        "ys.append(xs.pop({i}))",
        "ys.append(xs[{i}])",
        "xs.reverse()",
    ],
    *["xs.remove({e})", "xs.sort(reverse=n > 0)", "ys = sorted(xs)", "ys = xs + ys", "ys = xs"],
    *[
        "ys = xs[{i}:]",
        "ys = xs[:{i}:2]",
        "ys = xs[::-1]",
        "ys = list(xs) * abs({i})",
        "ys = xs.copy()",
    ],
    *["n += xs.count({e})", "n += xs.index({e})", "n += int(xs == ys) + 2 * int(xs != [{e}])"],
    *["ys.clear()", "n = n * 4611686018427387904 + {i}", "n = n // 3 - n % 5 + len(xs)"],
    *["s += '{{}},'.format(n) + str(len(s))", "s = s.upper()[1:]", "s = '-'.join(s.split(','))"],
    *["n += s.find('1') + int(s < 'A')", "s = s.replace('-', '\u00e9').strip('0')[:0] + 'z'"],
    *["d[s] = xs", "ys = d.get(s, ys)", "ys = d.pop(s, xs)", "d.setdefault('k', ys).append({e})"],
    "for key, row in d.items():\n        n += len(key) * len(row)",
]
ELEMENTS = {
    "int": (
        [0, 5, -3],
        [
            "n += sum(xs) + min(xs)",
            "n += int({e} in xs) + int(any(xs)) + int(all(xs))",
            "ys = max(xs, ys).copy()",
        ],
    ),
    "float": ([0.1, -0.0, 2.5], ["s += str(sum(xs)) + str(max(xs))", "n += int({e} in xs)"]),
    "bool": ([True, False, True], ["n += sum(xs) + int(all(xs)) + int(min(xs))"]),
    "str": (["", "b", "\u00e9"], ["n += int({e} in xs) + int(any(xs))", "s = s.join(xs)[:0]"]),
    "Tensor": ([ones, ones.clone(), ones * 2], ["xs = [x + n % 2 for x in xs]"]),
}


@pytest.mark.parametrize("element", ELEMENTS)
def test_generated_programs_on_lists_strings_and_dicts(element):
    values, more = ELEMENTS[element]
    for seed in range(100):
        rng = random.Random(seed)
        body = [
            rng.choice(MIXED + more * 2).format(e=rng.choice("abc"), i=rng.randint(-3, 3))
            for _ in range(8)
        ]
        lines = [
            f"def f(a: {element}, b: {element}, c: {element}, n: int, s: str):",
            "xs, ys = [a, b, c, a], [c]",
            "d = {'j': [b]}",
            *body,
            "return xs, ys, d, n, s\n",
        ]
        assert_same(script("\n    ".join(lines)).f, (*values, seed % 2, "a,b"))


@pytest.mark.parametrize(
    "test",
    [
        "a is b",
        "a is a",
        "[a] == [b]",
        "a in [a]",
        "[torch.ones(1)] == [torch.ones(1)]",
        "str([a, b])",
    ],
)
def test_identity_and_equality_are_torchs(test):
    function = script(f"def f(a: float, b: float):\n    return {test}\n").f
    assert_same(function, (0.0, -0.0), (1.5, 1.5), (float("nan"), 1.0))


TEXTS = ["", "ab c", "h\u00e9llo w\u00e0", "\u043f\u0440\u0438\u0445 \u2028x", "\U0001f600,\u00e9,"]


@pytest.mark.parametrize(
    "result",
    [
        *("s[:2]", "s[1:-1]", "s[::-1]", "s[::-1][::-1]", "s[-1:] + s[:1]", "s[:2] + s[2:]"),
        *(
            "s[2]",
            "s[-9]",
            "''.join(list(s))",
            "'-'.join([c for c in s])",
            "s[:2].join([s[2:], s])",
        ),
        *("'|'.join(s.split())", "'|'.join(s.split(None, 1))", "'|'.join(s[2:].split(',', 1))"),
        *(
            "'|'.join(s.split(s[2:3] + ''))",
            "'{}{}'.format(s[:2], s[2:])",
            "'%s%s' % (s[:2], s[2:])",
        ),
        *("s[2:].upper()", "s.strip(s[:2])", "s.replace(s[1:2] + s[2:3], '.', 1)", "chr(200)"),
        *("s[2:].ljust(9)", "str(s.find(s[2:]))", "str(s[:2] == 'he')", "str(s[2:].isalpha())"),
        *("str(s[:2] + s[2:] in {s: 1})", "str(s[:2] < s[2:])", "'\u00e9' + s"),
    ],
)
def test_a_string_is_its_bytes(result):
    function = script(f"def f(s: str):\n    return [ord(c) for c in {result}]\n").f
    assert_same(function, *zip(TEXTS))


@pytest.mark.parametrize("make", ["tensor", "as_tensor"])
@pytest.mark.parametrize("dtype", ["float64", "int64", "uint8", "bool", "float16"])
def test_a_list_becomes_a_tensor_by_way_of_its_own_dtype(make, dtype):
    for element, values in {"float": [1.1, 3.0, 0.0], "int": [256, -1, 2**24 + 1]}.items():
        source = (
            f"def f(xs: List[{element}], dtype: int):\n    return torch.{make}(xs, dtype=dtype)\n"
        )
        calls = [(it, getattr(torch, dtype)) for it in (values, [])]
        assert_same(script(source).f, *calls, show=lambda made: (made.dtype, made.tolist()))

"""Generated programs that branch, loop and leave early, against torch's own interpreter."""

import io
import random
import re

import pytest
import torch

from dict_runtime.script import load
from tests.torchscript import archive, jit

pytestmark = pytest.mark.filterwarnings("ignore")  # torch deprecates TorchScript

# On about one program in 200, torch's interpreter loses a loop's variable. None of these is one.
SEEDS = range(100)
# `<int>` stands for any of the forms of an int, and `<=int>` for one of its variables.
VARIABLES = {"int": "ijk", "float": "fg", "bool": "pq", "tensor": "xyz", "list": "uv", "maybe": "m"}
FORMS = {
    "int": [
        *("3", "-2", "(<int> + <int>)", "(<int> * <int>)", "(<int> // 3)", "(<int> % 5)"),
        *("len(<list>)", "(<int> if <bool> else <int>)", "min(<int>, <int>)", "int(<bool>)"),
        *("logged(log, <int>)", "<tensor>.size(0)", "pair(<int>, <tensor>)[0]", "or_zero(<maybe>)"),
        *("sum(<list>)", "counter.bump(<int>)", "counter.count"),
    ],
    "float": [
        *("0.5", "(<float> - <int>)", "(<float> * 0.25)", "(<int> / 4)", "float(<tensor>.sum())"),
        *("(<float> if <bool> else <float>)", "max(<float>, <float>)"),
    ],
    "bool": [
        *("(<int> < <int>)", "(<float> >= <float>)", "(not <bool>)", "(<bool> and <bool>)"),
        *("(<bool> or <bool>)", "(<int> in <list>)", "bool(<tensor>.sum() > 2)", "(m is None)"),
        "(m is not None and m > <int>)",
    ],
    "tensor": [
        *("(<tensor> + <tensor>)", "(<tensor> * <float>)", "(<int> % 7 - <tensor>)"),
        *("(<tensor> if <bool> else <tensor>)", "<tensor>.add_(1)", "<tensor>.clone()"),
        *("torch.stack([<tensor>, <tensor>]).mean(0)", "pair(<int>, <tensor>)[1]", "<tensor>[:]"),
    ],
    "list": [
        *("[<int>, <int>]", "<list>[1:]", "(<list> + [<int>])", "(<list> if <bool> else <list>)"),
        "[it + <int> for it in <list>[:3]]",
    ],
    "maybe": ["none()", "(<int> if <bool> else None)"],
}
STATEMENTS = [
    *(f"<={kind}> = <{kind}>" for kind in VARIABLES if kind != "maybe"),
    *("<=int> += <int>", "<=tensor> += <tensor>", "<=tensor>[0] = <float>", "log.append(<int>)"),
    *("i, j = j, i", "i, j, k = j, k, <int>", "x, y = y, <tensor>", "u, v = v, u", "y, z = z, y"),
    *("<=list>.append(<int>)", "counter.count = <int>"),
    "<=int>, <=tensor> = pair(<int>, <tensor>)",
    "t = <tensor> * 2\nlog.append(<int>)\n<=tensor> = t + <tensor>",
]
HEADINGS = [
    *("if <bool>:", "if <bool>:", "if m is not None:", "for n in range(<int> % 4):"),
    *("for <=int> in range(3, <int> % 3, -1):", "for <=int> in <list>[:3]:"),
    *("for n, <=tensor> in enumerate([<tensor>, <tensor>]):", "while counter.tick() and <bool>:"),
    "for <=int>, <=float> in zip(<list>[:3], [<float>, <float>]):",
]
RESULT = "return <int>, <float>, <bool>, <tensor>, <list>, log, counter.count"
PRELUDE = """
def f(i: int, f: float, p: bool, x: Tensor, u: List[int], m: Optional[int]):
    j, k, g, q, y, z, v = 1, i + 2, 1.5, not p, x + 1, x, [4]
    log: List[int] = []
    counter = Counter()
"""


def logged(log: list[int], n: int) -> int:
    log.append(n)
    return len(log)


def pair(n: int, x: torch.Tensor) -> tuple[int, torch.Tensor]:
    return n + 1, x


def none() -> int | None:
    return None


def or_zero(n: int | None) -> int:
    return 0 if n is None else n


class Counter:
    def __init__(self):
        self.count = 0
        self.ticks = 0

    def bump(self, n: int) -> int:
        self.count += n % 3
        return self.count

    def tick(self) -> bool:
        self.ticks += 1
        return self.ticks < 12


class Writer(random.Random):
    def filled(self, template, depth=2):
        def part(hole):
            is_variable = hole[1] or not depth or self.random() < 0.4
            if is_variable:
                return self.choice(VARIABLES[hole[2]])
            return self.filled(self.choice(FORMS[hole[2]]), depth - 1)

        return re.sub(r"<(=?)([a-z]+)>", part, template)

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.randint(1, 4)):
            if depth and self.random() < 0.45:
                heading = self.filled(self.choice(HEADINGS))
                is_branch = heading.startswith("if")
                lines += [heading, *self.indented(depth - 1, in_loop or not is_branch)]
                if is_branch and self.random() < 0.5:
                    lines += ["else:", *self.indented(depth - 1, in_loop)]
            elif self.random() < 0.2:
                leave = self.choice(
                    [RESULT, "raise Exception('out')", *["break", "continue"] * 2 * in_loop]
                )
                lines += [self.filled("if <bool>:"), "    " + self.filled(leave)]
            else:
                lines += self.filled(self.choice(STATEMENTS)).splitlines()
        return lines

    def indented(self, depth, in_loop):
        return ["    " + line for line in self.block(depth, in_loop)]


def program(seed):
    writer = Writer(seed)
    lines = [*writer.indented(3, False), *writer.indented(2, False), "    " + writer.filled(RESULT)]
    return PRELUDE + "\n".join(lines) + "\n"


def saved(source):
    jit.script(Counter)
    return archive(torch.jit.CompilationUnit(source).f)  # which finds the names above


def outcome(function, seed):
    rng = random.Random(seed)
    x = torch.tensor([rng.random(), 1.0], dtype=torch.float64)
    arguments = rng.randint(-3, 5), rng.random(), seed % 2 == 0, x, [1, 2, 3], rng.choice([None, 2])
    try:
        result = function(*arguments)
    except Exception as error:
        if not str(error).strip().endswith("Exception: out") and error.args != ("out",):
            raise
        return "raised"
    return repr([it.tolist() if torch.is_tensor(it) else it for it in (*result, x)])


def test_generated_programs():
    for seed in SEEDS:
        data = saved(program(seed))
        ours, theirs = load(io.BytesIO(data)), jit.load(io.BytesIO(data))
        for inputs in range(4):
            with torch.jit.optimized_execution(False):
                expected = outcome(theirs, inputs)
            assert outcome(ours, inputs) == expected, program(seed)

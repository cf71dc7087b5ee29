"""TorchScript archives, beside `torch.jit.load`. Both run on one thread, with no gradients."""

import io
import os
import tempfile
import warnings
from importlib.metadata import distribution

import torch
from torch import nn

from dict_runtime.script import load
from tests.benchmarks.containers import rng, word
from tests.benchmarks.copies import call
from tests.benchmarks.harness import SIZES, Case, duration, figure
from tests.support import python
from tests.torchscript import archive, jit, script

warnings.filterwarnings("ignore", ".*(deprecated|not supported in Python)")
LOADERS = {"ours": load, "TorchScript": jit.load}
PROGRAMS = script("""
def count(words: List[str]):
    counts: Dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts

def read(d: Dict[str, int], words: List[str]):
    total = 0
    for word in words:
        total += d[word]
    return total

def encode(d: Dict[str, int], words: List[str]):
    return [d.get(word, -1) for word in words]

def invert(d: Dict[str, int]):
    return {d[key]: key for key in d.keys()}

def group(words: List[str]):
    groups: Dict[str, List[int]] = {}
    for position, word in enumerate(words):
        if word not in groups:
            empty: List[int] = []
            groups[word] = empty
        groups[word].append(position)
    return groups

def pairs(words: List[str]):
    after: Dict[str, Dict[str, float]] = {}
    for n in range(1, len(words)):
        if words[n - 1] not in after:
            after[words[n - 1]] = {words[n]: 0.0}
        row = after[words[n - 1]]
        row[words[n]] = row.get(words[n], 0.0) + 0.5
    return after

def recur(n: int):
    memo = {0: 1, 1: 1}
    for i in range(2, n):
        memo[i] = (memo[i - 1] * 3 + memo[i // 2]) % 1000003
    return memo[n - 1]

def delete(d: Dict[str, int]):
    for key in d.keys():
        if d[key] % 2 == 0:
            del d[key]
    return d

def drain(d: Dict[str, int]):
    total = 0
    while len(d) > 0:
        total += d.popitem()[1]
    return total
""")


def programs():
    """Both take plain Python arguments. A size here is a number of steps, and stops at 100,000."""
    for size in SIZES:
        steps = min(size, 100_000)
        source = {word(n): n for n in range(steps)}
        given = {"d": source, "words": rng.choices([*source][: steps // 4], k=steps), "n": steps}
        for name in "count read encode invert group pairs recur delete drain".split():  # noqa: SIM905
            function = getattr(PROGRAMS, name)
            arguments = [given[argument.name] for argument in function.schema.arguments]
            data = archive(function)
            contenders = {it: call(LOADERS[it](io.BytesIO(data)), *arguments) for it in LOADERS}
            yield Case(f"`{name}`", size, contenders, target=1)


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = 1 if before == after else 2
        self.main = nn.Sequential(
            *convolution(before, after, 3, stride), nn.ReLU(), *convolution(after, after, 3, 1)
        )
        self.side = nn.Sequential(*convolution(before, after, 1, 2) if stride > 1 else ())

    def forward(self, x):
        return torch.relu(self.main(x) + self.side(x))


def convolution(before, after, size, stride):
    return nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [*convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return archive(jit.script(nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head).eval()))


def first_result(loader, data, arguments):
    return loader(io.BytesIO(data))(*arguments)


def models():
    threads = torch.get_num_threads()
    policy = nn.Sequential(
        nn.Linear(48, 128), nn.ELU(), nn.Linear(128, 64), nn.ELU(), nn.Linear(64, 12)
    )
    encoder = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(64, 4, 128), 4, enable_nested_tensor=False
    )
    samples = {
        "silero-vad": (
            silero().read_bytes(),
            [torch.randn(1, 512), 16000],
            0.75,
        ),
        "ResNet-18": (resnet18(), [torch.randn(1, 3, 224, 224)], 0.95),
        "a traced control policy": (
            archive(jit.trace(policy, x := torch.randn(1, 48))),
            [x],
            None,
        ),
        "a small transformer": (
            archive(jit.script(encoder.eval())),
            [torch.randn(16, 1, 64)],
            None,
        ),
    }
    torch.set_num_threads(1)
    with torch.no_grad():
        for name, (data, arguments, target) in samples.items():
            firsts = {it: call(first_result, LOADERS[it], data, arguments) for it in LOADERS}
            yield Case(f"{name}: from the file to the first result", SIZES[0], firsts, target=1)
            steady = {it: call(LOADERS[it](io.BytesIO(data)), *arguments) for it in LOADERS}
            yield Case(f"{name}: a later call", SIZES[0], steady, target=target)
    torch.set_num_threads(threads)


def first_in_a_process():
    """The other rows are warm. Here each loader starts in a process that has only imported it."""
    code = """if True:
        import sys, time, torch
        from dict_runtime import script
        from tests.torchscript import jit
        torch.set_num_threads(1)
        load = script.load if sys.argv[1] == "ours" else jit.load
        start = time.perf_counter()
        with torch.no_grad():
            load(sys.argv[2])(torch.randn(1, 512), 16000)
        print(time.perf_counter() - start)
    """
    turns = [[float(python("-c", code, it, silero()).stdout) for it in LOADERS] for _ in range(5)]
    ours, theirs = map(min, zip(*turns))
    print(
        f"In a new process, silero-vad's first result takes {duration(ours)}, "
        f"which is {figure(theirs / ours)}x of TorchScript."
    )


def silero():
    return distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")


def memory():
    code = """if True:
        import re, sys
        from dict_runtime import script
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        model = script.load(sys.argv[1])
        print(peak() - before)
    """
    with tempfile.NamedTemporaryFile() as file:
        jit.save(jit.script(nn.Linear(10_000, 10_000)), file.name)
        peak, size = int(python("-c", code, file.name).stdout) * 1024, os.path.getsize(file.name)
    print(f"To load an archive of {size / 1e6:.0f} MB adds {peak / 1e6:.0f} MB to the peak memory.")

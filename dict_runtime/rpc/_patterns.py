"""Patterns that name several workers, such as `trainer*` and `node[0-3,8]`."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Final

from dict_runtime.rpc._errors import ClusterFileError
from dict_runtime.rpc._names import natural_key
from dict_runtime.rpc._worker import MAX_WORKERS
from ivalue.runtime import show

MAX_PATTERN: Final = 200

# Without a dash or a comma, `[01]` is a choice of one character, as in a shell.
_RANGES: Final = re.compile(
    r"\[(?=[0-9 ]*[-,])( *[0-9]+(?:-[0-9]+)?(?: *, *[0-9]+(?:-[0-9]+)?)* *)\]"
)


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def spell_out_ranges(pattern: str) -> list[str]:
    """One name, or one pattern, for each choice of the numbers in the ranges."""
    if len(pattern) > MAX_PATTERN:
        raise ClusterFileError(f"a pattern has at most {MAX_PATTERN} characters")
    parts = _RANGES.split(pattern)
    choices = [_numbers(part) if position % 2 else [part] for position, part in enumerate(parts)]
    if prod(map(len, choices)) > MAX_WORKERS:
        raise _too_many()
    return [*map("".join, product(*choices))]


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if fnmatch.fnmatchcase(name, pattern)]


def in_turn(names: Iterable[str]) -> list[str]:
    """The order given, but with numbers rising: a tool that sorts keys puts `s10` before `s2`."""
    by_stem = defaultdict(list)
    for name in names:
        by_stem[natural_key(name)[0]].append(name)
    return [name for alike in by_stem.values() for name in sorted(alike, key=natural_key)]


def _numbers(ranges: str) -> list[str]:
    """As in Slurm, `08-10` keeps its zeros."""
    numbers: list[str] = []
    for span in ranges.replace(" ", "").split(","):
        first, _, last = span.partition("-")
        size = int(last or first) - int(first) + 1
        if size < 1:
            raise ClusterFileError(f"the range {show(span)} runs backwards")
        if len(numbers) + size > MAX_WORKERS:
            raise _too_many()
        numbers += [str(int(first) + step).zfill(len(first)) for step in range(size)]
    return numbers


def _too_many() -> ClusterFileError:
    return ClusterFileError(f"these ranges name more than {MAX_WORKERS:,} workers")

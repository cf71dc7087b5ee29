"""Patterns that name several workers, such as `trainer*` and `node[0-3,8]`."""

import re
from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Final

from dict_runtime.rpc._errors import ClusterFileError
from dict_runtime.rpc._names import grouped, natural_key, stem
from dict_runtime.rpc._worker import MAX_WORKERS
from ivalue.runtime import show

MAX_PATTERN: Final = 200
_TOO_MANY: Final = f"these ranges name more than {MAX_WORKERS:,} workers"

_BRACKETS: Final = re.compile(r"(\[!?\]?[^\]]*\])")  # as fnmatch finds them
_SPAN: Final = r" *[0-9]+ *(?:[-\u2013] *[0-9]+ *)?"  # editors turn a hyphen into an en dash
_RANGES: Final = re.compile(rf"\[(?=.*[-\u2013,]){_SPAN}(?:,{_SPAN})*(?:, *)?\]")
# A choice of one character, as in a shell. fnmatch would take anything for one, even `[0..11]`.
_LETTERS: Final = "(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[A-Za-z_])*+"
_CHOICE: Final = re.compile(
    rf"\[!?(?:{_LETTERS}(?:[0-9]-[0-9]|[0-9]*){_LETTERS}|\w(?:, ?\w)+|[-_:*?[]+)\]"
)


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def spell_out_ranges(pattern: str) -> list[str]:
    """One name, or one pattern, for each choice of the numbers in the ranges."""
    if len(pattern) > MAX_PATTERN:
        raise ClusterFileError(f"a pattern has at most {MAX_PATTERN} characters")
    choices = [*map(_spell_out, _BRACKETS.split(pattern))]
    if prod(map(len, choices)) > MAX_WORKERS:
        raise ClusterFileError(_TOO_MANY)
    return [*map("".join, product(*choices))]


def as_slurm_reads(pattern: str) -> str:
    """`node[12]` is node1 and node2 to a shell and to us, but node12 to Slurm."""
    return re.sub(r"\[([0-9]{2,})\]", r"\1", pattern)


def in_turn(names: Iterable[str]) -> list[str]:
    """The order given, but with numbers rising: a tool that sorts keys puts `s10` before `s2`."""
    by_stem = grouped(names, stem)
    return [name for alike in by_stem.values() for name in sorted(alike, key=natural_key)]


def _spell_out(part: str) -> list[str]:
    if _RANGES.fullmatch(part):
        return _numbers(part)
    if _BRACKETS.fullmatch(part) and not _CHOICE.fullmatch(part):
        raise ClusterFileError(
            f"{show(part)} is neither a range nor a choice of one character; "
            "write numbers as in [0-7] or [0-3,8], and characters as in [ab] or [a-f]"
        )
    return [part]


def _numbers(ranges: str) -> list[str]:
    """As in Slurm, `08-10` keeps its zeros."""
    numbers: list[str] = []
    for first, last in re.findall("([0-9]+)(?:[^0-9,]+([0-9]+))?", ranges):
        size = int(last or first) - int(first) + 1
        if size < 1:
            raise ClusterFileError(f"the range '{first}-{last}' runs backwards")
        if len(numbers) + size > MAX_WORKERS:
            raise ClusterFileError(_TOO_MANY)
        numbers += [str(int(first) + step).zfill(len(first)) for step in range(size)]
    return numbers

"""Workers' names: which are valid, how they sort, and how many of them are written briefly."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Final

from ivalue.runtime import show

MAX_NAME: Final = 127
MAX_NUMBER: Final = 10**9  # for a rank, or the end of a name: `natural_key` reads nine digits
VALID_NAME: Final = re.compile(rf"[A-Za-z0-9_:-]{{1,{MAX_NAME}}}")


def label(name: str) -> str:
    """A name that is safe to print: one that is not valid is quoted, with escapes."""
    return name if VALID_NAME.fullmatch(name) else show(name)


@lru_cache(maxsize=1 << 16)
def natural_key(name: str) -> tuple[str, int, str]:
    """Sorts `t2` before `t10`: the stem, the number that ends the name or -1, and the name."""
    stem = name.rstrip("0123456789")
    digits = name[len(stem) :]
    return (stem, int(digits), name) if 0 < len(digits) < 10 else (name, -1, name)


def stem(name: str) -> str:
    """A name without the number at its end, which is what replicas share."""
    return natural_key(name)[0]


def grouped[T](names: Iterable[str], key: Callable[[str], T]) -> dict[T, list[str]]:
    """The names that have each key, in the order given."""
    groups: dict[T, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def rank_key(name: str) -> tuple[list[str | int], str]:
    """Sorts by every number in a name, so `host2_gpu1` comes before `host10_gpu0`."""
    parts = re.split("([0-9]{1,100})", name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def runs(names: Iterable[str]) -> str:
    """Names with commas between. A count is `t0..t63`, and one in steps is `t0, t8, ..., t56`."""
    keys, parts, start = [*map(natural_key, names)], list[str](), 0
    while start < len(keys):
        step, end = _run_from(keys, start)
        first, last = label(keys[start][2]), label(keys[end - 1][2])
        if step == 1 and end - start > 2:
            parts.append(f"{first}..{last}")
        elif end - start > 4:
            parts += [first, label(keys[start + 1][2]), "...", last]
        else:
            parts.append(first)
            end = start + 1
        start = end
    return ", ".join(parts)


def _run_from(keys: list[tuple[str, int, str]], start: int) -> tuple[int, int]:
    """The step and the end of the names from `start` that share a stem and rise evenly."""
    (stem, number, _), end = keys[start], start + 1
    step = keys[end][1] - number if end < len(keys) and number >= 0 else 0
    while step > 0 and end < len(keys) and keys[end][:2] == (stem, number + step * (end - start)):
        end += 1
    return step, end


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

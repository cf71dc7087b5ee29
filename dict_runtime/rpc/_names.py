"""Workers' names: which are valid, how they sort, and how many of them are written briefly."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import Final

from ivalue._display import show

VALID_NAME: Final = re.compile(r"[A-Za-z0-9_:-]{1,127}")


def label(name: str) -> str:
    """A name that is safe to print: one that is not valid is quoted, with escapes."""
    return name if VALID_NAME.fullmatch(name) else show(name)


@lru_cache(maxsize=1 << 16)
def natural_key(name: str) -> tuple[str, int, str]:
    """Sorts `t2` before `t10`: the stem, the number that ends the name or -1, and the name."""
    stem = name.rstrip("0123456789")
    digits = name[len(stem) :]
    return (stem, int(digits), name) if 0 < len(digits) < 10 else (name, -1, name)


def runs(names: Iterable[str]) -> str:
    """Names with commas between, and `t0..t63` for three or more that count upwards."""

    def run(numbered: tuple[int, str]) -> object:
        stem, number, _ = natural_key(numbered[1])
        return stem, number < 0, number - numbered[0]

    parts: list[str] = []
    for _, numbered in groupby(enumerate(names), run):
        alike = [name for _, name in numbered]
        parts += [f"{label(alike[0])}..{label(alike[-1])}"] if len(alike) > 2 else map(label, alike)
    return ", ".join(parts)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

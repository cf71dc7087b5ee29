"""Reads a value of CUDA_VISIBLE_DEVICES as CUDA does."""

import re
from typing import NamedTuple

_CARD = re.compile(r"[0-9]{1,9}|(?:GPU|MIG)-[\w/-]+", re.ASCII)
_HIDES_THE_REST = re.compile(r"-[0-9]+|NoDevFiles")  # the second is how Slurm says "none"


class Visible(NamedTuple):
    cards: tuple[str, ...]  # `cuda:N` is the Nth of these
    stray: str | None  # an entry that CUDA stops at, though it was not meant to


def read_visible(text: str) -> Visible:
    """CUDA numbers the entries in order, and stops at the first that is not valid."""
    cards: list[str] = []
    entries = [entry.strip() for entry in text.rstrip(", \t\r\n").split(",")]
    for entry in entries if entries != [""] else ():
        if not _CARD.fullmatch(entry):
            return Visible(tuple(cards), None if _HIDES_THE_REST.fullmatch(entry) else entry)
        cards.append(str(int(entry)) if entry.isdigit() else entry)
    return Visible(tuple(cards), None)

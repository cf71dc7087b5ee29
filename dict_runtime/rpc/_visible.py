"""Reads a value of CUDA_VISIBLE_DEVICES as torch does."""

import re
from typing import NamedTuple

from ivalue.runtime import clip, show

_NUMBER = re.compile(r"[+-]?[0-9]{1,100}")  # torch reads the digits, and ignores what follows them
_UUID = re.compile(r"(?:GPU|MIG)-[\w/-]+", re.ASCII)
_HIDES_THE_REST = re.compile(r"-[1-9][0-9]*|NoDevFiles")  # the second is how Slurm says "none"


class Visible(NamedTuple):
    cards: tuple[str, ...]  # `cuda:N` is the Nth of these
    slip: str | None  # what torch reads in a way that was surely not meant


def read_visible(text: str) -> Visible:
    """The first entry decides whether all are numbers, UUIDs or MIG ids. Another ends the list."""
    prefix = text[:4] if text.startswith(("GPU-", "MIG-")) else None
    cards: dict[str, None] = {}
    slip = None
    entries = text.split(",")
    for position, entry in enumerate(entries):
        card = (entry if entry.startswith(prefix) else None) if prefix else _card_number(entry)
        if card is None:
            rest = "".join(entries[position:]).strip()
            if rest and not _HIDES_THE_REST.fullmatch(entry.strip()):
                slip = f"has {show(entry)} in visible, and torch ignores everything from there on"
            break
        if card in cards:
            return Visible((), f"has card {clip(card)} more than once in visible, which hides all")
        if not (_UUID.fullmatch(entry) if prefix else entry.strip().isdigit()):
            slip = f"has {show(entry)} in visible, which is neither a number nor a UUID"
        cards[card] = None
    return Visible(tuple(cards), slip)


def _card_number(entry: str) -> str | None:
    digits = _NUMBER.match(entry.strip())
    return str(int(digits[0])) if digits and int(digits[0]) >= 0 else None

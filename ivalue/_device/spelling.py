"""How devices are spelt: torch's grammar, and what people type."""

import re
import sys

from ivalue._support.display import show
from ivalue._support.errors import ParseError, nearest

# A type's position is torch's number for it, and is part of the device hash.
DEVICE_TYPES = (
    *("cpu", "cuda", "mkldnn", "opengl", "opencl", "ideep", "hip", "fpga", "maia", "xla", "vulkan"),
    *("metal", "xpu", "mps", "meta", "hpu", "ve", "lazy", "ipu", "mtia", "privateuseone"),
)
# A vendor's backend renames torch's last type, so all of these have its number.
VENDOR_TYPES = ("npu", "mlu", "musa", "sdaa")
MAX_INDEX = 65534

_MAX_LENGTH = 100
_STRICT = re.compile(r"(?P<type>[a-z_]+)(?::(?P<index>0|[1-9][0-9]*))?")
_LENIENT = re.compile(
    r"""
    (?: /(?:device:)? )?
    (?P<type>[a-z_]+)
    (?: (?: : | (?P<bracket>\() ) (?P<index>[0-9]+) (?(bracket)\)) )?
    """,
    re.VERBOSE,
)
_NEAR_MISS = re.compile(r"(?P<type>[a-z]+)(?:(?:[-_]|[ :=]*)(?P<index>[0-9]+))?")

Parts = tuple[str, int | None]


def read_strictly(text: str) -> Parts:
    """The type and index that `text` spells in torch's grammar."""
    return _known(_match(_STRICT, text), text)


def read_leniently(text: str) -> Parts:
    """The type and index that a person means by `text`."""
    return _known(_match_loosely(_LENIENT, text), text)


def type_number(type: str) -> int:
    """torch's number for a known type."""
    return DEVICE_TYPES.index(type if type in DEVICE_TYPES else "privateuseone")


def _known_types() -> tuple[str, ...]:
    """Ours, and the name that a backend has given to `privateuseone` in this process."""
    ask = getattr(sys.modules.get("torch._C"), "_get_privateuse1_backend_name", None)
    return tuple(dict.fromkeys([*DEVICE_TYPES, *VENDOR_TYPES, *([ask()] if ask else [])]))


def spell(type: str, index: int | None) -> str:
    return type if index is None else f"{type}:{index}"


def _match(grammar: re.Pattern[str], text: str) -> Parts | None:
    found = grammar.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if found is None:
        return None
    return found["type"], int(found["index"]) if found["index"] else None


def _match_loosely(grammar: re.Pattern[str], text: str) -> Parts | None:
    text = text.strip().lower()
    parts = _match(grammar, f"cuda:{text}" if text.isdigit() else text)
    return ("cuda", parts[1]) if parts and parts[0] == "gpu" else parts


def _known(parts: Parts | None, text: str) -> Parts:
    if parts and parts[0] in _known_types():
        return parts
    raise ParseError(f"{show(text)} is not a device; {_advice(text)}")


def _advice(text: str) -> str:
    parts = _match_loosely(_LENIENT, text) or _match_loosely(_NEAR_MISS, text)
    if parts is None:
        return f"write a type and an optional index from 0 to {MAX_INDEX}, as in 'cpu' or 'cuda:0'"
    if type := nearest(parts[0], _known_types()):
        return f"did you mean {spell(type, parts[1])!r}?"
    return f"the types are {', '.join(_known_types())}"

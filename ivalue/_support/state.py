"""Where an instance keeps its state."""

from types import BuiltinFunctionType
from typing import Any, Final

_HEAP_TYPE: Final = 1 << 9  # a flag of every class that is written in Python, and of some others


def split_state(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of what `object.__getstate__` gives, the attributes in `__dict__`, and those in slots."""
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return in_dict or {}, in_slots or {}


def is_written_in_python(cls: type) -> bool:
    """Whether this class, apart from its bases, can keep state only in attributes."""
    has_native_new = isinstance(vars(cls).get("__new__"), BuiltinFunctionType)
    return bool(cls.__flags__ & _HEAP_TYPE) and not has_native_new

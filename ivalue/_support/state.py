"""The attributes of an instance, in the form that `object.__getstate__` gives them."""

from typing import Any


def split_state(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that are in `__dict__`, and those that are in slots."""
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return in_dict or {}, in_slots or {}

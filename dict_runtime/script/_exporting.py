"""Runs a method so that `torch.export` can follow it."""

import warnings
from collections.abc import Iterator
from typing import Any

from dict_runtime.script._objects import Object
from dict_runtime.script._program import Function


def run_for_export(method: Function, owner: Any, values: list[object]) -> object:
    """An exported program keeps state only in buffers. torch would warn, but cannot see ours."""
    before = dict(_state(owner, "self"))
    result = method.run(owner, *values)
    if changed := [path for path, it in _state(owner, "self") if before.get(path, ...) is not it]:
        warnings.warn(
            f"the exported program will not keep {', '.join(changed[:5])} from call to call; "
            "export a submodule that takes its state as an argument",
            stacklevel=2,
        )
    return result


def _state(value: Any, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, Object):
        value = value._attributes | vars(value).get("_modules", {})
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _state(member, f"{path}.{key}")

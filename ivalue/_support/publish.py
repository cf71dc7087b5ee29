"""Public names belong to their package."""

import inspect
import sys
from types import FunctionType
from typing import Any

_source_files: dict[type, str | None] = {}
_getfile = inspect.getfile


def publish(namespace: dict[str, Any]) -> None:
    """Make reprs, tracebacks and pickles name the package, so that private modules can move."""
    for name in namespace["__all__"]:
        member = namespace[name]
        if isinstance(member, type | FunctionType) and "._" in member.__module__:
            first_line = vars(member).get("__firstlineno__")
            if isinstance(member, type):
                _source_files[member] = sys.modules[member.__module__].__file__
            member.__module__ = namespace["__name__"]
            if first_line:  # which Python drops when a class changes its module
                member.__firstlineno__ = first_line  # type: ignore[union-attr]


def getfile(object: Any) -> str:
    """`inspect.getfile`, which also knows where the published classes are written."""
    published = isinstance(object, type) and _source_files.get(object)
    return published or _getfile(object)


# `inspect` looks for a class in the file of its `__module__`, and has no hook for doing otherwise.
inspect.getfile = getfile

"""Public names belong to their package."""

from types import FunctionType
from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Make reprs, tracebacks and pickles name the package, so that private modules can move."""
    for name in namespace["__all__"]:
        member = namespace[name]
        if isinstance(member, type | FunctionType) and "._" in member.__module__:
            member.__module__ = namespace["__name__"]

"""Finds a class such as `Dict[str, int]` by its name, as the picklers that go by names ask."""

from contextlib import suppress

from dict_runtime._containers.dict import Dict
from dict_runtime._containers.list import List
from ivalue import Error, parse_type


def class_named(name: str) -> type:
    """The `__getattr__` of the package."""
    for origin in (it for it in (Dict, List) if name.startswith(f"{it.__name__}[")):
        with suppress(Error):
            return origin.of(*parse_type(name).children)
        # It names a class of the user's, so it can only be one that this process has made.
        if found := [cls for cls in origin.__subclasses__() if cls.__qualname__ == name]:
            return found[-1]
    raise AttributeError(f"module 'dict_runtime' has no attribute {name!r}")

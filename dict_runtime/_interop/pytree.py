"""Our containers as nodes of a pytree: the nested values that torch and JAX map functions over."""

from collections.abc import Callable
from operator import is_
from typing import Any

from dict_runtime._containers import Dict, attributes_of, blank, filled, is_ordinary_dict
from ivalue import Error
from ivalue.runtime import ANY


def node_attributes(container: Any) -> Any:
    """What a subclass needs to work. Ours drop their `_metadata`, as an OrderedDict does."""
    return None if container._is_ours else attributes_of(container)


def with_paths(
    flatten: Callable[[Any], Any], index_step: type, key_step: type
) -> Callable[[Any], tuple[list[Any], object]]:
    """`flatten`, with each member's step in a path. A node ends with its keys, or None."""

    def flatten_with_paths(container: Any) -> tuple[list[Any], object]:
        members, node = flatten(container)
        keys = node[-1]
        steps = map(index_step, range(len(members))) if keys is None else map(key_step, keys)
        return [*zip(steps, members)], node

    return flatten_with_paths


def rebuild(cls: Any, attributes: object, keys: list[Any] | None, members: list[Any]) -> Any:
    """A `cls` if it takes the members unchanged, and else a plain container of them."""
    try:
        if keys is None:
            made = stored = filled(blank(cls, attributes), members)
        else:
            made = filled(blank(cls, attributes), keys, members)
            stored = made.values()
        if all(map(is_, stored, members)):
            return made
    except Error:
        pass
    if keys is None:
        return members
    if is_ordinary_dict(blank(cls)):
        return dict(zip(keys, members))
    # A plain dict could merge these keys, or fail to hash them.
    return filled(Dict.of(cls.key_type, ANY)(), keys, members)

"""Registers our containers with JAX."""

from contextlib import suppress
from functools import partial
from typing import Any

from dict_runtime._containers import List, for_every_class, is_ordinary_dict
from dict_runtime._interop.pytree import node_attributes, rebuild, with_paths
from ivalue.runtime import token


def join_jax(jax: Any) -> None:
    tree = jax.tree_util
    flatten_with_keys = with_paths(_flatten, tree.SequenceKey, tree.DictKey)

    def register(cls: Any) -> None:
        if not hasattr(cls, "tree_flatten"):  # which is how a subclass registers itself
            tree.register_pytree_with_keys(
                cls, flatten_with_keys, partial(_unflatten, cls), _flatten
            )

    for_every_class(register)


def _flatten(container: Any) -> tuple[list[Any], tuple[Any, ...]]:
    """The members, and the node: the attributes, what tells the keys apart, and the keys."""
    if isinstance(container, List):
        return list(container), (node_attributes(container), None, None)
    keys = tuple(container)
    with suppress(TypeError, ValueError, RuntimeError):  # as JAX does for a dict, where it can
        keys = tuple(sorted(keys))
    tokens = None if is_ordinary_dict(container) else tuple(map(token, keys))
    return [container[key] for key in keys], (node_attributes(container), tokens, keys)


def _unflatten(cls: Any, node: tuple[Any, ...], members: Any) -> Any:
    attributes, _, keys = node
    return rebuild(cls, attributes, None if keys is None else list(keys), list(members))

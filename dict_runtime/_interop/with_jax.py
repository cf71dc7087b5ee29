"""Registers our containers with JAX."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import field, frozen

from dict_runtime._containers import List, for_every_class, is_ordinary_dict
from dict_runtime._interop.pytree import node_attributes, rebuild, with_paths
from ivalue import fingerprint
from ivalue.runtime import token


def register_our_containers(jax: Any) -> None:
    tree = jax.tree_util
    flatten_with_keys = with_paths(_flatten, tree.SequenceKey, tree.DictKey)

    def register(cls: Any) -> None:
        if not hasattr(cls, "tree_flatten"):  # which is how a subclass registers itself
            tree.register_pytree_with_keys(
                cls, flatten_with_keys, partial(_unflatten, cls), _flatten
            )

    for_every_class(register)


@frozen
class _Attributes:
    """A subclass's attributes. `jit` keeps these, and traces again only if the next ones differ."""

    state: object = field(eq=False)
    snapshot: object

    @staticmethod
    def of(container: Any) -> _Attributes | None:
        state = node_attributes(container)
        return None if state is None else _Attributes(state, _snapshot(state))


def _snapshot(value: Any) -> object:
    """Stands for `value` as it is now, whatever is written to it later."""
    if isinstance(value, list | tuple | dict):
        return type(value), *map(_snapshot, value.items() if isinstance(value, dict) else value)
    if isinstance(value, set):
        return frozenset(value)
    return (type(value), value) if isinstance(value, Hashable) else fingerprint(value)


def _flatten(container: Any) -> tuple[list[Any], tuple[Any, ...]]:
    """The members, and the node: the attributes, what tells the keys apart, and the keys."""
    if isinstance(container, List):
        return list(container), (_Attributes.of(container), None, None)
    keys = tuple(container)
    with suppress(TypeError, ValueError, RuntimeError):  # as JAX does for a dict, where it can
        keys = tuple(sorted(keys))
    tokens = None if is_ordinary_dict(container) else tuple(map(token, keys))
    return [container[key] for key in keys], (_Attributes.of(container), tokens, keys)


def _unflatten(cls: Any, node: tuple[Any, ...], members: Any) -> Any:
    attributes, _, keys = node
    state = attributes and attributes.state
    return rebuild(cls, state, None if keys is None else list(keys), list(members))

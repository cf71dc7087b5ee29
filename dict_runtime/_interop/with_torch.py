"""Registers our values with torch: its pytrees, `torch.load` and `torch.compile`."""

from functools import partial
from typing import Any, Final

from dict_runtime._containers import Container, Dict, List, for_every_class
from dict_runtime._files import ALLOWED
from dict_runtime._interop.pytree import node_attributes, rebuild, with_paths
from ivalue import Device, Tensor
from ivalue.runtime import class_name, require

# `torch.export.load` needs the classes of a program's results to exist, so keep the usual ones.
_USUAL_CLASSES: Final = (Dict[str, Tensor], List[Tensor])


def _register_our_containers(torch: Any) -> None:
    pytree = require("torch.utils._pytree")
    flatten_with_keys = with_paths(_flatten, pytree.SequenceKey, pytree.MappingKey)

    def register(cls: Any) -> None:
        pytree.register_pytree_node(
            cls,
            _flatten,
            partial(_unflatten, cls),
            serialized_type_name=class_name(cls),
            flatten_with_keys_fn=flatten_with_keys,
        )

    for_every_class(register)


def _allow_our_values_in_checkpoints(torch: Any) -> None:
    torch.serialization.add_safe_globals(ALLOWED)


def _let_scripts_name_our_types(torch: Any) -> None:
    """TorchScript then reads these names in an annotation as its own, and does not compile them."""
    for cls in (Container, Device, Tensor):
        torch.jit.unused(cls)


TORCH_HOOKS: Final = (
    _register_our_containers,
    _allow_our_values_in_checkpoints,
    _let_scripts_name_our_types,
)


def _flatten(container: Any) -> tuple[list[Any], list[Any]]:
    """The members, and the node: its attributes and keys, in a list so as to survive JSON."""
    if isinstance(container, list):
        return list(container), [node_attributes(container), None]
    return list(container.values()), [node_attributes(container), list(container)]


def _unflatten(cls: Any, members: Any, node: list[Any]) -> Any:
    return rebuild(cls, node[0], node[1], list(members))

"""Registers our values with torch: its pytrees, `torch.load` and `torch.compile`."""

from functools import partial
from typing import Any, Final

import ivalue
from dict_runtime._containers import (
    CPU,
    Container,
    Dict,
    GenericDict,
    GenericList,
    List,
    _unpickle,
    for_every_class,
)
from dict_runtime._copy import map_location
from dict_runtime._files.loading import TYPE_TAGS
from dict_runtime._interop.pytree import node_attributes, rebuild, with_paths
from ivalue import Device, IValue, Tensor, Type
from ivalue.runtime import class_name, require

_TYPE_CLASSES: Final = [
    it for it in vars(ivalue).values() if isinstance(it, type(Type)) and it is not Type
]
# What a default `torch.load` may call. Each only builds a value of ours from its arguments.
_SAFE_TO_CALL: Final = [
    _unpickle,
    ivalue._type_like,
    Dict,
    List,
    GenericDict,
    GenericList,
    Device,
    IValue,
    *_TYPE_CLASSES,
]
_BEFORE_TORCHS_OWN: Final = -1_000  # a priority among those that restore a tensor's storage


def join_torch(torch: Any) -> None:
    pytree, serialization = require("torch.utils._pytree"), torch.serialization
    flatten_with_keys = with_paths(_flatten, pytree.SequenceKey, pytree.MappingKey)

    def register(cls: Any) -> None:
        pytree.register_pytree_node(
            cls,
            _flatten,
            partial(_unflatten, cls),
            serialized_type_name=class_name(cls),
            flatten_with_keys_fn=flatten_with_keys,
        )
        if cls._is_ours:  # torch sets the state only of an instance of a class that is allowed
            serialization.add_safe_globals([cls])

    def restore_on_device(storage: object, location: object) -> object:
        """Lets a DeviceMap be a `map_location`: torch's own restorers take only strings."""
        if type(location) is Device:
            [text] = map_location({CPU: location}).values()
            return serialization.default_restore_location(storage, text)
        return None

    # `torch.export.load` needs the classes of a program's results to exist, so make the usual ones.
    usual = Dict[str, Tensor], List[Tensor]
    for_every_class(register)
    # Up to torch 2.13, a compiled `x.device in devices` skips each member that is not a constant.
    pytree.CONSTANT_NODES.add(Device)
    # TorchScript then reads these names in an annotation as its own, and does not compile them.
    for cls in (Container, Device, Tensor):
        torch.jit.unused(cls)
    serialization.add_safe_globals([*_SAFE_TO_CALL, *TYPE_TAGS, *usual])
    serialization.register_package(_BEFORE_TORCHS_OWN, lambda storage: None, restore_on_device)


def _flatten(container: Any) -> tuple[list[Any], list[Any]]:
    """The members, and the node: its attributes and keys, in a list so as to survive JSON."""
    if isinstance(container, list):
        return list(container), [node_attributes(container), None]
    return list(container.values()), [node_attributes(container), list(container)]


def _unflatten(cls: Any, members: Any, node: list[Any]) -> Any:
    return rebuild(cls, node[0], node[1], list(members))

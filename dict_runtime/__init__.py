"""Typed containers with TorchScript's rules, and device maps for PyTorch RPC."""

from typing import TYPE_CHECKING

from dict_runtime._containers import Dict, GenericDict, GenericList, List
from dict_runtime._containers import _unpickle as _unpickle
from dict_runtime._containers import class_named as _class_named
from dict_runtime._copy import convert, from_data, from_torch, to_data, to_torch
from dict_runtime._files import load, save
from dict_runtime._interop import join_libraries as _join_libraries
from dict_runtime._moving import devices_of, map_location, remap
from dict_runtime.rpc import Cluster, DeviceMap
from ivalue import Device, IValue, Key, Tensor
from ivalue.runtime import publish

__all__ = [
    "Cluster",
    "Device",
    "DeviceMap",
    "Dict",
    "GenericDict",
    "GenericList",
    "IValue",
    "Key",
    "List",
    "Tensor",
    "convert",
    "devices_of",
    "from_data",
    "from_torch",
    "load",
    "map_location",
    "remap",
    "save",
    "to_data",
    "to_torch",
]

publish(globals())
_join_libraries()

if not TYPE_CHECKING:  # which would take it to mean that any name may be imported
    __getattr__ = _class_named

"""Typed containers with TorchScript's rules, and device maps for PyTorch RPC."""

from dict_runtime._convert import convert
from dict_runtime._dict import Dict
from dict_runtime._generic_dict import GenericDict
from dict_runtime._list import List
from dict_runtime._torch import from_torch, to_torch
from dict_runtime.rpc import Cluster, DeviceMap
from ivalue import Device, IValue, Key, Tensor
from ivalue._publish import publish

__all__ = [
    "Cluster",
    "Device",
    "DeviceMap",
    "Dict",
    "GenericDict",
    "IValue",
    "Key",
    "List",
    "Tensor",
    "convert",
    "from_torch",
    "to_torch",
]

publish(globals())

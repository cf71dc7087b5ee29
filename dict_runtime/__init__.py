"""Typed containers with TorchScript's rules, and device maps for PyTorch RPC."""

from dict_runtime._containers.dict import Dict
from dict_runtime._containers.generic_dict import GenericDict
from dict_runtime._containers.list import List
from dict_runtime._copy.convert import convert
from dict_runtime._copy.torch import from_torch, to_torch
from dict_runtime.rpc import Cluster, DeviceMap
from ivalue import Device, IValue, Key, Tensor
from ivalue._support.publish import publish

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

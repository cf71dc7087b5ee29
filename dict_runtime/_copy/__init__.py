"""Deep copies, all made by the one copier."""

from dict_runtime._copy.conversion import convert
from dict_runtime._copy.moving import map_location, remap
from dict_runtime._copy.torch_bridge import from_torch, to_torch

__all__ = ["convert", "from_torch", "map_location", "remap", "to_torch"]

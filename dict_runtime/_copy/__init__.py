"""Deep copies, all made by the one copier. The rest of the package uses only these names."""

from dict_runtime._copy.conversion import convert
from dict_runtime._copy.copier import Copier
from dict_runtime._copy.data_writer import DataWriter
from dict_runtime._copy.moving import map_location, remap
from dict_runtime._copy.plain_data import from_data, to_data
from dict_runtime._copy.steps import Plan, plain_dict
from dict_runtime._copy.torch_bridge import from_torch, to_torch

__all__ = [
    "Copier",
    "DataWriter",
    "Plan",
    "convert",
    "from_data",
    "from_torch",
    "map_location",
    "plain_dict",
    "remap",
    "to_data",
    "to_torch",
]

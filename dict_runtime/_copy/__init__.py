"""Deep copies, all made by the one copier. The rest of the package uses only these names."""

from dict_runtime._copy.conversion import convert
from dict_runtime._copy.copier import Copier
from dict_runtime._copy.plain_data import from_data, to_data
from dict_runtime._copy.steps import plain_dict
from dict_runtime._copy.torch_bridge import from_torch, to_torch
from dict_runtime._copy.unions import is_alike

__all__ = [
    "Copier",
    "convert",
    "from_data",
    "from_torch",
    "is_alike",
    "plain_dict",
    "to_data",
    "to_torch",
]

"""The standard operators. To import each module here is to define its operators."""

from dict_runtime.ops._kernels import dicts, lists, others, scalars, strings
from dict_runtime.ops._kernels.define import DEFINITIONS

__all__ = ["DEFINITIONS", "dicts", "lists", "others", "scalars", "strings"]

"""The table of standard operators."""

import re
from functools import cache
from typing import Final

from dict_runtime.ops._kernels.dicts import KERNELS
from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema_parser import parse_schema
from dict_runtime.ops._table import OperatorTable

_KEY_TYPES: Final = ("bool", "int", "float", "complex", "str", "Device", "Tensor", "Any")
_KEY: Final = re.compile(r"(?<![A-Za-z])K\b")


def standard_operators() -> OperatorTable:
    """A fresh table of TorchScript's dict operators, for every key type, and those around them."""
    return _original().copy()


@cache
def _original() -> OperatorTable:
    table = OperatorTable()
    for template, kernel in KERNELS:
        for schema in _overloads(template):
            table._add(Operator(parse_schema(schema), kernel, {}, trusted=True))
    return table


def _overloads(template: str) -> list[str]:
    if not _KEY.search(template):
        return [template]
    name, signature = template.split("(", 1)
    keys = {key: key for key in _KEY_TYPES} | {"generic": "k"}
    return [f"{_KEY.sub(word, name)}({_KEY.sub(key, signature)}" for word, key in keys.items()]

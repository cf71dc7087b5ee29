"""The tables that come ready made: the standard operators, and torch's."""

from functools import cache

from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema_parser import parse_schema
from dict_runtime.ops._table import OperatorTable
from dict_runtime.ops._torch_ops import TorchLibrary


def standard_operators() -> OperatorTable:
    """A fresh table of TorchScript's operators on dicts, lists and scalars. It needs no torch."""
    return OperatorTable._over(_standard())


def torch_operators() -> OperatorTable:
    """A fresh table of the standard operators, and all the others of the installed torch."""
    return OperatorTable._over(_with_torchs())


@cache
def _standard() -> dict[str, tuple[Operator, ...]]:
    from dict_runtime.ops._kernels import DEFINITIONS  # only now, to keep the import quick

    library: dict[str, tuple[Operator, ...]] = {}
    for text, kernel, inline in DEFINITIONS:
        operator = Operator(schema := parse_schema(text), kernel, {}, trusted=True, inline=inline)
        library[schema.name] = (*library.get(schema.name, ()), operator)
    return library


@cache
def _with_torchs() -> TorchLibrary:
    return TorchLibrary(_standard())

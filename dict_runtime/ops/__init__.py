"""TorchScript's operators, for an interpreter to call boxed or unboxed."""

from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema import Argument, Schema
from dict_runtime.ops._schema_parser import parse_schema
from dict_runtime.ops._stack import construct_dict, construct_list, construct_tuple
from dict_runtime.ops._standard import standard_operators, torch_operators
from dict_runtime.ops._table import OperatorTable
from ivalue.runtime import publish

__all__ = [
    "Argument",
    "Operator",
    "OperatorTable",
    "Schema",
    "construct_dict",
    "construct_list",
    "construct_tuple",
    "parse_schema",
    "standard_operators",
    "torch_operators",
]

publish(globals())

"""The operators of the installed torch, each run by `torch.ops`."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from keyword import iskeyword
from string import ascii_letters
from typing import Any, Final

from dict_runtime._containers import List, unchecked_list
from dict_runtime._copy import convert, to_torch
from dict_runtime.ops._binding import variables
from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._schema_parser import parse_schema
from dict_runtime.ops._text import as_bytes, as_str
from ivalue import Device, DictType, ListType, ParseError, TupleType, Type, as_type
from ivalue.runtime import ANY, DEVICE, NONE, Code, alternatives, code, join, named, require

_STR: Final = as_type(str)

# `torch.ops` cannot pass their `t[]`, so they go through the function of the same name.
_FROM_LISTS: Final = ("aten::tensor", "aten::as_tensor.list")
# Python does these ten times as fast as `torch.ops`, and in a way that `torch.export` can follow.
_IN_PYTHON: Final = {
    "aten::size": "$a.shape",
    "aten::size.int": "$a.size($b)",
    "aten::dim": "$a.dim()",
    "aten::numel": "$a.numel()",
    "prim::device": "$a.device",
    "prim::is_nested": "$a.is_nested",
    "prim::requires_grad": "$a.requires_grad",
    "aten::set_grad_enabled": "{torch}.set_grad_enabled($a) and None",
}
# The commonest layers, whose functions of the same name take the same arguments, and sooner.
_AS_FUNCTIONS: Final = (
    *("aten::conv1d", "aten::conv2d", "aten::conv3d", "aten::batch_norm", "aten::layer_norm"),
    *("aten::cat", "aten::stack", "aten::relu", "aten::relu_", "aten::sigmoid", "aten::tanh"),
)


def torch_names() -> Iterator[str]:
    return (schema.name for schema in require("torch")._C._jit_get_all_schemas())


def torch_overloads(name: str, but: Collection[str]) -> Iterator[Operator]:
    """torch's overloads of `name` that we can run, except those that `but` names."""
    taken = set(but)
    is_name = all(map(str.isidentifier, parts := name.split("::"))) and len(parts) == 2
    for found in require("torch")._C._jit_get_schemas_for_operator(name) if is_name else ():
        if found.overload_name in taken:
            continue
        try:
            schema = parse_schema(str(found))
        except ParseError:  # it names a class of torch's own, a Future or the like
            continue
        if work := _work(schema):
            taken.add(schema.overload)
            yield Operator(schema, None, {}, trusted=True, inline=_giving_ours(work, schema))


def _work(schema: Schema) -> Code | None:
    """None if `torch.ops` could not run it, or would lose its write to a list or a dict."""
    torch, types = require("torch"), [argument.type for argument in schema.arguments]
    namespace, name = schema.name.split("::")
    if schema.full_name in _IN_PYTHON:
        return code(_IN_PYTHON[schema.full_name], torch=torch)
    if schema.full_name in _AS_FUNCTIONS:
        return _call(getattr(torch, name), schema)
    if schema.full_name in _FROM_LISTS:
        return _call(partial(_from_list, getattr(torch, name)), schema)
    if schema.variadic_arguments or schema.variadic_results or variables(*types):
        return None
    for argument in schema.arguments:
        if any("!" in mark and part.contains(_is_container) for part, mark in argument.aliases):
            return None
    overloads = getattr(getattr(torch.ops, namespace), name, None)
    function = getattr(overloads, schema.overload or "default", None)
    if not function or len(types) > len(ascii_letters):
        return None
    gives_text = [result.type for result in schema.results] == [_STR]
    return _call(partial(_giving_text, function.op) if gives_text else function.op, schema)


def _giving_text(function: Callable[..., str], *arguments: object, **keywords: object) -> str:
    try:
        return function(*arguments, **keywords)
    except UnicodeDecodeError as error:  # its result has a part of a character
        return as_str(error.object)


def _from_list(make: Any, data: Any, *, dtype: int | None, device: Any, **options: Any) -> Any:
    """As in torch, a list of floats becomes the default dtype, and only then the one asked for."""
    torch, element = require("torch"), data._ivalue_type
    while isinstance(element, ListType):
        element = element.element
    # An empty list has its type too.
    sample = torch.tensor({"int": 0, "bool": False, "complex": 0j}.get(str(element), 0.0))
    made = make(data, dtype=sample.dtype, device=device)
    made = made if dtype is None else torch.ops.aten.to.dtype(made, dtype)
    return made.requires_grad_() if options.get("requires_grad") else made


def _call(function: object, schema: Schema) -> Code:
    arguments = []
    for letter, argument in zip(ascii_letters, schema.arguments):
        form = "{it}"
        if argument.keyword_only:
            form = "**{{{name}: {it}}}" if iskeyword(argument.name) else f"{argument.name}={{it}}"
        passed = _for_torch(argument.type).of(f"${letter}")
        arguments.append(code(form, it=passed, name=code(repr(argument.name))))
    return code("{f}({arguments})", f=named(schema.name, function), arguments=join(", ", arguments))


def _for_torch(type: Type) -> Code:
    """How to pass `$`. C++ reads a plain list far faster than a List."""
    members = [member for member in alternatives(type) if member is not NONE]
    if type is _STR:
        return code("($ if $.isascii() else {as_bytes}($))", as_bytes=as_bytes)
    if members == [DEVICE]:
        return code("($ and $.to_torch())")
    if type.contains(lambda part: part is DEVICE or part is ANY):
        return code("{to_torch}($)", to_torch=to_torch)
    if len(members) == 1 and isinstance(members[0], ListType) and not variables(type):
        return code("(None if $ is None else [*$])" if NONE in alternatives(type) else "[*$]")
    return code("$")


def _giving_ours(work: Code, schema: Schema) -> Code:
    """`work`, with typed containers and Devices in its result."""
    results = [result.type for result in schema.results]
    result = results[0] if len(results) == 1 else TupleType(tuple(results))
    if result is DEVICE:
        return code("{Device}({work})", Device=Device, work=work)
    if isinstance(result, ListType) and not result.element.contains(_is_ours):
        return code(
            "{new}({cls}, {work})", new=unchecked_list, cls=List.of(result.element), work=work
        )
    if result.contains(_is_ours):
        return code("{convert}({work}, {result})", convert=convert, work=work, result=result)
    return work


def _is_ours(part: Type) -> bool:
    return part is DEVICE or _is_container(part)


def _is_container(part: Type) -> bool:
    return isinstance(part, ListType | DictType)

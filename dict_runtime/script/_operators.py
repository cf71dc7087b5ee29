"""Which operator a call in an archive means: by its arguments' types, and by the file's version."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, Final, NamedTuple

import torch

from dict_runtime import convert
from dict_runtime.ops import Argument, Operator, OperatorTable, standard_operators, torch_operators
from dict_runtime.script._errors import CannotRunError, needs_cpp
from dict_runtime.script._values import DEVICE, FLOAT, INT, NONE, NUMBER, STR, TENSOR
from ivalue import Error, ListType, TupleType, Type, TypeVariable

VERSIONS: Final = range(1, 11)

# Among the words of an operator's name, or of its arguments', these mean the world outside.
_OUTSIDE: Final = re.compile(r"(?<![a-z])(file|filename|filepath|path|load|save|c10d)(?![a-z])")
# The members of torch's enums that its schemas have for defaults.
_NAMED_DEFAULTS: Final = {"Mean": 1, "contiguous_format": 0, "strided": 0, "long": 4, "float": 6}


class Call(NamedTuple):
    operator: Operator
    sources: list[int | None]  # for each argument, its position among those given, if it is there
    defaults: list[object]
    types: list[Type]  # that the arguments must have


@lru_cache(maxsize=4096)
def choose(version: int, name: str, types: tuple[Type, ...], keywords: tuple[str, ...]) -> Call:
    """As in torch, the first overload that fits, or else the first that does with conversions."""
    table = _table(version)
    if not (overloads := table.overloads(name)):
        raise _missing(name)
    for converting in (False, True):
        for operator in overloads:
            if call := _fit(table, operator, types, keywords, converting):
                texts = [it.name for it in operator.schema.arguments if it.type is STR]
                if _OUTSIDE.search(" ".join([name, *texts])):
                    raise CannotRunError(f"it calls {name}, and an archive may not touch files")
                return call
    given = ", ".join(map(str, types))
    raise CannotRunError(f"no overload of {name} that we can run takes ({given})")


@lru_cache(maxsize=4096)
def is_torchs_alone(name: str) -> bool:
    """Whether no overload of `name` is a standard one. Only those can keep a list, or change it."""
    return not standard_operators().overloads(name)


def _missing(name: str) -> CannotRunError:
    library = name.partition("::")[0]
    if name.startswith("prim::PythonOp"):
        return CannotRunError("it calls back into Python; script that function, and save it again")
    if library in ("aten", "prim", "quantized", "prepacked", "mkldnn"):
        return needs_cpp(f"the operator {name}")
    return CannotRunError(
        f"the operator {name} is not registered; first import {library}, or load its library "
        "with torch.ops.load_library"
    )


def _fit(
    table: OperatorTable,
    operator: Operator,
    given: tuple[Type, ...],
    keywords: tuple[str, ...],
    converting: bool,
) -> Call | None:
    schema, count = operator.schema, len(given) - len(keywords)
    by_name = {keyword: count + position for position, keyword in enumerate(keywords)}
    call = Call(operator, [], [], [])
    for position, argument in enumerate(schema.arguments):
        is_positional = position < count and not argument.keyword_only
        source = position if is_positional else by_name.get(argument.name)
        is_generic = argument.type.contains(lambda part: isinstance(part, TypeVariable))
        if source is None:
            if argument.default is None:
                return None
            type = NONE if is_generic else argument.type
        elif is_generic or given[source].is_subtype_of(argument.type):
            type = given[source]
        elif converting and _converts(given[source], argument.type):
            type = argument.type
        else:
            return None
        call.sources.append(source)
        call.types.append(type)
    if schema.variadic_arguments:
        call.sources.extend(range(len(schema.arguments), count))
        call.types.extend(given[len(schema.arguments) : count])
    if {*call.sources} - {None} == {*range(len(given))}:
        with suppress(Error):
            left_out = zip(schema.arguments, call.sources)
            defaults = [_default(it) if source is None else None for it, source in left_out]
            resolved = table.resolve(schema.full_name, call.types)
            return call._replace(operator=resolved, defaults=defaults)
    return None


def _converts(given: Type, wanted: Type) -> bool:
    if isinstance(given, ListType | TupleType):
        lists = [it for it in (wanted, *wanted.children) if isinstance(it, ListType)]
        return bool(lists) and all(part.is_subtype_of(lists[0].element) for part in given.children)
    targets = {INT: [FLOAT], STR: [DEVICE], TENSOR: [INT, FLOAT], NUMBER: [FLOAT]}.get(given, [])
    return any(target.is_subtype_of(wanted) for target in targets)


def _default(argument: Argument) -> object:
    text = str(argument.default)
    value = _NAMED_DEFAULTS[text] if text in _NAMED_DEFAULTS else ast.literal_eval(text)
    if type(value) is int and (size := re.search(r"\[(\d+)\]", argument.spelling or "")):
        value = [value] * int(size[1])  # as in `int[2] stride=1`
    return value if value is None else convert(value, argument.type)


# What some operators meant before a given version of the format


@cache
def _table(version: int) -> OperatorTable:
    table, aten = torch_operators(), torch.ops.aten
    options = "int? dtype=None, int? layout=None, Device? device=None, bool? pin_memory=None"
    out = "*, Tensor(a!) out) -> Tensor(a!)"
    ends = "Scalar start, Scalar end, int? steps=None"
    old: list[tuple[int, str, Callable[..., object]]] = [
        (4, "div.Tensor(Tensor self, Tensor other) -> Tensor", partial(_divide, aten.div)),
        (4, "div.Scalar(Tensor self, Scalar other) -> Tensor", partial(_divide, aten.div)),
        (4, f"div.out(Tensor self, Tensor other, {out}", partial(_divide, aten.div)),
        (4, "div_.Tensor(Tensor self, Tensor other) -> Tensor", partial(_divide, aten.div_)),
        (4, "div_.Scalar(Tensor self, Scalar other) -> Tensor", partial(_divide, aten.div_)),
        (5, f"full(int[] size, Scalar fill_value, *, {options}) -> Tensor", _full),
        (8, f"linspace({ends}, *, {options}) -> Tensor", _steps("aten::linspace")),
        (8, f"linspace.out({ends}, {out}", _steps("aten::linspace.out")),
        (9, f"logspace({ends}, float base=10., *, {options}) -> Tensor", _steps("aten::logspace")),
        (9, f"logspace.out({ends}, float base=10., {out}", _steps("aten::logspace.out")),
    ]  # `gelu` gained an argument at 10, whose default is its old meaning
    for changed_at, schema, kernel in old:
        if version < changed_at:
            table.register(f"aten::{schema}")(kernel)
    return table


def _divide(divide: Any, a: Any, b: Any, *out: Any) -> Any:
    """With no float among the operands, it rounded towards zero."""
    has_float = any(map(_is_float, (a, b, *out)))
    return divide(a, b, rounding_mode=None if has_float else "trunc", **dict(zip(["out"], out)))


def _is_float(operand: Any) -> bool:
    return operand.is_floating_point() if torch.is_tensor(operand) else type(operand) is float


def _full(size: Any, value: Any, dtype: int | None, *options: object) -> Any:
    """With no dtype, it made floats."""
    value = float(value) if dtype is None else value
    return torch_operators()["aten::full"].kernel(size, value, dtype, *options)


def _steps(name: str) -> Callable[..., object]:
    """With no number of steps, it took 100."""
    return lambda start, end, steps, *rest: torch_operators()[name].kernel(
        start, end, 100 if steps is None else steps, *rest
    )

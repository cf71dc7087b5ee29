"""The operators of the installed torch, each run by `torch.ops`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Final

from dict_runtime._copy import convert, to_torch
from dict_runtime.ops._binding import variables
from dict_runtime.ops._boxing import Kernel
from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._schema_parser import parse_schema
from ivalue import DictType, ListType, ParseError, TupleType, Type
from ivalue.runtime import ANY, DEVICE, NONE, require

# `torch.ops` cannot pass their `t[]`, so they go through the function of the same name.
_FROM_LISTS: Final = ("aten::tensor", "aten::as_tensor.list")


class TorchLibrary(Mapping[str, tuple[Operator, ...]]):
    """The overloads of each name: ours, and then torch's others, read when first asked for."""

    def __init__(self, ours: Mapping[str, tuple[Operator, ...]]) -> None:
        self._torch, self._ours = require("torch"), ours
        self._loaded: dict[str, tuple[Operator, ...]] = {}

    def __getitem__(self, name: str) -> tuple[Operator, ...]:
        if name not in self._loaded:
            if not (overloads := (*self._ours.get(name, ()), *self._theirs(name))):
                raise KeyError(name)  # and not remembered, since a library may yet define it
            self._loaded[name] = overloads
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        """The names that may have overloads. To be sure of each would be to load them all."""
        theirs = (schema.name for schema in self._torch._C._jit_get_all_schemas())
        return iter(dict.fromkeys([*self._ours, *theirs]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _theirs(self, name: str) -> Iterator[Operator]:
        taken = {operator.schema.overload for operator in self._ours.get(name, ())}
        is_name = all(map(str.isidentifier, parts := name.split("::"))) and len(parts) == 2
        for found in self._torch._C._jit_get_schemas_for_operator(name) if is_name else ():
            try:
                schema = parse_schema(str(found))
            except ParseError:  # it names a class of torch's own, a Future or the like
                continue
            if schema.overload not in taken and (kernel := self._kernel(schema)):
                taken.add(schema.overload)
                yield Operator(schema, kernel, {}, trusted=True)

    def _kernel(self, schema: Schema) -> Kernel | None:
        """None if `torch.ops` could not run it, or would lose its write to a list or a dict."""
        types = [argument.type for argument in schema.arguments]
        namespace, name = schema.name.split("::")
        if schema.full_name in _FROM_LISTS:
            return _calling(partial(self._from_list, getattr(self._torch, name)), schema)
        if schema.variadic_arguments or schema.variadic_results or variables(*types):
            return None
        for argument in schema.arguments:
            if any("!" in mark and part.contains(_is_container) for part, mark in argument.aliases):
                return None
        overloads = getattr(getattr(self._torch.ops, namespace), name, None)
        function = getattr(overloads, schema.overload or "default", None)
        return function and _calling(function, schema)

    def _from_list(self, make: Any, data: Any, *, dtype: int | None, **options: Any) -> Any:
        """The IR gives a dtype by its number."""
        element = data._ivalue_type
        while isinstance(element, ListType):
            element = element.element
        # An empty list has its type too.
        sample = self._torch.tensor({"int": 0, "bool": False, "complex": 0j}.get(str(element), 0.0))
        if dtype is not None:
            sample = self._torch.ops.aten.to.dtype(sample, dtype)
        return make(data, dtype=sample.dtype, **options)


def _calling(function: Any, schema: Schema) -> Kernel:
    keywords = [argument.name for argument in schema.arguments if argument.keyword_only]
    count = len(schema.arguments) - len(keywords)
    foreign = [n for n, it in enumerate(schema.arguments) if it.type.contains(_is_not_torchs)]
    results = [result.type for result in schema.results]
    result = results[0] if len(results) == 1 else TupleType(tuple(results)) if results else NONE
    is_ours = not result.contains(lambda part: part is DEVICE or _is_container(part))

    if is_ours and not (keywords or foreign):
        return function  # type: ignore[no-any-return]

    def kernel(*given: object) -> object:
        arguments = list(given)
        for position in foreign:
            arguments[position] = to_torch(arguments[position])
        value = function(*arguments[:count], **dict(zip(keywords, arguments[count:])))
        return value if is_ours else convert(value, result)

    return kernel


def _is_not_torchs(part: Type) -> bool:
    return part is DEVICE or part is ANY


def _is_container(part: Type) -> bool:
    return isinstance(part, ListType | DictType)

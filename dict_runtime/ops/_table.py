"""OperatorTable: operators by name, and the choice among their overloads."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Final, TypeVar

from dict_runtime.ops._binding import Bindings, match, variables
from dict_runtime.ops._boxing import Kernel
from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._schema_parser import parse_schema
from ivalue import InvalidValueError, NotFoundError, Type, TypeMismatchError, as_type
from ivalue.runtime import clip, describe, did_you_mean, show

F = TypeVar("F", bound=Callable[..., Any])

_MOST_SHOWN: Final = 3


class OperatorTable(Mapping[str, Operator]):
    """Maps full names, such as `aten::len.Dict_str`, to operators. A new table is empty."""

    def __init__(self) -> None:
        self._operators: dict[str, Operator] = {}
        self._overloads: dict[str, tuple[Operator, ...]] = {}
        self._resolved = lru_cache(maxsize=4096)(self._choose)

    def register(self, schema: str | Schema) -> Callable[[F], F]:
        """A decorator that adds a plain function as the kernel of `schema`, and returns it.

        The function takes payloads by position. It returns None for no results, and a tuple for
        several. Raises ValueError if the name, or the argument types under that name, are taken.
        """
        parsed = schema if isinstance(schema, Schema) else parse_schema(schema)

        def add(kernel: F) -> F:
            _require_boxable(parsed, kernel)
            self._require_free(parsed)
            self._add(Operator(parsed, kernel, {}, trusted=False))
            return kernel

        return add

    def resolve(self, name: str, types: Iterable[Type]) -> Operator:
        """The most specific overload of `name` that takes `types`, with its variables bound."""
        return self._resolved(name, tuple(map(as_type, types)))

    def copy(self) -> "OperatorTable":
        """A table with the same operators. What is registered later goes into only one of them."""
        twin = OperatorTable()
        twin._operators, twin._overloads = self._operators.copy(), self._overloads.copy()
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "OperatorTable":
        return self.copy()

    def __getitem__(self, name: str) -> Operator:
        if name in self._operators:
            return self._operators[name]
        if name in self._overloads:
            example = self._overloads[name][0].schema.full_name
            raise NotFoundError(f"{name} has overloads; name one, as in {example}, or use resolve")
        raise _unknown(name, self._operators)

    def __contains__(self, name: object) -> bool:
        return name in self._operators

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)

    def __repr__(self) -> str:
        return f"<OperatorTable of {len(self)} operators>"

    def _add(self, operator: Operator) -> None:
        schema = operator.schema
        self._operators[schema.full_name] = operator
        self._overloads[schema.name] = (*self._overloads.get(schema.name, ()), operator)
        self._resolved.cache_clear()

    def _require_free(self, schema: Schema) -> None:
        for other in (operator.schema for operator in self._overloads.get(schema.name, ())):
            if other.overload == schema.overload:
                raise InvalidValueError(f"{other} has this name already; choose another overload")
            if _is_as_specific(schema, other) and _is_as_specific(other, schema):
                raise InvalidValueError(f"{other} takes the same arguments as {schema.full_name}")

    def _choose(self, name: str, types: tuple[Type, ...]) -> Operator:
        if name not in self._overloads and name not in self._operators:
            raise _unknown(name, self._overloads)
        overloads = self._overloads.get(name) or (self._operators[name],)
        fitting: dict[Operator, Bindings] = {}
        for operator in overloads:
            if (bindings := match(_patterns(operator.schema), types)) is not None:
                fitting[operator] = bindings
        for operator, bindings in fitting.items():
            if all(_is_as_specific(operator.schema, other.schema) for other in fitting):
                return operator._bind(bindings)
        given = clip(", ".join(type.ir for type in types), 200)
        if fitting:
            raise _listing(f"several overloads of {name} take ({given}) equally well:", [*fitting])
        nearest = sorted(overloads, key=lambda operator: _distance(operator.schema, types))
        optional = any(argument.default for argument in nearest[0].schema.arguments)
        note = " (pass every argument, even one with a default)" if optional else ""
        raise _listing(f"no overload of {name} takes ({given}){note}; the nearest are:", nearest)


def _patterns(schema: Schema) -> list[Type]:
    return [argument.type for argument in schema.arguments]


def _is_as_specific(schema: Schema, other: Schema) -> bool:
    """Whether `other` takes all that `schema` takes."""
    return schema is other or match(_patterns(other), _patterns(schema)) is not None


def _distance(schema: Schema, types: Sequence[Type]) -> tuple[int, list[bool], int]:
    """Ranks by the number of arguments, by how early they go wrong, and by how generic it is."""
    patterns = _patterns(schema)
    misses = [match([pattern], [given]) is None for pattern, given in zip(patterns, types)]
    return abs(len(patterns) - len(types)), misses, len(variables(*patterns))


def _listing(heading: str, operators: Sequence[Operator]) -> TypeMismatchError:
    lines = [f"  {clip(str(operator.schema), 200)}" for operator in operators[:_MOST_SHOWN]]
    return TypeMismatchError("\n".join([heading, *lines]))


def _unknown(name: str, known: Iterable[str]) -> NotFoundError:
    return NotFoundError(f"there is no operator {show(name)}{did_you_mean(name, known)}")


def _require_boxable(schema: Schema, kernel: Kernel) -> None:
    if schema.variadic_arguments or schema.variadic_results:
        raise InvalidValueError(f"{schema.full_name}: a boxed call cannot count '...'; use a list")
    if free := variables(*(r.type for r in schema.results)) - variables(*_patterns(schema)):
        raise InvalidValueError(
            f"{schema.full_name}: {min(free)} is not a type, nor a variable that an argument binds"
        )
    if not callable(kernel):
        raise TypeMismatchError(f"a kernel is a function, got {describe(kernel)}")
    try:
        inspect.signature(kernel).bind(*schema.arguments)
    except TypeError as error:
        raise TypeMismatchError(
            f"the kernel cannot take the {len(schema.arguments)} argument(s) of {schema}: {error}"
        ) from None
    except ValueError:  # some builtins have no signature to check
        pass

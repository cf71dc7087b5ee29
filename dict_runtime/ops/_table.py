"""OperatorTable: operators by name, and the choice among their overloads."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Final

from dict_runtime.ops._binding import Bindings, match, variables
from dict_runtime.ops._boxing import Kernel
from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._schema_parser import parse_schema
from ivalue import InvalidValueError, NotFoundError, Type, TypeMismatchError, TypeVariable, as_type
from ivalue.runtime import ANY, TypeLike, alternatives, clip, describe, did_you_mean, show

_MOST_SHOWN: Final = 3


class OperatorTable(Mapping[str, Operator]):
    """Maps full names, such as `aten::len.Dict_str`, to operators. A new table is empty."""

    def __init__(self) -> None:
        # Overloads by name: those that were registered, and those that the table came with.
        self._own: dict[str, tuple[Operator, ...]] = {}
        self._library: Mapping[str, tuple[Operator, ...]] = {}
        self._found: dict[str, Operator] = {}  # by full name, those looked up so far
        self._resolved = lru_cache(maxsize=4096)(self._choose)

    @classmethod
    def _over(cls, library: Mapping[str, tuple[Operator, ...]]) -> OperatorTable:
        table = cls()
        table._library = library
        return table

    def register[F: Callable[..., Any]](
        self, schema: str | Schema, names: Mapping[str, object] | None = None
    ) -> Callable[[F], F]:
        """A decorator that adds a plain function as the kernel of `schema`, and returns it.

        The function takes payloads by position. It returns None for no results, and a tuple for
        several. It wins over the operators that the table came with. Raises ValueError if you have
        already registered that name, or those argument types. `names` is as for `parse_schema`.
        """
        parsed = schema if isinstance(schema, Schema) else parse_schema(schema, names)

        def add(kernel: F) -> F:
            _require_boxable(parsed, kernel)
            others = self._own.get(parsed.name, ())
            _require_free(parsed, others)
            self._own[parsed.name] = (*others, Operator(parsed, kernel, {}, trusted=False))
            self._found.clear()
            self._resolved.cache_clear()
            return kernel

        return add

    def resolve(self, name: str, types: Iterable[TypeLike]) -> Operator:
        """The overload of `name` that takes `types` best, with its variables bound."""
        return self._resolved(name, tuple(map(as_type, types)))

    def copy(self) -> OperatorTable:
        """A table with the same operators. What is registered later goes into only one of them."""
        twin = OperatorTable._over(self._library)
        twin._own = self._own.copy()
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> OperatorTable:
        return self.copy()

    def __getitem__(self, name: str) -> Operator:
        if operator := self._find(name):
            return operator
        if isinstance(name, str) and (overloads := self.overloads(name)):
            example = overloads[0].schema.full_name
            raise NotFoundError(f"{name} has overloads; name one, as in {example}, or use resolve")
        raise self._unknown(name)

    def __contains__(self, name: object) -> bool:
        return self._find(name) is not None

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*self._library, *self._own])
        return (operator.schema.full_name for name in names for operator in self.overloads(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:  # which `__len__` would answer by loading every operator
        return any(self)

    def __repr__(self) -> str:
        return f"<OperatorTable of {len(self)} operators>"

    def overloads(self, name: str) -> list[Operator]:
        """The overloads of `name`, such as `aten::add`: yours, and then the table's own."""
        own = self._own.get(name, ())
        hidden = {operator.schema.overload for operator in own}
        return [
            *own,
            *(it for it in self._library.get(name, ()) if it.schema.overload not in hidden),
        ]

    def _find(self, full_name: object) -> Operator | None:
        if not isinstance(full_name, str):
            return None
        if full_name not in self._found:
            overloads = self.overloads(full_name.partition(".")[0])
            self._found |= {it.schema.full_name: it for it in overloads}
        return self._found.get(full_name)

    def _unknown(self, name: str) -> NotFoundError:
        stem = name.partition(".")[0] if isinstance(name, str) else ""
        overloads = [operator.schema.full_name for operator in self.overloads(stem)]
        known = overloads or [*self._library, *self._own]
        return NotFoundError(f"there is no operator {show(name)}{did_you_mean(name, known)}")

    def _choose(self, name: str, types: tuple[Type, ...]) -> Operator:
        overloads = self.overloads(name) or [self[name]]
        fitting: dict[Operator, Bindings] = {}
        for operator in overloads:
            if (bindings := match(_patterns(operator.schema, len(types)), types)) is not None:
                fitting[operator] = bindings
        own = [operator for operator in fitting if not operator._trusted]
        rivals = own or [*fitting]
        best = [it for it in rivals if all(_is_as_specific(it.schema, o.schema) for o in rivals)]
        if best or (fitting and not own):  # among its own, torch takes the first
            chosen = (best or rivals)[0]
            return chosen._bind(fitting[chosen], len(types))
        given = clip(", ".join(type.ir for type in types), 200)
        if own:
            raise _listing(f"several overloads of {name} take ({given}) equally well:", own)
        nearest = sorted(overloads, key=lambda operator: _distance(operator.schema, types))
        optional = any(argument.default for argument in nearest[0].schema.arguments)
        note = " (pass every argument, even one with a default)" if optional else ""
        raise _listing(f"no overload of {name} takes ({given}){note}; the nearest are:", nearest)


def _patterns(schema: Schema, count: int = 0) -> list[Type]:
    """The types of the arguments. A `...` stands for as many as make up `count`."""
    patterns = [argument.type for argument in schema.arguments]
    return patterns + [ANY] * (count - len(patterns)) * schema.variadic_arguments


def _is_as_specific(schema: Schema, other: Schema) -> bool:
    """Whether `other` takes all that `schema` takes."""
    ours = _patterns(schema, len(other.arguments))
    return schema is other or match(_patterns(other, len(ours)), ours) is not None


def _require_free(schema: Schema, others: Iterable[Operator]) -> None:
    for other in (operator.schema for operator in others):
        if other.overload == schema.overload:
            raise InvalidValueError(f"{other} has this name already; choose another overload")
        if _is_as_specific(schema, other) and _is_as_specific(other, schema):
            raise InvalidValueError(f"{other} takes the same arguments as {schema.full_name}")


def _distance(schema: Schema, types: Sequence[Type]) -> tuple[int, list[bool], int]:
    """Ranks by the number of arguments, by how early they go wrong, and by how generic it is."""
    patterns = _patterns(schema)
    misses = [match([pattern], [given]) is None for pattern, given in zip(patterns, types)]
    defaults = sum(argument.default is not None for argument in schema.arguments)
    excess = len(patterns) - len(types)
    return max(-excess, excess - defaults, 0), misses, len(variables(*patterns))


def _listing(heading: str, operators: Sequence[Operator]) -> TypeMismatchError:
    lines = [f"  {clip(str(operator.schema), 200)}" for operator in operators[:_MOST_SHOWN]]
    return TypeMismatchError("\n".join([heading, *lines]))


def _require_boxable(schema: Schema, kernel: Kernel) -> None:
    if schema.variadic_results:
        raise InvalidValueError(f"{schema.full_name}: a boxed call cannot count '...'; use a list")
    types = [argument.type for argument in (*schema.arguments, *schema.results)]
    for position, type in enumerate(types[: len(schema.arguments)]):
        # A lone variable would take anything. If it is a whole word, a class was surely meant.
        for member in alternatives(type):
            word = member.name if isinstance(member, TypeVariable) and len(member.name) > 2 else ""
            if word and word not in variables(*types[:position], *types[position + 1 :]):
                raise InvalidValueError(
                    f"{schema.full_name}: {word} is not a type; give it in `names`, or write Any"
                )
    if free := variables(*(r.type for r in schema.results)) - variables(*_patterns(schema)):
        raise InvalidValueError(
            f"{schema.full_name}: {min(free)} is not a type, nor a variable that an argument binds"
        )
    if not callable(kernel):
        raise TypeMismatchError(f"a kernel is a function, got {describe(kernel)}")
    try:
        inspect.signature(kernel, annotation_format=Format.FORWARDREF).bind(*schema.arguments)
    except TypeError as error:
        raise TypeMismatchError(
            f"the kernel cannot take the {len(schema.arguments)} argument(s) of {schema}: {error}"
        ) from None
    except ValueError:  # some builtins have no signature to check
        pass

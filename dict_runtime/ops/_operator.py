"""Operator: one overload, which can be called boxed or unboxed."""

import re
from collections.abc import Sequence
from string import ascii_letters
from types import MappingProxyType
from typing import TYPE_CHECKING, Final, final

from attrs import evolve

from dict_runtime.ops._binding import Bindings, substitute
from dict_runtime.ops._boxing import Boxing, Kernel
from dict_runtime.ops._schema import Argument, Schema
from dict_runtime.ops._stack import Stack
from ivalue import InvalidValueError, Type, TypeMismatchError
from ivalue.runtime import ANY, Code, code, compile_function, named, show

_KERNEL: Final = "def kernel({parameters}): return {work}"


@final
class Operator:
    """One overload of an operator. Get one from an OperatorTable.

    `op(stack)` pops its arguments from a list of IValues and pushes its results; if it fails, the
    stack is as it was. `op.kernel(...)` is the plain function, on plain payloads.
    """

    if TYPE_CHECKING:

        def __call__(self, stack: Stack, /) -> None: ...

    else:
        # With `__call__` in a slot, a call goes straight to the wrapper for this arity.
        __slots__ = ("__call__", "__dict__")

    def __init__(
        self,
        schema: Schema,
        kernel: Kernel | None,
        bindings: Bindings,
        trusted: bool,
        inline: Code | None = None,
    ) -> None:
        """`inline` is its work as an expression on `$a`, `$b` and so on. It may be all there is."""
        self._schema, self._kernel, self._trusted, self._inline = schema, kernel, trusted, inline
        self._bindings = MappingProxyType(dict(bindings))
        self._result_types = tuple(substitute(result.type, bindings) for result in schema.results)
        object.__setattr__(self, "__call__", self._first_call)

    def _first_call(self, stack: Stack) -> None:
        """Most operators are never called boxed, so that form is compiled only now."""
        if self._schema.variadic_arguments:
            name = self._schema.full_name
            raise TypeMismatchError(f"{name} takes any number of values; `resolve` it first")
        boxed = Boxing(self._schema, self.kernel, self._bindings, self._trusted).boxed()
        object.__setattr__(self, "__call__", boxed)
        boxed(stack)

    @property
    def schema(self) -> Schema:
        """The schema as it was registered, with its type variables. `resolve` fills in `...`."""
        return self._schema

    @property
    def kernel(self) -> Kernel:
        """The function that does the work. Nothing checks its arguments against the schema."""
        if self._kernel is None:
            assert self._inline
            parameters = code(", ".join(ascii_letters[: len(self._schema.arguments)]))
            self._kernel = compile_function(
                _KERNEL, parameters=parameters, work=self._inline.of("")
            )
        return self._kernel

    @property
    def bindings(self) -> Bindings:
        """The types that `resolve` found for the schema's variables, by name."""
        return self._bindings

    @property
    def result_types(self) -> tuple[Type, ...]:
        """The types of the results, under `bindings`."""
        return self._result_types

    def unchecked_source(self, variables: Sequence[str], namespace: dict[str, object]) -> str:
        """A Python expression that does this operator's work on the payloads in `variables`.

        It is for a compiler that has proved their types: it may write to a container with no check.
        Run it in `namespace`, to which this adds what it needs. Its own names start with `_op_`.
        """
        count = len(self._schema.arguments)
        if len(variables) != count or not all(map(str.isidentifier, variables)):
            raise InvalidValueError(
                f"expected the names of {count} variable(s), got {show(variables)}"
            )
        if self._inline is None:
            function = named(self._schema.name, self._kernel).bind(namespace, "_op_", variables)
            return f"({function}({', '.join(variables)}))"
        source = self._inline.bind(namespace, "_op_", variables)
        by_letter = dict(zip(ascii_letters, variables))
        return "(" + re.sub(r"\$(\w)", lambda found: by_letter[found[1]], source) + ")"

    def _bind(self, bindings: Bindings, count: int) -> Operator:
        """This operator for a call with `count` arguments, which fills in any `...`."""
        schema = self._schema
        if schema.variadic_arguments:
            rest = [Argument(ANY, f"_{n}") for n in range(len(schema.arguments), count)]
            schema = evolve(schema, arguments=(*schema.arguments, *rest), variadic_arguments=False)
        elif not bindings:
            return self
        return Operator(schema, self._kernel, bindings, self._trusted, self._inline)

    def __deepcopy__(self, memo: object) -> Operator:
        return self

    def __repr__(self) -> str:
        return f"<Operator {self._schema}>"

"""Operator: one overload, which can be called boxed or unboxed."""

from types import MappingProxyType
from typing import TYPE_CHECKING, final

from dict_runtime.ops._binding import Bindings, substitute
from dict_runtime.ops._boxing import Boxing, Kernel
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._stack import Stack
from ivalue import Type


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
        __slots__ = ("__call__", "_bindings", "_kernel", "_result_types", "_schema", "_trusted")

    def __init__(self, schema: Schema, kernel: Kernel, bindings: Bindings, trusted: bool) -> None:
        self._schema, self._kernel, self._trusted = schema, kernel, trusted
        self._bindings = MappingProxyType(dict(bindings))
        self._result_types = tuple(substitute(result.type, bindings) for result in schema.results)
        object.__setattr__(self, "__call__", Boxing(schema, kernel, bindings, trusted).boxed())

    @property
    def schema(self) -> Schema:
        """The schema as it was registered, with its type variables."""
        return self._schema

    @property
    def kernel(self) -> Kernel:
        """The function that does the work. Nothing checks its arguments against the schema."""
        return self._kernel

    @property
    def bindings(self) -> Bindings:
        """The types that `resolve` found for the schema's variables, by name."""
        return self._bindings

    @property
    def result_types(self) -> tuple[Type, ...]:
        """The types of the results, under `bindings`."""
        return self._result_types

    def _bind(self, bindings: Bindings) -> "Operator":
        return Operator(self._schema, self._kernel, bindings, self._trusted) if bindings else self

    def __deepcopy__(self, memo: object) -> "Operator":
        return self

    def __repr__(self) -> str:
        return f"<Operator {self._schema}>"

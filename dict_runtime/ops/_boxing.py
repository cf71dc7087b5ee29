"""Derives an operator's boxed form, which works on a stack, from its schema and its kernel.

Nearly always the classes of the payloads settle whether they fit the schema. So each combination
of classes is checked once, and from then on a call only looks them up.
"""

from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

from dict_runtime._containers import takes_boxes
from dict_runtime.ops._binding import Bindings, bind, substitute
from dict_runtime.ops._schema import Schema
from dict_runtime.ops._stack import Stack, top, unboxer
from ivalue import Error, IValue, TupleType, Type, TypeMismatchError
from ivalue.runtime import (
    ANY,
    box,
    checker,
    code,
    compile_function,
    describe,
    mismatch,
    type_of,
    type_of_class,
)

type Kernel = Callable[..., Any]
type Boxed = Callable[[Stack], None]
type _Results = Callable[[Any], Any]  # boxes the one result, or else gives a list of them

_MAX_PLANS: Final = 256
_BOXED: Final = """
def boxed(stack):
    try:
        {read}
        results = {direct}{classes}
    except (LookupError, AttributeError, TypeError):
        pass
    else:
        result = results({kernel}({arguments}))
        {drop}stack[{last}] = result
        return
    {call}(stack)
"""


class _Plan(NamedTuple):
    """How to call the kernel, for one combination of classes."""

    unboxers: list[tuple[int, Type]]  # the arguments whose class does not settle it
    results: _Results


class Boxing:
    def __init__(self, schema: Schema, kernel: Kernel, bindings: Bindings, trusted: bool) -> None:
        self._schema, self._kernel, self._bindings = schema, kernel, bindings
        self._trusted = trusted  # our own kernels' results need no check
        self._single = len(schema.results) == 1
        self._plans: dict[tuple[type, ...], _Plan] = {}
        # The `results` of the plans with nothing to check, by the class of each argument in turn.
        self._direct: dict[type, Any] = {}

    def boxed(self) -> Boxed:
        """The boxed form. Compiled for its arity, it runs about three times as fast as `_call`."""
        count = len(self._schema.arguments)
        if not count:
            return self._call
        names = [f"a{position}" for position in range(count)]
        boxed: Boxed = compile_function(
            _BOXED,
            read=code("; ".join(f"{a} = stack[{n - count}]._value" for n, a in enumerate(names))),
            classes=code("".join(f"[type({name})]" for name in names)),
            arguments=code(", ".join(names)),
            drop=code("stack.pop(); " * (count - 1)),
            last=code("-1" if self._single else "-1:"),  # to set one is quicker than a slice
            direct=self._direct,
            kernel=self._kernel,
            call=self._call,
        )
        return boxed

    def _call(self, stack: Stack) -> None:
        """The stack changes only once nothing more can fail."""
        values = top(stack, len(self._schema.arguments), self._schema.full_name)
        payloads = [value._value for value in values]
        classes = tuple(map(type, payloads))
        plan = self._plans.get(classes) or self._plan(classes, values)
        for position, expected in plan.unboxers:
            payloads[position] = self._unbox(position, expected, values[position])
        results = plan.results(self._kernel(*payloads))
        stack[len(stack) - len(values) :] = [results] if self._single else results

    def _plan(self, classes: tuple[type, ...], values: Stack) -> _Plan:
        patterns = [argument.type for argument in self._schema.arguments]
        settled = [bool(type_of_class(cls)) for cls in classes]
        known = [(p, type_of(v)) for p, v, by_class in zip(patterns, values, settled) if by_class]
        bindings = bind(known) | dict(self._bindings)
        unboxers = []
        for position, pattern in enumerate(patterns):
            expected = substitute(pattern, bindings, ANY)
            self._unbox(position, expected, values[position], substitute(pattern, bindings))
            by_class = settled[position] and checker(expected).by_class
            if takes_boxes(expected) or not (by_class or expected is ANY):
                unboxers.append((position, expected))
        plan = _Plan(unboxers, self._results(bindings))
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
            self._direct.clear()
        self._plans[classes] = plan
        if classes and not unboxers:
            level = self._direct
            for cls in classes[:-1]:
                level = level.setdefault(cls, {})
            level[classes[-1]] = plan.results
        return plan

    def _unbox(
        self, position: int, expected: Type, value: IValue, shown: Type | None = None
    ) -> Any:
        try:
            return unboxer(expected)(value)
        except Error as error:
            clearer = error if error.path or not shown else mismatch(shown, value._value)
            name = self._schema.arguments[position].name
            raise clearer.within(f"{self._schema.full_name}: argument {name}") from None

    def _results(self, bindings: Bindings) -> _Results:
        types = tuple(substitute(result.type, bindings, ANY) for result in self._schema.results)
        pack: _Results = box if self._single else _box_each
        if self._trusted:
            return pack
        check = checker(types[0] if len(types) == 1 else TupleType(types)).check if types else _none

        def checked(result: object) -> object:
            try:
                return pack(check(result))
            except Error as error:
                error.within(f"{self._schema.full_name}: result")
                raise

        return checked


def _none(result: object) -> None:
    if result is not None:
        raise TypeMismatchError(f"the schema has none, but the kernel returned {describe(result)}")


def _box_each(results: Sequence[object] | None) -> Sequence[IValue]:
    return [*map(box, results)] if results else ()

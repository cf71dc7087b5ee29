"""An archive's methods, as Python calls them."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Final

import torch

from dict_runtime.script._compiler import compile_all
from dict_runtime.script._errors import CannotRunError
from dict_runtime.script._exporting import run_for_export
from dict_runtime.script._program import Function, Program
from dict_runtime.script._values import giver, taker
from ivalue import Error, TypeMismatchError

# The only names of Python's, or of torch.nn.Module's, that an archive may give a meaning.
_OVERRIDABLE: Final = re.compile(
    "forward|__(len|contains|[gs]etitem|bool|str|eq|ne|[lg][te]|add|sub|mul|truediv|neg|and|or)__"
)


def add_methods(program: Program, cls: Any) -> list[Function]:
    """Give `cls` a Python method for each of its own, and return those."""
    methods = [method for name in cls._methods if (method := program.method(cls, name))]
    for name, method in zip(cls._methods, methods):
        getter = re.fullmatch("__(.+)_getter", name)
        public = getter[1] if getter else name
        if _OVERRIDABLE.fullmatch(name) or not (public.startswith("__") or hasattr(cls, public)):
            function = _python_method(name, _signature(program, method))
            setattr(cls, public, property(function) if getter else function)
    return methods


def _signature(program: Program, method: Function) -> inspect.Signature:
    defaults = [*map(program.constant, method.node.args.defaults)]
    defaults[:0] = [inspect.Parameter.empty] * (len(method.types) - len(defaults))
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature(
        [inspect.Parameter(name, kind, default=it) for name, it in zip(method.types, defaults)]
    )


def _python_method(name: str, signature: inspect.Signature) -> Callable[..., Any]:
    count = len(signature.parameters) - 1

    def method(self: Any, /, *arguments: object, **keywords: object) -> Any:
        if keywords or len(arguments) != count:
            try:
                bound = signature.bind(self, *arguments, **keywords)
            except TypeError as error:
                heading = f"{type(self).__name__}.{name}{signature}"
                raise TypeMismatchError(f"{heading}: {error}") from None
            bound.apply_defaults()
            arguments = bound.args[1:]
        return call(self, name, *arguments)

    method.__name__, method.__signature__ = name, signature  # type: ignore[attr-defined]
    return method


def call(owner: Any, name: str, *arguments: object) -> Any:
    """Run a method on Python's values."""
    entries = owner._program.entries
    if (key := (type(owner), name)) not in entries:
        entries[key] = _entry(owner._program, *key)
    return entries[key](owner, arguments)


def _entry(program: Program, cls: type, name: str) -> Callable[[Any, tuple[object, ...]], Any]:
    """Made only once it is known that all of the method can run."""
    method = program.method(cls, name)
    assert method
    if refusal := compile_all(program, [method]):
        raise CannotRunError(str(refusal))
    _, *parameters = method.types
    takers, give = [taker(method.types[it], program) for it in parameters], giver(method.result)

    def enter(owner: object, arguments: tuple[object, ...]) -> Any:
        values: list[object] = []
        try:
            for take, argument in zip(takers, arguments):
                values.append(take(argument))
        except Error as error:
            error.within(f"{cls.__name__}.{name}: argument {parameters[len(values)]}", ": ")
            raise
        if torch.compiler.is_exporting():
            return give(run_for_export(method, owner, values))
        return give(method.run(owner, *values))

    return enter

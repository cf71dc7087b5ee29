"""The instances of an archive's classes, as Python sees them.

A class knows only its declarations. The code and the constants hang from each instance, so they
are freed with the model, whatever caches of types remember the class.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self

import torch

from dict_runtime.script._values import assigned
from ivalue import Error, Type, TypeMismatchError
lazy from dict_runtime.script._program import Program


class Object:
    """An instance of a class in an archive."""

    _name: ClassVar[str]  # in full, as in `__torch__.models.Net`
    _types: ClassVar[dict[str, Type]]
    _tables: ClassVar[dict[str, str]]  # for each attribute, the name of the dict that holds it
    _methods: ClassVar[list[str]]
    _hooks: ClassVar[list[list[str]]]  # the names of those before `forward`, and of those after
    _program: Program
    _attributes: dict[str, Any]

    def __init__(self, program: Program) -> None:
        super().__init__()
        vars(self).update(_program=program, _attributes={})

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **{it: vars(self)[it].copy() for it in self._tables.values()})
        return twin

    def __getattr__(self, name: str) -> Any:
        if name in (held := vars(self).get(self._tables.get(name, ""), ())):
            return held[name]
        if "_program" in vars(self) and (final := self._program.finals.get(f"{self._name}.{name}")):
            return self._program.constant(final)
        if isinstance(self, torch.nn.Module):
            return torch.nn.Module.__getattr__(self, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._types or name in vars(self):
            super().__setattr__(name, value)
            return
        try:
            value = assigned(value, self._types[name], self._program)
        except Error as error:
            if self._tables[name] == "_modules":
                error.reason += "; the archive runs only its own modules, so wrap the model instead"
            raise error.within(f"{type(self).__name__}.{name}", ": ") from None
        vars(self)[self._tables[name]][name] = value


class Module(Object, torch.nn.Module):
    """A model from an archive, or a part of one. It has each saved method and attribute."""

    _is_a_part = False  # which the archive's code calls directly, with no look at its hooks

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        if "training" in self._types:  # the archive's code reads it there, and `eval` must reach it
            self._attributes["training"] = vars(self).pop("training")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._attributes})  # type: ignore[no-untyped-call]

    @property
    def original_name(self) -> str:
        """The name of the class that was scripted or traced."""
        return type(self).__name__


def _unless_a_part(register: Callable[..., object]) -> Callable[..., object]:
    @wraps(register)
    def guarded(self: Module, /, *arguments: object, **keywords: object) -> object:
        if self._is_a_part:
            raise TypeMismatchError(
                f"a hook on this {self.original_name} would not run inside the archive's code; "
                "put it on the whole model, or on a parameter"
            )
        return register(self, *arguments, **keywords)

    return guarded


for _kind in ("forward", "forward_pre", "backward", "full_backward", "full_backward_pre"):
    _method = f"register_{_kind}_hook"
    setattr(Module, _method, _unless_a_part(getattr(Module, _method)))


class InCpp(Object):
    """Stands for an instance of a C++ class, and keeps what it saved as its `state`."""

    state: Any = None


class Interface(type):
    """The class of an interface. Its instances are those objects that have all of its methods."""

    methods: list[str]

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Object) and all(
            f"{value._name}.{method}" in value._program.functions for method in cls.methods
        )

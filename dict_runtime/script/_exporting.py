"""Runs a method so that `torch.export` can follow it."""

import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Final

import torch
from torch.overrides import TorchFunctionMode

from dict_runtime.script._objects import Object
from dict_runtime.script._program import Function, Program

_INTS: Final = (int, torch.SymInt)
_NUMBERS: Final = (*_INTS, float, torch.SymFloat)
_READERS: Final = ("aten::Int", "aten::IntImplicit", "aten::ScalarImplicit", "aten::item")


def run_for_export(method: Function, owner: Any, values: list[object]) -> object:
    """An exported program keeps state only in buffers. torch would warn, but cannot see ours."""
    before = dict(_state(owner, "self"))
    with _SizesAsNumbers(owner._program):
        result = method.run(owner, *values)
    if changed := [path for path, it in _state(owner, "self") if before.get(path, ...) is not it]:
        warnings.warn(
            f"the exported program will not keep {', '.join(changed[:5])} from call to call; "
            "export a submodule that takes its state as an argument",
            stacklevel=2,
        )
    return result


def _state(value: Any, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, Object):
        value = value._attributes | vars(value).get("_modules", {})
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _state(member, f"{path}.{key}")


class _SizesAsNumbers(TorchFunctionMode):
    """A trace does its arithmetic on sizes in tensors, which export would take for data.

    So we work out the number in each such tensor alongside, and give it when the code reads it.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        # By id. Holding the tensor keeps its id its own.
        self._known: dict[int, tuple[object, Any]] = {id(it[0]): it for it in program.numbers}

    def __torch_function__(
        self, function: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        schema, kwargs = getattr(function, "_schema", None), kwargs or {}
        name = schema.name if schema else ""
        operands = [self._known.get(id(it), (it, it))[1] for it in args]
        are_ints = all(type(it) in _INTS for it in operands) and "out" not in kwargs
        if are_ints and name in _READERS:
            return operands[0]
        if name in _ON_NUMBERS and all(isinstance(it, _NUMBERS) for it in args):
            return _ON_NUMBERS[name](*args)  # C++ would fail on one that export has left open
        if are_ints and name == "prim::NumToTensor":
            result, number = torch.scalar_tensor(args[0], dtype=torch.int64), args[0]
        else:
            result, work = function(*args, **kwargs), _ON_TENSORS.get(name.removesuffix("_"))
            number = work(*operands, **kwargs) if work and are_ints else None
        if not schema or any(it.alias_info for it in schema.arguments):  # it may write to them
            for argument in (*args, *kwargs.values()):
                self._known.pop(id(argument), None)
        if number is not None and isinstance(result, torch.Tensor):
            self._known[id(result)] = result, number
        return result


def _divide(a: int, b: int, rounding_mode: str | None = None) -> int | None:
    if rounding_mode is None:  # which gives a float
        return None
    return a // b if rounding_mode == "floor" or a * b >= 0 else -(-a // b)


_ON_NUMBERS: Final = {
    f"aten::{name}": getattr(operator, name)
    for name in ("add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge")
}
_ON_TENSORS: Final[dict[str, Callable[..., object]]] = {
    "aten::neg": operator.neg,
    "aten::add": lambda a, b, alpha=1: a + alpha * b,
    "aten::sub": lambda a, b, alpha=1: a - alpha * b,
    "aten::rsub": lambda a, b, alpha=1: b - alpha * a,
    "aten::mul": operator.mul,
    "aten::remainder": operator.mod,
    "aten::floor_divide": operator.floordiv,
    "aten::div": _divide,
}

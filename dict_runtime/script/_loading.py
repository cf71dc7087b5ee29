"""load: from a file to a model."""

import ast
from enum import EnumType
from functools import partial
from typing import Any, Final

import torch

from dict_runtime import IValue, convert
from dict_runtime._files import Archive, File, Unpickler, opened, without_gaps
from dict_runtime._moving import Location, Moves
from dict_runtime.script._compiler import compile_all
from dict_runtime.script._errors import CannotRunError
from dict_runtime.script._methods import add_methods, call
from dict_runtime.script._objects import InCpp, Interface, Module, Object
from dict_runtime.script._operators import VERSIONS
from dict_runtime.script._program import Program
from dict_runtime.script._values import class_of
from ivalue import Error, InvalidValueError, Type

MAX_CODE: Final = 16 * 2**20  # bytes
MAX_DEPTH: Final = 100  # of objects within objects

_COO: Final = 1  # torch's number for that sparse layout


def load(
    f: File,
    map_location: Location | None = None,
    _extra_files: dict[str, Any] | None = None,
    _restore_shapes: bool = False,
) -> Module:
    """The model in a file from `torch.jit.save`, or from `torch::save` in C++.

    The arguments are `torch.jit.load`'s. `map_location` may also be a mapping of devices, and
    `_restore_shapes` does nothing, since there is no graph.
    """
    moves = None if map_location is None else Moves.of(map_location)
    with opened(f) as archive:
        program = _program(archive)
        reader = _Reader(archive, moves, program)
        program.constants = reader.load("constants")
        program.numbers = [(it, int(it)) for it in program.constants if _is_one_int(it)]
        if not isinstance(model := reader.load("data"), Module):
            raise ValueError("it holds no module")
        done: set[type] = set()
        while fresh := [cls for cls in program.classes() if cls not in done]:  # code names more
            done.update(fresh)
            compile_all(program, [method for cls in fresh for method in add_methods(program, cls)])
        for name in (extras := _extra_files or {}):
            is_there = f"extra/{name}" in archive.records
            extras[name] = archive.read(f"extra/{name}") if is_there else b""
    return model


def _program(archive: Archive) -> Program:
    if "constants.pkl" not in archive.records:
        raise InvalidValueError(
            "it is not a TorchScript archive; dict_runtime.load or torch.load reads data, "
            "and torch.export.load an exported program"
        )
    record = ".data/version" if ".data/version" in archive.records else "version"
    version = int(archive.read(record))
    if version not in VERSIONS:
        raise InvalidValueError(f"its format has version {version}; we know 1 to {VERSIONS[-1]}")
    files = [it for it in archive.records if it.startswith("code/") and it.endswith(".py")]
    if sum(map(archive.size, files)) > MAX_CODE:
        raise InvalidValueError(f"its code is past the limit of {MAX_CODE >> 20} MiB")
    modules = [name.removeprefix("code/").removesuffix(".py").replace("/", ".") for name in files]
    return Program(version, {it: archive.read(name).decode() for it, name in zip(modules, files)})


class _Reader(Unpickler):
    """libtorch's pickle, with the archive's own classes."""

    odd_text = "surrogateescape"  # as the operators hold a part of a character

    def __init__(self, archive: Archive, moves: Moves | None, program: Program) -> None:
        super().__init__(archive, moves)
        self._program = program
        self._depths: dict[Object, int] = {}  # of the objects that are whole

    def find(self, name: str) -> object:
        if name == "torch._utils._rebuild_sparse_tensor":  # Python's takes other arguments
            return _sparse
        return (name.startswith("__torch__.") and self._program.cls(name)) or super().find(name)

    def read_tag(self, tag: str) -> Type:
        return self._program.type(ast.parse(without_gaps(tag), mode="eval").body)

    def call(self, function: Any, arguments: Any) -> object:
        if isinstance(function, EnumType):  # which libtorch gives its value bare
            return function(arguments)
        return super().call(function, arguments)

    def new(self, cls: Any) -> object:
        return cls(self._program) if issubclass(cls, Object) else super().new(cls)

    def build(self, made: Any, state: Any) -> None:
        if made in self._depths:
            raise ValueError("an object is built twice")
        if isinstance(made, InCpp):
            made.state = state
        elif self._program.method(type(made), "__setstate__"):
            self._set_own_state(made, state)
        else:
            for name, declared in made._types.items():
                vars(made)[made._tables[name]][name] = _typed(state[name], declared)
        self._finish(made)

    def _set_own_state(self, made: Any, state: object) -> None:
        for name, declared in made._types.items():
            if IValue(None).type.is_subtype_of(declared):
                vars(made)[made._tables[name]][name] = None
        try:
            call(made, "__setstate__", state)
        except CannotRunError as error:  # the weights can still be read
            self._program.unbuilt[type(made)] = f"as the archive was loaded, {error}"
            vars(made)["state"] = state

    def _finish(self, made: Any) -> None:
        held = {it: vars(made)[table].get(it) for it, table in made._tables.items()}
        depths = [self._depths[it] for it in held.values() if isinstance(it, Object)]
        self._depths[made] = depth = 1 + max(depths, default=0)
        if depth > MAX_DEPTH:
            raise InvalidValueError(f"its objects nest past the limit of {MAX_DEPTH} levels")
        for name, value in held.items():
            if isinstance(interface := class_of(made._types[name]), Interface):
                self._program.implementers.setdefault(interface, set()).add(type(value))
            if isinstance(value, Module):
                value._is_a_part = True
            if made._tables[name] == "_parameters" and type(value) is torch.Tensor:
                value.__class__ = torch.nn.Parameter  # in place, since a list may hold it too
        if isinstance(made, Module):
            before, after = made._hooks
            for name in before:
                made.register_forward_pre_hook(partial(_hook, name))
            for name in after:
                made.register_forward_hook(partial(_hook, name))


def _is_one_int(constant: Any) -> bool:
    is_dense = torch.is_tensor(constant) and constant.layout is torch.strided
    return is_dense and constant.dtype is torch.int64 and not (constant.dim() or constant.is_meta)


def _sparse(layout: int, size: list[int], requires_grad: bool, *parts: Any) -> object:
    make: Any = torch.sparse_coo_tensor if layout == _COO else torch.sparse_csr_tensor
    return make(*parts[:-1], size, requires_grad=requires_grad, check_invariants=True)


def _hook(name: str, module: Module, *arguments: object) -> Any:
    return call(module, name, *arguments)


def _typed(value: object, declared: Type) -> object:
    """An old file gives its containers no types, and no file gives a named tuple its class."""
    try:
        return value if type(value) is class_of(declared) else IValue(value).to(declared)
    except Error:
        return convert(value, declared)

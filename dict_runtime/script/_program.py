"""What an archive defines: classes, functions and constants. A file is read when it is named."""

import ast
import re
from cmath import inf, infj, nan, nanj
from collections import namedtuple
from dataclasses import dataclass, field
from enum import Enum, EnumType
from typing import Any, Final

import torch

from dict_runtime import Device
from dict_runtime.script._errors import CannotRunError, malformed
from dict_runtime.script._objects import InCpp, Interface, Module, Object
from dict_runtime.script._syntax import dotted, members, parameters, parse, written
from dict_runtime.script._values import ANY, NONE, TENSOR, class_of, taken
from ivalue import DictType, ListType, OpaqueType, TupleType, Type, UnionType, as_type, parse_type

_SPECIAL_NUMBERS: Final = {"inf": inf, "nan": nan, "infj": infj, "nanj": nanj}
_TORCH_CLASSES: Final = {"Generator": torch.Generator, "Stream": torch.Stream}
_HOOKS: Final = ("__forward_pre_hooks__", "__forward_hooks__")
_LISTS_OF_NAMES: Final = {"__parameters__", "__buffers__", *_HOOKS}


@dataclass(eq=False)
class Function:
    """A function or a method. The compiler fills in the second half."""

    name: str
    node: ast.FunctionDef
    lines: list[str]
    types: dict[str, Type]  # of the parameters, by name
    result: Type
    run: Any = None
    callees: list[Function] = field(default_factory=list)
    refusal: CannotRunError | None = None


class Program:
    def __init__(self, version: int, sources: dict[str, str]) -> None:
        self.version, self._sources = version, sources
        self.constants: tuple[Any, ...] = ()
        self.numbers: list[tuple[Any, int]] = []  # the constants that are one int in a tensor
        self.functions: dict[str, ast.FunctionDef] = {}  # and methods, by their full names
        self.finals: dict[str, ast.expr] = {}
        self.implementers: dict[Any, set[Any]] = {}  # the classes met in an interface's place
        self.entries: dict[tuple[type, str], Any] = {}  # the methods that Python has called
        self.unbuilt: dict[type, str] = {}  # why the `__setstate__` of a class could not run
        self._lines: dict[ast.AST, list[str]] = {}  # of the file that each definition is in
        self._class_nodes: dict[str, ast.ClassDef] = {}
        self._classes: dict[str, Any] = {}
        self._declared: dict[str, Function] = {}

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def function(self, name: str, owner: type | None = None) -> Function | None:
        """`owner` is the class of a method, whose first parameter needs no annotation."""
        self._read_file_of(name)
        if name not in self._declared and (node := self.functions.get(name)):
            annotations = {it.arg: it.annotation for it in parameters(node)}
            types = {name: self.type(it) if it else TENSOR for name, it in annotations.items()}
            if owner:
                types[node.args.args[0].arg] = OpaqueType(owner)
            result = self.type(node.returns) if node.returns else ANY
            self._declared[name] = Function(name, node, self._lines[node], types, result)
        return self._declared.get(name)

    def method(self, owner: Any, name: str) -> Function | None:
        return self.function(f"{owner._name}.{name}", owner)

    def cls(self, name: str) -> Any:
        """The class of that full name, or None."""
        if name not in self._classes:
            if name.startswith("__torch__.torch.classes.") or name in ("Capsule", "RRef", "Await"):
                return self._new_class(name, InCpp)
            self._read_file_of(name)
            if node := self._class_nodes.pop(name, None):
                self._read_class(name, node)
        return self._classes.get(name)

    def classes(self) -> list[Any]:
        """All the archive's classes that can have instances and methods."""
        while self._class_nodes:
            self.cls(next(iter(self._class_nodes)))
        return [cls for cls in self._classes.values() if "_methods" in vars(cls)]

    def type(self, node: ast.expr) -> Type:
        match node:
            case ast.Constant(None):
                return NONE
            case ast.Subscript(ast.Name(name), inside) if not self.cls(name):
                match name, [*map(self.type, members(inside))]:
                    case "List", [element]:
                        return ListType(element)
                    case "Dict", [key, value]:
                        return DictType(key, value)
                    case "Tuple", parts:
                        return TupleType(tuple(parts))
                    case (("Optional" | "Union"), parts):
                        return union(*parts, *[NONE] * (name == "Optional"))
                    case (("Future" | "Final"), [value]):  # a fork runs at once
                        return value
            case ast.Subscript(named) | named if cls := self.cls(dotted(named)):
                return OpaqueType(cls)
            case ast.Name(name):
                return as_type(_TORCH_CLASSES[name]) if name in _TORCH_CLASSES else parse_type(name)
        raise malformed(node, "is not a type")

    def constant(self, node: ast.expr) -> Any:
        """The value of a default or a constant, with plain containers."""
        match node:
            case ast.Constant(None | int() | float() | complex() | str() as value):
                return value
            case ast.Name(name) if name in _SPECIAL_NUMBERS:
                return _SPECIAL_NUMBERS[name]
            case ast.UnaryOp(ast.USub(), ast.Constant() | ast.Name() as operand):
                return -self.constant(operand)
            case ast.BinOp(real, ast.Add() | ast.Sub() as sign, imag) if _may_be_imaginary(imag):
                part = self.constant(imag).imag
                return complex(self.constant(real), part if isinstance(sign, ast.Add) else -part)
            case ast.Attribute(ast.Name("CONSTANTS"), name):
                return self.constants[int(name.removeprefix("c"))]
            case ast.Attribute(owner, name) if isinstance(self.cls(dotted(owner)), EnumType):
                return self.cls(dotted(owner))[written(name)]
            case ast.Tuple(parts) | ast.List(parts):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(self.constant, parts))
            case ast.Dict(keys, values):
                return {self.constant(k): self.constant(v) for k, v in zip(keys, values) if k}
            case ast.Call(ast.Name("annotate"), [_, value]):
                return self.constant(value)
            case ast.Call(function, [spelling]) if dotted(function) == "torch.device":
                return Device(self.constant(spelling))
            case ast.Call(function, parts) if hasattr(self.cls(dotted(function)), "_fields"):
                return tuple(map(self.constant, parts))
        raise malformed(node)

    def copy_of(self, value: object, cls: Any) -> object:
        """An instance of `cls`, for one of the Python class that it was scripted from."""
        source = type(value).__module__.replace("__main__", "").strip(".")
        name = re.sub(r"___torch_mangle_\d+\.", "", getattr(cls, "_name", ""))
        is_its_source = name == ".".join(filter(None, ["__torch__", source, type(value).__name__]))
        if cls.__base__ is not Object or not is_its_source or source == "builtins":
            return value
        held, made = getattr(value, "__dict__", {}), cls(self)  # and never what its class holds
        made._attributes |= {it: taken(held.get(it), cls._types[it], self) for it in cls._types}
        return made

    def _read_file_of(self, name: str) -> None:
        if (source := self._sources.pop(module := name.rpartition(".")[0], None)) is None:
            return
        lines = re.split(r"\r\n?|\n", source)
        for node in parse(source):
            self._lines |= dict.fromkeys([node, *getattr(node, "body", ())], lines)
            match node:
                case ast.FunctionDef():
                    self.functions[f"{module}.{written(node.name)}"] = node
                case ast.ClassDef(decorator_list=[], keywords=[]):
                    self._class_nodes[f"{module}.{node.name}"] = node
                case ast.Assign([ast.Name("op_version_set")]):  # in files from before torch 1.5
                    pass
                case ast.Import([ast.alias(name)]) if name.startswith("__torch__"):
                    pass
                case _:
                    raise malformed(node)

    def _read_class(self, name: str, node: ast.ClassDef) -> None:
        fields: dict[str, ast.expr] = {}
        values: dict[str, Any] = {}
        methods = []
        for statement in node.body:
            match statement:
                case ast.FunctionDef():
                    methods.append(written(statement.name))
                    self.functions[f"{name}.{methods[-1]}"] = statement
                case ast.AnnAssign(ast.Name(it), ast.Subscript(ast.Name("Final")), value) if value:
                    self.finals[f"{name}.{written(it)}"] = value
                case ast.AnnAssign(ast.Name(it), annotation):
                    fields[written(it)] = annotation
                case ast.Assign(
                    [ast.Subscript(ast.Name("__annotations__"), ast.Constant(str(it)))]
                ):
                    fields[it] = statement.value
                case ast.Pass() | ast.Assign([ast.Name("__annotations__")], ast.List([])):
                    pass
                case ast.Assign([ast.Name(it)]):
                    values[written(it)] = self.constant(statement.value)
                case _:
                    raise malformed(statement)
        match [*map(dotted, node.bases)]:
            case ["Enum"]:
                self._classes[name] = Enum(node.name, values)
            case ["NamedTuple"]:
                types = {it: self.type(annotation) for it, annotation in fields.items()}
                self._classes[name] = cls = namedtuple(node.name, fields)
                cls.__annotations__ = types
            case ["Interface" | "ModuleInterface" as base]:
                namespace = {"_name": name, "methods": methods, "of_modules": base != "Interface"}
                self._classes[name] = Interface(node.name, (), namespace)
            case ([] | ["Module"]) as bases if values.keys() <= _LISTS_OF_NAMES:
                cls = self._new_class(name, Module if bases else Object)
                cls._methods = methods
                for it, annotation in fields.items():
                    cls._types[it] = declared = self.type(annotation)
                    cls._tables[it] = _table_for(it, declared, values) if bases else "_attributes"
                cls._hooks = [values.get(it, []) for it in _HOOKS]
            case _:
                raise malformed(node)

    def _new_class(self, name: str, base: Any) -> Any:
        namespace = {"_name": name, "_types": {}, "_tables": {}, "__module__": __package__}
        self._classes[name] = cls = type(name.rpartition(".")[2], (base,), namespace)
        return cls


def _table_for(name: str, declared: Type, lists: dict[str, Any]) -> str:
    """Where a `torch.nn.Module` keeps such an attribute."""
    if name in lists.get("__parameters__", ()):
        return "_parameters"
    if name in lists.get("__buffers__", ()):
        return "_buffers"
    cls = class_of(declared)
    is_module = issubclass(cls, Module) or getattr(cls, "of_modules", False)
    return "_modules" if is_module else "_attributes"


def _may_be_imaginary(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or isinstance(getattr(node, "value", None), complex)


def union(*types: Type) -> Type:
    """The narrowest type that holds all of `types`. Tuples of one length join member by member."""
    for wide in types:
        if all(it.is_subtype_of(wide) for it in types):
            return wide
    if all(isinstance(it, TupleType) and len(it.members) == len(types[0].children) for it in types):
        return TupleType(tuple(union(*column) for column in zip(*(it.children for it in types))))
    return UnionType(types)

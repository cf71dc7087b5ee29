"""Compiles an archive's expressions to lines of Python, each of which does one thing.

Nothing of the archive's text becomes code but the names of its variables, behind a prefix. All else
is an operator's own source, or a name that we have given to a value.
"""

import ast
from collections.abc import Callable
from itertools import count
from typing import Any, Final, NamedTuple

import torch

from dict_runtime import Dict, IValue, List, convert
from dict_runtime.script._errors import CannotRunError, malformed, needs_cpp
from dict_runtime.script._objects import InCpp, Interface, Module, Object
from dict_runtime.script._operators import choose, is_torchs_alone
from dict_runtime.script._program import Function, Program, union
from dict_runtime.script._syntax import dotted, members, written
from dict_runtime.script._values import ANY, BOOL, FLOAT, INT, NUMBER, STR, TENSOR, class_of, taken
from ivalue import DictType, ListType, OpaqueType, TupleType, Type

_BUILTINS: Final = {
    **{name: f"aten::{name.title()}" for name in ("bool", "int", "float", "complex")},
    "str": "aten::str",
    "sorted": "aten::sorted",
    "print": "prim::Print",
}
_IMPLICIT: Final = {INT: "IntImplicit", FLOAT: "FloatImplicit", NUMBER: "ScalarImplicit"}
_ANY_CONTAINER: Final = {"list": list, "tuple": tuple, "dict": dict}


class Value(NamedTuple):
    variable: str
    type: Type
    known: Any = None  # a constant's value, or the Function that a name stands for


class Expressions:
    def __init__(self, program: Program, function: Function) -> None:
        self.program, self.function = program, function
        self.namespace: dict[str, Any] = {}
        self.variables: dict[str, Value] = {}
        self.lines: list[str] = []
        self.depth, self.temporaries = 1, count()

    def emit(self, line: str) -> None:
        self.lines.append(" " * self.depth + line)

    def name(self, thing: object, hint: str = "constant") -> str:
        self.namespace[name := f"{hint}{len(self.namespace)}"] = thing
        return name

    def result(self, source: str, type: Type) -> Value:
        self.emit(f"{(variable := f't{next(self.temporaries)}')} = {source}")
        return Value(variable, type)

    def move(self, value: Value, variable: str) -> None:
        """Put `value` in `variable`: straight from its line, if the last line made it."""
        made, _, source = self.lines[-1].lstrip().partition(" = ")
        if made == value.variable and made.startswith("t"):
            self.lines.pop()
        else:
            source = value.variable
        self.emit(f"{variable} = {source}")

    def call(self, function: Callable[..., object], type: Type, *arguments: str) -> Value:
        return self.result(f"{self.name(function, 'helper')}({', '.join(arguments)})", type)

    def value(self, node: ast.expr, wanted: Type | None = None) -> Value:
        """`wanted` gives its type to a list or a dict that is written out."""
        match node:
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.Call():
                return self._call(node)
            case ast.Tuple(parts):
                values = [*map(self.value, parts)]
                type = TupleType(tuple(it.type for it in values))
                return self.result(f"({listed(values)})", type)
            case ast.List(parts):
                return self._list([*map(self.value, parts)], wanted)
            case ast.Dict(keys, parts) if all(keys):
                entries = [(self.value(key), self.value(it)) for key, it in zip(keys, parts) if key]
                return self._dict(entries, wanted)
            case ast.Subscript(owner, index):
                return self._index(node, self.value(owner), index)
            case ast.Attribute(owner, name) if not self._is_global(node):
                return self.attribute(node, self.value(owner), written(name))
            case ast.Attribute() if callee := self.program.function(dotted(node)):
                return Value(self.name(None), ANY, callee)
        return self.constant(self.program.constant(node))

    def constant(self, value: object) -> Value:
        type = OpaqueType(value.__class__) if isinstance(value, Object) else IValue(value).type
        return Value(self.name(value), type, value)

    def operator(self, name: str, values: list[Value], keywords: tuple[str, ...] = ()) -> Value:
        for cls in (class_of(value.type) for value in values):
            if issubclass(cls, InCpp) and not name.startswith("aten::__is"):
                raise needs_cpp(f"the class {cls._name.removeprefix('__torch__.')}")
        types = tuple(_as_declared(value.type, values[0].type) for value in values)
        call, variables = choose(self.program.version, name, types, keywords), []
        for position, (source, type) in enumerate(zip(call.sources, call.types)):
            if source is None:
                variables.append(self.name(call.defaults[position], "default"))
            elif type is types[source]:
                variables.append(values[source].variable)
            else:
                converted = self.call(taken, type, values[source].variable, self.name(type), "None")
                variables.append(converted.variable)
        results = call.operator.result_types
        work = call.operator.unchecked_source(variables, self.namespace)
        if not results:
            self.emit(work)
            return self.constant(None)
        return self.result(work, results[0] if len(results) == 1 else TupleType(results))

    def attribute(self, node: ast.expr, owner: Value, name: str) -> Value:
        cls = class_of(owner.type)
        if name in getattr(cls, "_types", ()):
            place, type = self.place(owner, name), cls._types[name]
            if name == "_flat_weights" and "_flat_weights_names" in cls._types:
                return self.call(_current_weights, type, owner.variable, place)
            return self.result(place, type)
        if final := self.program.finals.get(f"{getattr(cls, '_name', '')}.{name}"):
            return self.value(final)
        if name in getattr(cls, "_fields", ()):
            return self._index(node, owner, ast.Constant(cls._fields.index(name)))
        if hasattr(cls, "__members__") and name in ("name", "value"):
            sample = getattr(next(iter(cls)), name)
            return self.result(f"{owner.variable}.{name}", IValue(sample).type)
        raise malformed(node, "names no attribute of its class")

    def place(self, owner: Value, name: str) -> str:
        if (cls := class_of(owner.type)) in self.program.unbuilt:
            raise CannotRunError(self.program.unbuilt[cls])
        return f"{owner.variable}.{cls._tables[name]}[{self.name(name, 'name')}]"

    def method(self, node: ast.AST, owner: Value, name: str, values: list[Value]) -> Value:
        cls = class_of(owner.type)
        if issubclass(cls, InCpp):
            raise needs_cpp(f"the class {cls._name.removeprefix('__torch__.')}")
        if not (method := hasattr(cls, "_name") and self.program.method(cls, name)):
            raise malformed(node, "names no method of its class")
        if not isinstance(cls, Interface):
            return self._invoke(node, method, [owner, *values])
        classes = self.program.implementers.get(cls, ())
        self.function.callees += filter(None, (self.program.method(it, name) for it in classes))
        arguments = self.name(name, "name"), listed([owner, *values])
        return self.call(_dispatch, method.result, *arguments)

    def _invoke(self, node: ast.AST, callee: Function, values: list[Value]) -> Value:
        if len(values) != len(callee.types):
            raise malformed(node, "has the wrong number of arguments")
        self.function.callees.append(callee)
        return self.result(f"{self.name(callee, 'function')}.run({listed(values)})", callee.result)

    def _is_global(self, node: ast.expr) -> bool:
        root = dotted(node).partition(".")[0]
        is_an_object = root in self.variables and class_of(self.variables[root].type) is not object
        return root in ("__torch__", "CONSTANTS", "torch", "ops") and not is_an_object

    def _call(self, node: ast.Call) -> Value:
        function, arguments, keywords = node.func, node.args, node.keywords
        name = dotted(function)
        match name, arguments:
            case "annotate", [annotation, ast.Call(ast.Attribute(tensor, "tolist"), [])]:
                type = self.program.type(annotation)
                return self.call(_to_list, type, self.value(tensor).variable, self.name(type))
            case "annotate" | "unchecked_cast", [annotation, inner]:
                value = self.value(inner, type := self.program.type(annotation))
                if name == "annotate" and value.type is TENSOR and type in _IMPLICIT:
                    return self.operator(f"aten::{_IMPLICIT[type]}", [value])
                return Value(value.variable, type)
            case "uninitialized", [annotation]:
                return Value(self.name(None), self.program.type(annotation))
            case "getattr", [owner, ast.Constant(str(attribute))]:
                return self.attribute(node, self.value(owner), attribute)
            case "isinstance", [inner, types]:
                return self._is_instance(self.value(inner), members(types))
            case "fork" | "torch.wait", [inner]:  # a forked function has run where it was defined
                return self.value(inner)
            case _, [cls] if name == f"{dotted(cls)}.__new__" and self._is_global(cls):
                return self._new(node, self.program.cls(dotted(cls)))
        if name.startswith("ops.profiler._record_function_"):  # which only labels a profile
            return self.constant(True)
        if dotted(getattr(function, "func", function)).startswith("ops.prim.PythonOp"):
            return self.operator("prim::PythonOp", [])
        if isinstance(function, ast.Attribute) and not (keywords or self._is_global(function)):
            receiver, *values = map(self.value, [function.value, *arguments])
            return self.method(node, receiver, written(function.attr), values)
        library, _, short_name = name.partition(".")
        only_reads = library == "torch" and is_torchs_alone(f"aten::{short_name}")
        read = self._sizes_or_value if only_reads else self.value
        values = [*map(read, (*arguments, *(it.value for it in keywords)))]
        names = tuple(written(it.arg or "") for it in keywords)
        match name.split("."):
            case [builtin] if builtin in _BUILTINS:
                return self.operator(_BUILTINS[builtin], values, names)
            case ["awaitable"]:
                raise needs_cpp("an Await")
            case ["torch", operator] | ["torch", "autograd", "backward" | "grad" as operator]:
                return self.operator(f"aten::{operator}", values, names)
            case ["ops", library, operator]:
                return self.operator(f"{library}::{operator}", values, names)
        if hasattr(cls := self.program.cls(name), "_fields") and len(values) == len(cls._fields):
            return self.call(cls, OpaqueType(cls), listed(values))
        if name and not keywords and isinstance(callee := self.value(function).known, Function):
            return self._invoke(node, callee, values)
        raise malformed(node)

    def _sizes_or_value(self, node: ast.expr) -> Value:
        """A list such as a stride is made once, for an operator that only reads it."""
        parts = node.elts if isinstance(node, ast.List) else []
        if parts and all(type(getattr(it, "value", None)) is int for it in parts):
            return self.constant(List[int](self.program.constant(node)))
        return self.value(node)

    def _is_instance(self, value: Value, annotations: list[ast.expr]) -> Value:
        wanted = [_ANY_CONTAINER.get(dotted(it)) or self.program.type(it) for it in annotations]
        return self.call(_instance_test(wanted), BOOL, value.variable)

    def _new(self, node: ast.expr, cls: Any) -> Value:
        if not (cls and issubclass(cls, Object)):
            raise malformed(node, "names no class")
        return self.call(cls, OpaqueType(cls), self.name(self.program, "program"))

    def _list(self, values: list[Value], wanted: Type | None) -> Value:
        type = wanted if isinstance(wanted, ListType) else ListType(_common(values, TENSOR))
        cls = self.name(List.of(type.element))
        if not values:
            return self.call(list.__new__, type, cls)
        return self.call(_new_list, type, cls, f"({listed(values)})")

    def _dict(self, entries: list[tuple[Value, Value]], type: Type | None) -> Value:
        if not isinstance(type, DictType):
            keys, values = [key for key, _ in entries], [value for _, value in entries]
            type = DictType(_common(keys, STR), _common(values, TENSOR))
        made = self.call(dict.__new__, type, self.name(Dict.of(type.key, type.value)))
        for key, value in entries:
            self.operator("aten::_set_item", [made, key, value])
        return made

    def _index(self, node: ast.expr, owner: Value, index: ast.expr) -> Value:
        fields = getattr(owner.type, "fields", owner.type)
        if isinstance(fields, TupleType) and isinstance(index, ast.Slice):
            parts = index.lower, index.upper, index.step
            ends: Any = slice(*(it and self.program.constant(it) for it in parts))
            type: Type = TupleType(fields.members[ends])
            return self.result(f"{owner.variable}[{self.name(ends)}]", type)
        key = self.value(index)
        if isinstance(fields, TupleType):
            type = fields.members[key.known] if key.known is not None else union(*fields.members)
            return self.result(f"{owner.variable}[{key.variable}]", type)
        if issubclass(cls := class_of(owner.type), Module):
            return self.call(_submodule, ANY, owner.variable, key.variable)._replace(known=cls)
        return self.operator("aten::__getitem__", [owner, key])


def listed(values: list[Value]) -> str:
    return "".join(f"{value.variable}, " for value in values)


def _common(values: list[Value], otherwise: Type) -> Type:
    return union(*{value.type for value in values}) if values else otherwise


def _as_declared(type: Type, container: Type) -> Type:
    """An object that goes into a container of an interface has that interface's type."""
    interfaces = [it for it in container.children if isinstance(class_of(it), Interface)]
    return interfaces[0] if interfaces and issubclass(class_of(type), Object) else type


# What the compiled code calls


def _new_list(cls: Any, values: tuple[object, ...]) -> object:
    """With no check, since the compiler knows their types."""
    list.extend(made := list.__new__(cls), values)
    return made


def _current_weights(rnn: Any, saved: List[Any]) -> object:
    """An RNN lists its parameters a second time. As in Python, the list follows a swapped one."""
    return _new_list(type(saved), (*map(rnn._parameters.get, rnn._flat_weights_names, saved),))


def _dispatch(name: str, owner: Any, *arguments: object) -> object:
    return owner._program.method(type(owner), name).run(owner, *arguments)


def _to_list(tensor: Any, type: Type) -> object:
    values = tensor.tolist()
    return _symbolic(values, type) if torch.compiler.is_exporting() else convert(values, type)


def _symbolic(values: Any, type: Type) -> object:
    """Lists of the numbers that `torch.export` leaves open, which no check would take."""
    if not isinstance(type, ListType):
        return values
    return _new_list(List.of(type.element), tuple(_symbolic(it, type.element) for it in values))


def _submodule(container: Any, key: int | str) -> object:
    return container._modules[key] if isinstance(key, str) else [*container._modules.values()][key]


def _instance_test(wanted: list[Any]) -> Callable[[object], bool]:
    named = [it for it in wanted if isinstance(it, type | OpaqueType)]
    classes: Any = tuple(getattr(it, "cls", it) for it in named)
    types = [it for it in wanted if isinstance(it, Type)]
    return lambda value: (
        isinstance(value, classes) or any(map(IValue(value).type.is_subtype_of, types))
    )

"""Compiles each function of an archive to one Python function."""

import ast
import linecache
import re
from collections.abc import Iterable
from functools import partial
from itertools import count
from typing import Any, Final
from weakref import finalize

import torch

from dict_runtime.script._errors import CannotRunError, malformed
from dict_runtime.script._expressions import Expressions, Value, listed
from dict_runtime.script._objects import Interface
from dict_runtime.script._program import Function, Program, union
from dict_runtime.script._syntax import dotted, written
from dict_runtime.script._values import INT, TENSOR, class_of
from ivalue import Error, InvalidValueError, ListType, TupleType, Type

_WORD: Final = re.compile(r"\w+")
_serial: Final = count(1)


def compile_all(program: Program, functions: Iterable[Function]) -> CannotRunError | None:
    """Compile `functions` and all that they call. If one of them cannot run, this says why."""
    waiting, seen, refusal = [*functions], set[Function](), None
    while waiting:
        if (function := waiting.pop()) not in seen:
            seen.add(function)
            if function.run is None or function.refusal:  # its library may have been imported since
                _compile(program, function)
            refusal = refusal or function.refusal
            waiting += function.callees
    return refusal


def _compile(program: Program, function: Function) -> None:
    short_name = ".".join(function.name.split(".")[-2:])
    try:
        function.run, function.refusal = _Compiler(program, function).compiled(short_name), None
    except CannotRunError as error:
        function.refusal = CannotRunError(f"{short_name} cannot run: {error}")
        function.run = partial(_refuse, str(function.refusal))
    except (Error, SyntaxError) as error:  # the second is for loops that nest too deeply
        raise InvalidValueError(f"{function.name}: {error}") from None


def _refuse(reason: str, *arguments: object) -> None:
    raise CannotRunError(reason)


class _Compiler(Expressions):
    def compiled(self, name: str) -> Any:
        node, types = self.function.node, self.function.types
        numbered = enumerate(self.function.lines[node.lineno - 1 : node.end_lineno], node.lineno)
        last_lines = {word: number for number, line in numbered for word in _WORD.findall(line)}
        # Each name with the last line that has it, so that the next to end is at the end.
        self._last_uses = sorted(zip(last_lines.values(), last_lines), reverse=True)
        self._loops = 0  # that are open. Nothing ends inside one, since it may go round again
        self._held_anyway = {f"v_{it}" for it in types}  # by the caller
        self.variables = {it: Value(f"v_{it}", type) for it, type in types.items()}
        self.lines.append(f"def run({listed([*self.variables.values()])}):")
        self.emit(f"return {self._body(node).variable}")
        filename, lines = f"<TorchScript {name} {next(_serial)}>", [f"{it}\n" for it in self.lines]
        defined: dict[str, Any] = {}
        exec(compile("".join(lines), filename, "exec"), self.namespace, defined)
        linecache.cache[filename] = 0, None, lines, filename
        finalize(defined["run"], linecache.cache.pop, filename, None).atexit = False
        return defined["run"]

    def _body(self, node: ast.FunctionDef) -> Value:
        match node.body:
            case [*statements, ast.Return(result)]:
                self._statements(statements)
                return self.value(result) if result else self.constant(None)
        raise malformed(node, "does not end with its return")

    def _statements(self, statements: list[ast.stmt]) -> None:
        """As torch does, this lets go of a tensor after the last statement that uses it."""
        for statement in statements:
            self.temporaries = count()
            self._statement(statement)
            ended = 0 if self._loops else statement.end_lineno or 0
            while self._last_uses and self._last_uses[-1][0] <= ended:
                if dead := self.variables.pop(self._last_uses.pop()[1], None):
                    self._let_go(dead)

    def _let_go(self, dead: Value) -> None:
        if dead.variable not in self._held_anyway and dead.type.contains(_is_tensor):
            self.emit(f"{dead.variable} = None")

    def _loop(self, heading: str, statements: list[ast.stmt]) -> None:
        self._loops += 1
        self._join(self.variables, self._block(heading, statements))
        self._loops -= 1

    def _block(self, heading: str, statements: list[ast.stmt]) -> dict[str, Value]:
        """Gives the variables as the block leaves them, and puts back those from before it."""
        before, self.variables = self.variables, self.variables.copy()
        self.emit(heading)
        self.depth += 1
        start = len(self.lines)
        self._statements(statements)
        if len(self.lines) == start:
            self.emit("pass")
        self.depth -= 1
        after, self.variables = self.variables, before
        return after

    def _join(self, one: dict[str, Value], other: dict[str, Value]) -> None:
        self.variables = {
            name: it if it is other[name] else Value(it.variable, union(it.type, other[name].type))
            for name, it in one.items()
            if name in other
        }

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(parts)) if len(targets) == len(parts):
                self._assign_each(targets, [*map(self.value, parts)])
            case ast.Assign([target], value):
                self._assign(target, self.value(value))
            case ast.AnnAssign(ast.Name() as target, annotation, ast.expr() as inner):
                made = self.value(inner, type := self.program.type(annotation))
                if isinstance(interface := class_of(type), Interface) and made.known:
                    # It is one of the members of a container of modules.
                    classes = {class_of(it) for it in made.known._types.values()} - {object}
                    self.program.implementers.setdefault(interface, set()).update(classes)
                self._assign(target, Value(made.variable, type))
            case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), value])):
                self._set(node.value, self.value(owner), name, self.value(value))
            case ast.Expr(value):
                self.value(value)
            case ast.If(test, body, otherwise):
                first = self._block(f"if {self.value(test).variable}:", body)
                self._join(first, self._block("else:", otherwise))
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [end]), body, []):
                turns = f"{self.name(range, 'range')}({self.value(end).variable})"
                self.variables[name] = Value(f"v_{name}", INT)
                self._loop(f"for v_{name} in {turns}:", body)
            case ast.While(ast.Name() | ast.Constant() as test, body, []):
                self._loop(f"while {self.value(test).variable}:", body)
            case ast.With([ast.withitem(manager, target)], body):
                self._with(node, self.value(manager), target, body)
            case ast.FunctionDef(name, ast.arguments(args=[])):  # for `fork`
                self._assign(ast.Name(name), self._body(node))
            case ast.Delete([ast.Subscript(owner, key)]):
                self.operator("aten::Delete", [self.value(owner), self.value(key)])
            case ast.Pass():
                pass
            case _:
                raise malformed(node)

    def _with(
        self, node: ast.With, manager: Value, target: ast.expr | None, body: list[ast.stmt]
    ) -> None:
        self._assign(held := ast.Name(f"with{node.lineno}"), manager)
        entered = self.method(node, self.value(held), "__enter__", [])
        if target:
            self._assign(target, entered)
        if ".autocast_mode." in class_of(manager.type)._name:  # whose own methods do nothing
            casting = f"with {self.name(_autocast, 'helper')}({self.value(held).variable}):"
            self.variables = self._block(casting, body)
            return
        self.variables = self._block("try:", body)
        leave = ast.Call(ast.Attribute(held, "__exit__"), [ast.Constant(None)] * 3, [])
        self._block("finally:", [ast.Expr(leave, end_lineno=0)])

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.move(value, f"v_{name}")
                known = value.known if isinstance(value.known, Function) else None
                self.variables[name] = Value(f"v_{name}", value.type, known)
            case ast.Tuple(targets):
                types = _unpacked(target, value.type, len(targets))
                self._assign_each(targets, [Value("", type) for type in types], value.variable)
            case ast.Attribute(owner, name):
                self._set(target, self.value(owner), written(name), value)
            case _:
                raise malformed(target)

    def _assign_each(self, targets: list[ast.expr], values: list[Value], whole: str = "") -> None:
        """All at once: from `values`, or else from the members of `whole`, of those types."""
        for target in targets:
            if not isinstance(target, ast.Name):
                raise malformed(target)
        made = [Value(f"v_{dotted(it)}", value.type) for it, value in zip(targets, values)]
        self.emit(f"[{listed(made)}] = {whole or f'({listed(values)})'}")
        self.variables |= zip(map(dotted, targets), made)

    def _set(self, node: ast.expr, owner: Value, name: str, value: Value) -> None:
        if name not in getattr(class_of(owner.type), "_types", ()):
            raise malformed(node, "names no attribute of its class")
        if class_of(owner.type)._tables[name] == "_buffers":  # `torch.export` watches this way in
            key = self.name(name, "name")
            self.emit(f"{owner.variable}.register_buffer({key}, {value.variable})")
        else:
            self.emit(f"{self.place(owner, name)} = {value.variable}")


def _autocast(saved: Any) -> object:
    dtype = torch.ops.aten.empty([0], dtype=saved.fast_dtype, device="meta").dtype
    return torch.autocast(saved.device, dtype, saved._enabled)


def _unpacked(node: ast.expr, whole: Type, count: int) -> tuple[Type, ...]:
    if isinstance(whole, ListType):
        return (whole.element,) * count
    fields = getattr(whole, "fields", whole)
    if isinstance(fields, TupleType) and len(fields.members) == count:
        return fields.members
    raise malformed(node, f"cannot be unpacked from a {whole}")


def _is_tensor(part: Type) -> bool:
    return part is TENSOR

"""An interpreter for the IR that torch prints for a scripted function or module.

    function = load(str(scripted.inlined_graph))
    function(*arguments)  # a module's graph takes the module first

It is fast because it does its work once: it resolves each operator as it loads, keeps payloads
unboxed, and turns the whole graph into one Python function. Every operator comes from the table;
this file adds control flow, constants and attributes. Run it to see a device-routing program that
torch itself cannot compile.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from dict_runtime import Device, Dict, IValue, List, convert, to_torch
from dict_runtime.ops import OperatorTable, standard_operators, torch_operators
from ivalue import DictType, Error, ListType, OpaqueType, Type, as_type, parse_type

# Parsing


@dataclass
class Node:
    line: str
    kind: str
    attributes: str
    inputs: list[str]
    outputs: dict[str, str]  # the text of each one's type
    blocks: list["Block"] = field(default_factory=list)


@dataclass
class Block:
    parameters: dict[str, str]
    nodes: list[Node]
    results: list[str]


STRING = r'"(?:[^"\\]|\\.)*"'
NODE = re.compile(
    rf'([^=]*)= (\w+::\w+)(?:\[((?:{STRING}|[^"])*?)\])?\(([^()]*)\)(?:,? (?:#|scope).*)?'
)


def parse(text: str) -> Block:
    header, found, body = text.strip().partition("):\n")
    if not (found and header.startswith("graph(")):
        raise ValueError("expected the text of a graph, as str(function.inlined_graph) gives it")
    return parse_block(header.removeprefix("graph("), map(str.strip, body.splitlines()))


def parse_block(parameters: str, lines: Iterator[str]) -> Block:
    nodes: list[Node] = []
    for line in filter(None, lines):
        if line.startswith(("-> (", "return (")):
            return Block(declarations(parameters), nodes, values_in(line))
        if nodes and (opening := re.fullmatch(r"block\d+\((.*)\):", line)):
            nodes[-1].blocks.append(parse_block(opening[1], lines))
        elif it := NODE.fullmatch(line):
            nodes.append(Node(line, it[2], it[3] or "", values_in(it[4]), declarations(it[1])))
        else:
            raise ValueError(f"cannot run the node {line!r}")
    raise ValueError("the graph ends before its return")


def values_in(text: str) -> list[str]:
    return re.findall(r"%[^\s,)]+", text)


def declarations(text: str) -> dict[str, str]:
    return {name: type.rstrip(", \r\n") for name, type in re.findall(r"(%\S+) : ([^%]+)", text)}


def constant(text: str, type: Type, classes: Mapping[str, Any]) -> object:
    def unescape(escape: re.Match[bytes]) -> bytes:
        if len(code := escape[1]) == 1:
            return escape[0].decode("unicode_escape").encode()
        # Three octal digits, which torch lets go negative for the bytes of non-ASCII text.
        return bytes([sum((digit - ord("0")) * 8**n for n, digit in enumerate(code[::-1])) % 256])

    def requote(string: re.Match[str]) -> str:
        return repr(re.sub(rb"\\([)-7]{3}|.)", unescape, string[0][1:-1].encode()).decode())

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name("inf" | "nan" as name):
                return float(name)
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate(operand)
            case ast.Tuple(members) | ast.List(members):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(evaluate, members))
            case ast.Dict(keys, members):
                return {evaluate(key): evaluate(it) for key, it in zip(keys, members) if key}
            case ast.Call(ast.Name("annotate"), [_, value]):
                return evaluate(value)
            case ast.Call(ast.Attribute(attr="device"), [spelling]):
                return Device(evaluate(spelling))
            case ast.Call(_, members):  # a named tuple
                return tuple(map(evaluate, members))
            case ast.Attribute(enum, member):
                return classes[ast.unparse(enum)][member]
        return ast.literal_eval(node)

    source = re.sub(STRING, requote, text.removeprefix("value=")) or "None"
    value = evaluate(ast.parse(source, mode="eval").body)
    casts: dict[str, Callable[[Any], object]] = {"bool": bool, "Device": Device}
    return casts[str(type)](value) if str(type) in casts else convert(value, type)


def find_class(name: str) -> Any:
    """The class that torch calls `__torch__.module.Class`, if the program has imported it."""
    module, _, cls = re.sub(r"\.___torch_mangle_\d+", "", name).rpartition(".")
    loaded = sys.modules.get(module.removeprefix("__torch__").lstrip(".") or "__main__")
    return getattr(loaded, "__dict__", {}).get(cls, SimpleNamespace)


# What the compiled function calls


def checked_copy(value: object, type: Type) -> object:
    """As in torch, a container goes in as a copy. Those under Any get their types by inference."""
    has_any = type.contains(lambda part: part is as_type(Any))
    return convert(convert(value) if has_any else value, type)


class Attributes(dict[tuple[int, str], tuple[object, object]]):
    """The attributes that one call has used, with their owners, in the form that operators take."""

    def read(self, owner: object, name: str, wanted: Type) -> object:
        if (id(owner), name) not in self:
            value = getattr(owner, name)
            is_ready = isinstance(value, Dict | List) and as_type(type(value)) is wanted
            self[id(owner), name] = owner, value if is_ready else checked_copy(value, wanted)
        return self[id(owner), name][1]

    def write(self, owner: object, name: str, value: object) -> None:
        setattr(owner, name, to_torch(value) if is_scripted(owner) else value)
        self[id(owner), name] = owner, value

    def put_back(self) -> None:
        """Keeps the writes to containers. On a Python object, it spares the next call a copy."""
        for (_, name), (owner, value) in self.items():
            if isinstance(value, list | dict | tuple):
                self.write(owner, name, value)


def is_scripted(owner: object) -> bool:
    return "Script" in type(owner).__name__


def differs_in_torch(part: Type) -> bool:
    return isinstance(part, ListType | DictType) or part is as_type(Device)


def instance_test(text: str, names: Mapping[str, object]) -> Callable[[object], bool]:
    """For types such as `[int, str[]]`, in which a bare `list` or `tuple` is any of them."""
    classes = tuple(cls for cls in (list, tuple) if re.search(rf"\b{cls.__name__}\b", text))
    wanted = parse_type(f"Union{text}", {**names, "list": list, "tuple": tuple})
    answers: dict[type, bool] = {}

    def is_instance(value: object) -> bool:
        if isinstance(value, tuple) or type(value) not in answers:  # its class says too little
            answers[type(value)] = IValue(value).type.is_subtype_of(wanted)
        return answers[type(value)] or isinstance(value, classes)

    return is_instance


# Compiling. No text of the graph goes into the source: values get numbers, and constants names.


class Compiler:
    def __init__(self, table: OperatorTable, classes: Mapping[str, Any]) -> None:
        self.table, self.classes = table, classes
        # Objects are known by their attributes alone, so that a scripted module passes too.
        self.names = {n: c if issubclass(c, Enum | tuple) else object for n, c in classes.items()}
        self.names["Function"] = object  # inlining leaves such constants behind, unused
        self.namespace: dict[str, Any] = {}
        self.variables: dict[str, str] = {}  # by the graph's names for its values
        self.types: dict[str, Type] = {}  # by variable
        self.lines: list[str] = []
        self.depth = 1

    def function(self, graph: Block) -> Callable[..., Any]:
        parameters = self.declare(graph.parameters)
        self.block(graph)
        self.emit(f"return {', '.join(self.use(graph.results))}")
        source = "\n".join([f"def graph({', '.join(['attributes', *parameters])}):", *self.lines])
        exec(source, self.namespace)
        compiled, types = self.namespace["graph"], [self.types[it] for it in parameters]

        def call(*arguments: object) -> Any:
            if len(arguments) != len(types):
                raise TypeError(f"the graph takes {len(types)} arguments, got {len(arguments)}")
            attributes = Attributes()
            try:
                return compiled(attributes, *map(checked_copy, arguments, types))
            finally:
                attributes.put_back()

        return call

    def declare(self, values: dict[str, str]) -> list[str]:
        for name, type in values.items():
            variable = self.variables[name] = f"v{len(self.types)}"
            self.types[variable] = parse_type(type, self.names)
        return self.use(list(values))

    def use(self, values: list[str]) -> list[str]:
        return [self.variables[name] for name in values]

    def name(self, thing: object) -> str:
        self.namespace[name := f"c{len(self.namespace)}"] = thing
        return name

    def emit(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    def assign(self, targets: list[str], sources: list[str]) -> None:
        self.emit(f"{', '.join(targets)} = {', '.join(sources)}" if targets else "pass")

    def block(self, block: Block) -> None:
        for node in block.nodes:
            try:
                self.node(node, self.use(node.inputs), self.declare(node.outputs))
            except (Error, KeyError, SyntaxError) as error:
                cause = "pass the inlined_graph" if "= prim::Call" in node.line else error
                raise ValueError(f"cannot run the node {node.line!r}: {cause}") from error

    def branch(self, heading: str, block: Block, targets: list[str]) -> None:
        self.emit(heading)
        self.depth += 1
        self.block(block)
        self.assign(targets, self.use(block.results))
        self.depth -= 1

    def node(self, node: Node, inputs: list[str], outputs: list[str]) -> None:
        match node.kind:
            case "prim::Constant":
                is_function, type = "Function" in node.outputs.values(), self.types[outputs[0]]
                value = None if is_function else constant(node.attributes, type, self.classes)
                self.namespace[outputs[0]] = value
            case "prim::If":
                self.branch(f"if {inputs[0]}:", node.blocks[0], outputs)
                self.branch("else:", node.blocks[1], outputs)
            case "prim::Loop":
                self.loop(node.blocks[0], inputs, outputs)
            case "prim::Enter":
                self.emit(f"with {inputs[0]} as {outputs[0]}:")
                self.depth += 1
                self.emit("pass")
            case "prim::Exit":
                self.depth -= 1
            case "prim::TupleUnpack" | "prim::ListUnpack":
                self.emit(f"[{', '.join(outputs)}] = {inputs[0]}")
            case _:
                targets = f"{', '.join(outputs)} = " if outputs else ""
                self.emit(targets + self.expression(node, inputs, outputs))
        if node.kind == "prim::DictConstruct":
            for key, value in zip(inputs[::2], inputs[1::2]):
                self.emit(self.call("aten::_set_item", [outputs[0], key, value]))

    def call(self, name: str, inputs: list[str]) -> str:
        operator = self.table.resolve(name, [self.types[it] for it in inputs])
        return operator.unchecked_source(inputs, self.namespace)

    def loop(self, body: Block, inputs: list[str], outputs: list[str]) -> None:
        (most, going, *initial), (turn, *carried) = inputs, self.declare(body.parameters)
        self.assign(carried, initial)
        heading, condition = f"for {turn} in range({most}):", body.results[0]
        if self.namespace.get(going) and self.variables.get(condition) == going:  # a `for` loop
            self.branch(heading, Block({}, body.nodes, body.results[1:]), carried)
        else:
            self.emit(f"{turn}_going = {going}")
            test = f"{'    ' * self.depth}    if not {turn}_going: break"
            self.branch(f"{heading}\n{test}", body, [f"{turn}_going", *carried])
        self.assign(outputs, carried)

    def expression(self, node: Node, inputs: list[str], outputs: list[str]) -> str:
        members, attribute = (
            "".join(f"{it}, " for it in inputs),
            node.attributes.partition("=")[2].strip('"'),
        )
        type = self.types[(outputs or inputs)[-1]] if outputs or inputs else None
        match node.kind, type:
            case "prim::Uninitialized", _:
                return "None"
            case "prim::unchecked_cast", _:
                return inputs[0]
            case "prim::TupleConstruct", OpaqueType(named):
                return f"{self.name(named)}({members})"
            case "prim::TupleConstruct", _:
                return f"({members})"
            case "prim::TupleIndex", _:
                return f"{inputs[0]}[{inputs[1]}]"
            case "prim::ListConstruct", ListType(element):
                return f"{self.name(List.of(element))}({f'[{members}]' * bool(inputs)})"
            case "prim::DictConstruct", DictType(key, value):
                return f"{self.name(Dict.of(key, value))}()"
            case "prim::tolist", _:
                return f"{self.name(convert)}({inputs[0]}.tolist(), {self.name(type)})"
            case "prim::isinstance", _:
                return f"{self.name(instance_test(attribute, self.names))}({members})"
            case "prim::CreateObject", _:
                cls = self.name(self.classes[next(iter(node.outputs.values()))])
                return f"{cls}.__new__({cls})"
            case "prim::GetAttr", Type() if type.contains(differs_in_torch):
                return f"attributes.read({inputs[0]}, {self.name(attribute)}, {self.name(type)})"
            case "prim::GetAttr", _:
                return f"getattr({inputs[0]}, {self.name(attribute)})"
            case "prim::SetAttr", _:
                return f"attributes.write({inputs[0]}, {self.name(attribute)}, {inputs[1]})"
        return self.call(node.kind, inputs)


def load(
    ir_text: str, table: OperatorTable | None = None, names: Mapping[str, type] | None = None
) -> Callable[..., Any]:
    """The graph as a function of plain Python values. A node that cannot run is a ValueError now.

    `names` gives the classes that `find_class` cannot find, and your own named tuples.
    """
    if table is None:
        table = torch_operators() if "torch" in sys.modules else standard_operators()
    classes = {name: find_class(name) for name in re.findall(r"__torch__[\w.]+", ir_text)}
    try:
        return Compiler(table, classes | dict(names or {})).function(parse(ir_text))
    except (SyntaxError, RecursionError) as error:
        raise ValueError(f"the graph nests too deeply for Python: {error}") from error


def run(ir_text: str, *arguments: object) -> Any:
    """Load a graph, unless it has been loaded lately, and call it."""
    return load_cached(ir_text)(*arguments)


load_cached = lru_cache(maxsize=64)(load)


# def count_arrivals(routes: Dict[Device, Device], sources: List[Device]):
#     arrivals: Dict[Device, int] = {}
#     for source in sources:
#         target = routes.get(source, torch.device("cpu"))
#         arrivals[target] = arrivals.get(target, 0) + 1
#     return arrivals
COUNT_ARRIVALS = """
graph(%routes : Dict(Device, Device),
      %sources : Device[]):
  %true : bool = prim::Constant[value=1]()
  %zero : int = prim::Constant[value=0]()
  %one : int = prim::Constant[value=1]()
  %cpu : Device = prim::Constant[value="cpu"]()
  %arrivals : Dict(Device, int) = prim::DictConstruct()
  %count : int = aten::len(%sources)
   = prim::Loop(%count, %true)
    block0(%turn : int):
      %source : Device = aten::__getitem__(%sources, %turn)
      %target : Device = aten::get(%routes, %source, %cpu)
      %before : int = aten::get(%arrivals, %target, %zero)
      %after : int = aten::add(%before, %one)
       = aten::_set_item(%arrivals, %target, %after)
      -> (%true)
  return (%arrivals)
"""

if __name__ == "__main__":
    routes = {Device("cuda:0"): Device("cuda:1"), Device("cuda:1"): Device("cuda:0")}
    print(run(COUNT_ARRIVALS, routes, [Device(0), Device(1), Device(0), Device(7)]))

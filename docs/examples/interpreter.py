"""A small interpreter for the IR that torch prints for a scripted function.

    function = load(str(scripted.inlined_graph))

It resolves each operator once, as it loads, and turns the whole graph into one Python function.
Every operator comes from the table; this file adds constants and control flow. To run modules and
saved models, use `dict_runtime.script.load`. Run this file to see a device-routing program that
torch itself cannot compile.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from dict_runtime import Device, Dict, List, convert
from dict_runtime.ops import OperatorTable, standard_operators, torch_operators
from ivalue import DictType, ListType, TupleType, Type, parse_type

NODE = re.compile(r'([^=]*)= (\w+::\w+)(?:\[value=((?:"(?:[^"\\]|\\.)*"|[^"])*?)\])?\(([^()]*)\).*')


def constant(text: str | None, type: Type) -> object:
    if text is None:
        return None
    if re.search(r"\\[^\\\"'nt]", text):
        raise ValueError("this example does not read torch's escapes for text outside ASCII")
    value = float(text) if str(type) == "float" else ast.literal_eval(text)
    casts: dict[str, Callable[[Any], object]] = {"bool": bool, "Device": Device}
    return casts[str(type)](value) if str(type) in casts else convert(value, type)


class Compiler:
    """No text of the graph goes into the source: its values get numbers."""

    def __init__(self, table: OperatorTable, lines: Iterator[str]) -> None:
        self.table, self.lines, self.line = table, lines, ""
        self.namespace: dict[str, Any] = {}
        self.variables: dict[str, str] = {}  # by the graph's names for its values
        self.types: dict[str, Type] = {}  # by variable
        self.source: list[str] = []

    def declare(self, text: str) -> list[str]:
        """The variables for a list such as `%a : int, %b : str[]`."""
        declared = re.findall(r"(%\S+) : ([^%]+)", text)
        for name, type in declared:
            variable = self.variables[name] = f"v{len(self.types)}"
            self.types[variable] = parse_type(type.rstrip(", \r\n"))
        return [self.variables[name] for name, _ in declared]

    def use(self, text: str) -> list[str]:
        return [self.variables[name] for name in re.findall(r"%[^\s,)]+", text)]

    def name(self, thing: object) -> str:
        self.namespace[name := f"c{len(self.namespace)}"] = thing
        return name

    def emit(self, depth: int, line: str) -> None:
        self.source.append(" " * depth + line)

    def assign(self, depth: int, targets: list[str], sources: list[str]) -> None:
        self.emit(depth, f"{', '.join(targets)} = {', '.join(sources)}" if targets else "pass")

    def block(self, depth: int) -> list[str]:
        """Compile the nodes up to the end of a block, and give its results."""
        for line in self.lines:
            self.line = line
            if line.startswith(("-> (", "return (")):
                return self.use(line)
            if " : Function = prim::Constant" in line:  # which inlining leaves behind, unused
                continue
            if not (node := NODE.fullmatch(line)):
                raise ValueError("it is not one of this example's")
            self.node(depth, node[2], node[3], self.use(node[4]), self.declare(node[1]))
        raise ValueError("the graph ends before its return")

    def node(self, depth: int, kind: str, text: str, inputs: list[str], outputs: list[str]) -> None:
        if kind == "prim::Constant":
            self.namespace[outputs[0]] = constant(text, self.types[outputs[0]])
        elif kind == "prim::If":
            for heading in (f"if {inputs[0]}:", "else:"):
                next(self.lines)  # "block0():"
                self.emit(depth, heading)
                self.assign(depth + 1, outputs, self.block(depth + 1))
        elif kind == "prim::Loop":
            (most, *initial), (turn, *carried) = inputs, self.declare(next(self.lines)[:-2])
            self.assign(depth, state := [f"{turn}_goes_on", *carried], initial)
            self.emit(depth, f"for {turn} in range({most}):")
            self.emit(depth + 1, f"if not {turn}_goes_on: break")
            self.assign(depth + 1, state, self.block(depth + 1))
            self.assign(depth, outputs, carried)
        elif kind in ("prim::TupleUnpack", "prim::ListUnpack"):
            self.emit(depth, f"[{', '.join(outputs)}] = {inputs[0]}")
        else:
            value = self.expression(kind, inputs, self.types[outputs[0]] if outputs else None)
            self.emit(depth, f"{', '.join(outputs)} = {value}" if outputs else value)

    def expression(self, kind: str, inputs: list[str], result: Type | None) -> str:
        members = "".join(f"{it}, " for it in inputs)
        match kind, result:
            case "prim::Uninitialized", _:
                return "None"
            case "prim::unchecked_cast", _:
                return inputs[0]
            case "prim::TupleConstruct", TupleType():
                return f"({members})"
            case "prim::TupleIndex", _:
                return f"{inputs[0]}[{inputs[1]}]"
            case "prim::ListConstruct", ListType(element):
                return f"{self.name(List.of(element))}([{members}])"
            case "prim::DictConstruct", DictType(key, value):
                pairs = "".join(f"({k}, {v}), " for k, v in zip(inputs[::2], inputs[1::2]))
                return f"{self.name(Dict.of(key, value))}([{pairs}])"
        operator = self.table.resolve(kind, [self.types[it] for it in inputs])
        return operator.unchecked_source(inputs, self.namespace)


def load(ir_text: str, table: OperatorTable | None = None) -> Callable[..., Any]:
    """The graph as a function of plain Python values. A node that cannot run is refused now."""
    if table is None:
        table = torch_operators() if "torch" in sys.modules else standard_operators()
    header, _, body = ir_text.strip().partition("):\n")
    compiler = Compiler(table, filter(None, map(str.strip, body.splitlines())))
    try:
        compiler.emit(0, f"def graph({', '.join(parameters := compiler.declare(header))}):")
        compiler.emit(1, f"return {', '.join(compiler.block(1))}")
        exec("\n".join(compiler.source), compiler.namespace)
    except (KeyError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"cannot run the node {compiler.line or header!r}: {error}\n"
            "Pass a function's inlined_graph. For all of TorchScript, use dict_runtime.script.load"
        ) from error
    graph, types = compiler.namespace["graph"], [compiler.types[it] for it in parameters]

    def call(*arguments: object) -> Any:
        if len(arguments) != len(types):
            raise TypeError(f"the graph takes {len(types)} arguments, got {len(arguments)}")
        return graph(*map(convert, arguments, types))  # as in torch, containers go in as copies

    return call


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

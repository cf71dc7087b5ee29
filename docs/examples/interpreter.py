"""A small interpreter for the IR that torch prints for a scripted function.

`run(ir_text, *arguments)` parses the text, turns each node into a function on a stack of IValues,
and runs those. All that concerns dicts comes from dict_runtime; this file adds control flow and
scalars. Run it to see a device-routing program that torch itself cannot compile.
"""

import ast
import builtins
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import product
from typing import Any, NoReturn

from dict_runtime import Device, IValue, List, convert
from dict_runtime.ops import construct_dict, construct_list, construct_tuple, standard_operators
from ivalue import ParseError, Type, parse_type

Stack = list[IValue]
Frame = dict[str, IValue]

# Parsing


@dataclass
class Node:
    kind: str
    attributes: str
    inputs: list[str]
    outputs: dict[str, Type]
    blocks: list["Block"] = field(default_factory=list)


@dataclass
class Block:
    parameters: dict[str, Type]
    nodes: list[Node]
    results: list[str]


STRING = r'"(?:[^"\\]|\\.)*"'
NODE = re.compile(
    rf'([^=]*)= (\w+::\w+)(?:\[((?:{STRING}|[^"])*?)\])?\(([^()]*)\)(?:,? (?:#|scope).*)?'
)


def parse(text: str) -> Block:
    header, found, body = text.strip().partition("):\n")
    if not (found and header.startswith("graph(")):
        raise ValueError("expected the text of a graph, as str(function.graph) gives it")
    return parse_block(header.removeprefix("graph("), map(str.strip, body.splitlines()))


def parse_block(parameters: str, lines: Iterator[str]) -> Block:
    nodes: list[Node] = []
    for line in filter(None, lines):
        if line.startswith(("-> (", "return (")):
            return Block(declarations(parameters), nodes, names(line))
        if nodes and (opening := re.fullmatch(r"block\d+\((.*)\):", line)):
            nodes[-1].blocks.append(parse_block(opening[1], lines))
        elif node := NODE.fullmatch(line):
            try:
                nodes.append(Node(node[2], node[3] or "", names(node[4]), declarations(node[1])))
            except ParseError as error:  # such as the type of a function or a class
                raise ValueError(f"cannot run the node {line!r}") from error
        else:
            raise ValueError(f"cannot read the line {line!r}")
    raise ValueError("the graph ends before its return")


def names(text: str) -> list[str]:
    return re.findall(r"%[\w.]+", text)


def declarations(text: str) -> dict[str, Type]:
    found = re.findall(r"(%[\w.]+) : ([^%]+)", text)
    return {name: parse_type(type.rstrip(", \r\n")) for name, type in found}


def constant(text: str, type: Type) -> IValue:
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
            case ast.Call(ast.Name("annotate"), [_, value]):
                return evaluate(value)
            case ast.Call(ast.Attribute(attr="device"), [spelling]):
                return Device(evaluate(spelling))
        return ast.literal_eval(node)

    source = re.sub(STRING, requote, text.removeprefix("value=")) or "None"
    value = evaluate(ast.parse(source, mode="eval").body)
    casts: dict[str, Callable[[Any], object]] = {"bool": bool, "Device": Device}
    return IValue(casts[str(type)](value) if str(type) in casts else convert(value, type))


# The operators on scalars and lists that the standard table leaves to its embedder

table = standard_operators()


def wrap(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def floor_divide(a: float, b: float) -> float:
    quotient = divide(a, b)
    return quotient // 1 if math.isfinite(quotient) else quotient


def remainder(a: float, b: float) -> float:
    return math.fmod(b + math.fmod(a, b), b) if b and math.isfinite(a + b) else math.nan


def power(a: float, b: float) -> float:
    if a == 0 and b < 0:
        raise ZeroDivisionError("0.0 cannot be raised to a negative power")
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):  # where C gives a value
        return math.nan if a < 0 and b % 1 else math.copysign(math.inf, a if b % 2 == 1 else 1)


def as_text(value: object) -> str:
    match value:
        case float():
            return re.sub(r"^-?\d+$", r"\g<0>.", f"{value + 0.0:.17g}")
        case dict():
            return "{" + ", ".join(f"{as_text(k)}: {as_text(v)}" for k, v in value.items()) + "}"
        case list():
            return f"[{', '.join(map(as_text, value))}]"
        case tuple():
            return f"({', '.join(map(as_text, value))}{',' * (len(value) == 1)})"
    return str(value)


def define(name: str, types: str, result: str, kernel: Callable[..., object]) -> None:
    arguments = ", ".join(f"{type} x{n}" for n, type in enumerate(types.split()))
    table.register(f"{name}.example{len(table)}({arguments}) -> {result}")(kernel)


def on_ints(function: Callable[..., int]) -> Callable[..., int]:
    return lambda *numbers: wrap(function(*numbers))


def on_floats(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *numbers: function(*map(float, numbers))


def define_scalars() -> None:
    arithmetic: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
        "aten::add": (operator.add, operator.add),
        "aten::sub": (operator.sub, operator.sub),
        "aten::mul": (operator.mul, operator.mul),
        "aten::floordiv": (operator.floordiv, floor_divide),
        "aten::remainder": (operator.mod, remainder),
        "prim::min": (min, lambda a, b: a if a < b else b),
        "prim::max": (max, lambda a, b: a if a > b else b),
    }
    comparisons = {f"aten::{n}": getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge")}
    for types in map(" ".join, product(("int", "float"), repeat=2)):
        whole = types == "int int"
        for name, (for_ints, for_floats) in arithmetic.items():
            kernel = on_ints(for_ints) if whole else on_floats(for_floats)
            define(name, types, "int" if whole else "float", kernel)
        for name, compare in comparisons.items():
            define(name, types, "bool", compare if whole else on_floats(compare))
        define("aten::div", types, "float", on_floats(divide))
        define("aten::pow", types, "float", power)
    for (name, compare), types in product(comparisons.items(), ("str str", "bool bool")):
        define(name, types, "bool", compare)
    for name, type in product(("and", "or", "xor"), ("bool", "int")):
        define(f"aten::__{name}__", f"{type} {type}", type, getattr(operator, f"__{name}__"))
    for name, change in (("aten::neg", operator.neg), ("prim::abs", operator.abs)):
        define(name, "int", "int", on_ints(change))
        define(name, "float", "float", change)
    for cls, type in product((bool, int, float), ("bool", "int", "float")):
        define(f"aten::{cls.__name__.title()}", type, cls.__name__, cls)
    define("aten::__not__", "bool", "bool", operator.not_)
    define("aten::__range_length", "int int int", "int", lambda *bounds: len(range(*bounds)))
    define("aten::__derive_index", "int int int", "int", lambda n, start, step: start + n * step)
    define("aten::add", "str str", "str", operator.add)
    define("aten::len", "str", "int", lambda text: len(text.encode()))
    define("aten::str", "t", "str", as_text)


def define_lists() -> None:
    define("aten::list", "t[]", "t[]", List.copy)
    define("aten::add", "t[] t[]", "t[]", operator.add)
    define("aten::add_", "t[] t[]", "t[]", operator.iadd)
    define("aten::extend", "t[] t[]", "()", List.extend)
    define("aten::pop", "t[] int", "t", List.pop)
    define("aten::slice", "t[] int? int? int", "t[]", lambda xs, *bounds: xs[slice(*bounds)])
    define("aten::sorted", "t[]", "t[]", lambda xs: type(xs)(sorted(xs)))
    define("aten::eq", "t[] t[]", "bool", lambda a, b: IValue(a) == IValue(b))
    define("aten::__contains__", "t[] t", "bool", lambda xs, x: IValue(x) in map(IValue, xs))
    define("aten::sum", "int[]", "int", lambda xs: wrap(sum(xs)))
    define("aten::sum", "float[]", "float", lambda xs: reduce(operator.add, xs, 0.0))
    for pick, element in product((min, max), ("int", "float")):
        define(f"prim::{pick.__name__}", f"{element}[]", element, pick)


define_scalars()
define_lists()


@table.register("prim::RaiseException(str msg, str? cls=None) -> ()")
def raise_exception(message: str, name: str | None) -> NoReturn:
    cls = getattr(builtins, (name or "").removeprefix("builtins."), None)
    known = isinstance(cls, type) and issubclass(cls, Exception)
    raise cls(message) if cls and known else RuntimeError(message)


# Nodes that have no schema


def unpack(stack: Stack, count: int) -> None:
    members = stack.pop().to(list[Any] | tuple[Any, ...])
    if len(members) != count:
        raise ValueError(f"expected {count} values to unpack, got {len(members)}")
    stack.extend(map(IValue, members))


def tuple_index(stack: Stack) -> None:
    stack[:] = [IValue(stack[0].to_tuple()[stack[1].to_int()])]


def format_text(stack: Stack) -> None:
    first, *pieces = stack[0].to_string().split("{}")
    if len(pieces) >= len(stack):
        raise RuntimeError("too few arguments for the format string")
    stack[:] = [IValue(first + "".join(as_text(v.value) + p for v, p in zip(stack[1:], pieces)))]


# Compiling. Every node is resolved here, so one that is unknown fails before anything runs.

Step = Callable[[Frame, Stack], None]
Body = Callable[[Frame, Stack], Stack]


def compile_block(block: Block, types: dict[str, Type]) -> Body:
    types.update(block.parameters)
    steps = [(node, compile_node(node, types)) for node in block.nodes]

    def body(frame: Frame, arguments: Stack) -> Stack:
        frame.update(zip(block.parameters, arguments, strict=True))
        for node, step in steps:
            stack = [frame[name] for name in node.inputs]
            step(frame, stack)
            frame.update(zip(node.outputs, stack, strict=True))
        return [frame[name] for name in block.results]

    return body


def compile_node(node: Node, types: dict[str, Type]) -> Step:
    bodies = [compile_block(block, types) for block in node.blocks]
    types.update(node.outputs)
    if node.kind == "prim::If":
        return partial(run_if, bodies[0], bodies[1])
    if node.kind == "prim::Loop":
        return partial(run_loop, bodies[0])
    operation = compile_operation(node, [types[name] for name in node.inputs])
    return lambda frame, stack: operation(stack)


def compile_operation(node: Node, inputs: list[Type]) -> Callable[[Stack], None]:
    match node.kind, list(node.outputs.values()):
        case "prim::Constant", [type]:
            value = constant(node.attributes, type)
            return lambda stack: stack.append(value)
        case "prim::Uninitialized", _:
            return lambda stack: stack.append(IValue(None))
        case "prim::unchecked_cast", _:
            return lambda stack: None
        case "prim::DictConstruct", [type]:
            return partial(construct_dict, type=type, count=len(inputs))
        case "prim::ListConstruct", [type]:
            return partial(construct_list, type=type, count=len(inputs))
        case "prim::TupleConstruct", _:
            return partial(construct_tuple, count=len(inputs))
        case "prim::TupleUnpack" | "prim::ListUnpack", outputs:
            return partial(unpack, count=len(outputs))
        case "prim::TupleIndex", _:
            return tuple_index
        case "prim::isinstance", _:
            wanted = parse_type(node.attributes.replace("types=", "Union"))
            return lambda stack: stack.append(IValue(stack.pop().type.is_subtype_of(wanted)))
        case "aten::format", _:
            return format_text
    return table.resolve(node.kind, inputs)


def run_if(then: Body, otherwise: Body, frame: Frame, stack: Stack) -> None:
    stack[:] = (then if stack[0].to_bool() else otherwise)(frame, [])


def run_loop(body: Body, frame: Frame, stack: Stack) -> None:
    most, going, *carried = stack
    for turn in range(most.to_int()):
        if not going.to_bool():
            break
        going, *carried = body(frame, [IValue(turn), *carried])
    stack[:] = carried


def run(ir_text: str, *arguments: object) -> object:
    """Run a graph on plain Python arguments, and return the payload of its result."""
    graph = parse(ir_text)
    body = compile_block(graph, {})
    if len(arguments) != len(graph.parameters):
        raise TypeError(f"the graph takes {len(graph.parameters)} arguments, got {len(arguments)}")
    # The inner `convert` gives types to the containers that the graph declares only as Any.
    types = graph.parameters.values()
    inputs = [IValue(convert(convert(given), type)) for given, type in zip(arguments, types)]
    results = [result.value for result in body({}, inputs)]
    return results[0] if len(results) == 1 else tuple(results)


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

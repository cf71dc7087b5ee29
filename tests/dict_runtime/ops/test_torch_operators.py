"""torch's other operators."""

import enum
from typing import NamedTuple

import pytest
import torch

from dict_runtime import Device, Dict, IValue, List, Tensor
from dict_runtime.ops import parse_schema, standard_operators, torch_operators
from ivalue import ParseError, as_type, fingerprint, parse_type
from tests.dict_runtime.script.modules import CASES
from tests.support import python
from tests.torchscript import jit

pytestmark = pytest.mark.filterwarnings("ignore")  # torch deprecates TorchScript
TABLE = torch_operators()


def prepared(name):
    make, arguments = CASES[name]
    original = make()
    if isinstance(original, torch.nn.Module):
        original.eval()
    return original, jit.script(original), arguments


def nodes(block):
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from nodes(inner)


def test_resolve_picks_what_torchs_compiler_picked():
    compared = 0
    for name in CASES:
        graph = prepared(name)[1].inlined_graph
        for node in nodes(graph):
            texts = [value.type().str() for value in node.inputs()]
            if node.kind().startswith("aten::") and "__torch__" not in str(texts):
                operator = TABLE.resolve(node.kind(), map(parse_type, texts))
                assert operator.schema.full_name == parse_schema(node.schema()).full_name
                compared += 1
    assert compared > 500


def test_every_operator_is_chosen_for_its_own_argument_types():
    assert len(TABLE) > 3500
    for operator in TABLE.values():
        types = [argument.type for argument in operator.schema.arguments]
        chosen = TABLE.resolve(operator.schema.name, types)
        assert [argument.type for argument in chosen.schema.arguments] == types


def test_an_operator_that_writes_to_a_list_or_a_dict_is_ours():
    standard = standard_operators()
    for name, operator in TABLE.items():
        marks = [mark for argument in operator.schema.arguments for mark in argument.aliases]
        if any("!" in mark and str(part).startswith(("List", "Dict")) for part, mark in marks):
            assert name in standard


def test_a_boxed_call_takes_and_gives_our_values():
    stack = [*map(IValue, [List[int]([2]), None, None, Device("meta"), None])]
    TABLE["aten::ones"](stack)
    tensor = stack[0].value
    for name, result in [("prim::device", Device("meta")), ("aten::size", List[int]([2]))]:
        TABLE[name](stack := [IValue(tensor)])
        assert repr(stack[0].value) == repr(result)
    assert TABLE["aten::tensor"].kernel(List[int](), None, None, False).dtype == torch.int64
    double = TABLE["aten::tensor"].kernel(List[float]([0.1]), 7, None, False)
    assert (double.dtype, double.item()) == (torch.float64, torch.tensor(0.1).item())
    with pytest.raises(KeyError, match="did you mean 'aten::relu'"):
        TABLE.resolve("aten::reluu", [])


def test_the_standard_table_needs_no_torch():
    code = "import sys; from dict_runtime.ops import *; standard_operators(); print(*sys.modules)"
    assert "torch" not in python("-c", code).stdout.split()


class Frame:
    pass


class Span(NamedTuple):
    start: int
    rows: List[Tensor]


Colour = enum.Enum("Colour", "RED")
NAMES = {"my.Frame": Frame, "my.Span": Span, "__torch__.Colour": Colour}


def test_types_name_the_embedders_classes():
    assert parse_type("my.Frame[]", NAMES) is as_type(List[Frame])
    assert parse_type("Dict(Enum<__torch__.Colour>, int)", NAMES) is as_type(Dict[Colour, int])
    text = "NamedTuple(start : int, rows : Tensor[])"
    assert parse_type(text, NAMES) is as_type(Span)
    assert (parse_type(text).ir, parse_type(text)) == (text, parse_type(text + " "))
    assert parse_type(text).is_subtype_of(parse_type("(int, Tensor[])"))
    for bad, message in [("my.Fame", "did you mean 'my.Frame'"), ("Enum<int>", "not an Enum")]:
        with pytest.raises(ParseError, match=message):
            parse_type(bad, NAMES)


def test_schemas_name_them_too():
    table, text = standard_operators(), "my::size(my.Frame? frame, bytes b) -> int"
    table.register(text, names=NAMES)(lambda frame, b: len(b))
    assert str(table["my::size"].schema) == text
    table["my::size"](stack := [IValue(Frame()), IValue(b"ab")])
    assert stack == [IValue(2)]
    with pytest.raises(TypeError, match="argument b: expected bytes, got str"):
        table["my::size"]([IValue(None), IValue("ab")])


def test_a_named_tuples_members_are_checked_and_its_own_type_resolves():
    d, span = Dict[str, Span](), Span(1, List[Tensor]())
    stack = [IValue(d), IValue("a"), IValue(span)]
    store = TABLE.resolve("aten::_set_item", [value.type for value in stack])
    store(stack)
    assert d["a"] is span
    with pytest.raises(TypeError, match=r'\["b"\]\[0\]: expected int, got str'):
        d["b"] = span._replace(start="x")
    with pytest.raises(TypeError, match="expected Span"):
        store([IValue(d), IValue("b"), IValue(tuple(span))])


def test_an_argument_with_a_default_that_is_left_out_is_named():
    with pytest.raises(TypeError, match=r"even one with a default.*\n  aten::add.Tensor\("):
        torch_operators().resolve("aten::add", [torch.Tensor, torch.Tensor])


def test_each_operator_that_goes_around_torch_ops_agrees_with_it():
    x, w, row = torch.randn(1, 2, 3), torch.randn(2, 2, 1), torch.randn(2)
    one, zero = List[int]([1]), List[int]([0])
    calls = {
        **dict.fromkeys(["size", "dim", "numel", "relu", "relu_", "sigmoid", "tanh"], (x,)),
        **dict.fromkeys(["cat", "stack"], (List[Tensor]([x, x]), 1)),
        "size.int": (x, -1),
        "conv1d": (x, w, row, one, zero, one, 1),
        "conv2d": (x[..., None], w[..., None], None, one, zero, one, 1),
        "conv3d": (x[..., None, None], w[..., None, None], None, one, zero, one, 1),
        "batch_norm": (x, row, row, row, row.abs(), False, 0.1, 1e-5, False),
        "layer_norm": (x, List[int]([3]), None, None, 1e-5, False),
    }
    for name in ("device", "is_nested", "requires_grad"):
        assert TABLE[f"prim::{name}"].kernel(x) == getattr(torch.ops.prim, name)(x)
    for name, arguments in calls.items():
        packet, _, overload = name.partition(".")
        theirs = getattr(getattr(torch.ops.aten, packet), overload or "default")(*arguments)
        assert fingerprint(TABLE[f"aten::{name}"].kernel(*arguments)) == fingerprint(theirs), name

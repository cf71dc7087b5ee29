import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dict_runtime.ops import parse_schema, standard_operators
from ivalue import ParseError, TypeVariable
from tests.support import repickled

TORCH = {
    f"{schema.name}.{schema.overload_name}".rstrip("."): str(schema)
    for schema in torch._C._jit_get_all_schemas()
}


def test_all_of_torchs_dict_schemas_are_there_to_the_letter():
    table = standard_operators()
    theirs = {name for name, text in TORCH.items() if name.startswith("aten::") and "Dict(" in text}
    theirs.remove("aten::get_gradients")  # autograd's, which only returns a dict
    assert len(theirs) == 115
    for name in theirs | (table.keys() & TORCH.keys()):
        assert str(table[name].schema) == TORCH[name]


def test_so_are_those_of_lists():
    element = "(t|int|float|complex|bool|str|Tensor)"
    on_lists = rf"^(aten|prim)::[\w.]+\((int n, )?{element}\[\](\(a!?\))? (self|l|a|list|input)\b"
    theirs = {name for name, text in TORCH.items() if re.search(on_lists, text)}
    shapes_and_tensors = (
        "_foreach",
        "_fused",
        "broadcast_shapes",
        "_infer_size",
        "_amp",
        "_tensor",
    )
    missing = theirs - standard_operators().keys()
    assert not [name for name in missing if not any(word in name for word in shapes_and_tensors)]


def test_each_of_torchs_schemas_that_parses_prints_back():
    parsed = 0
    for text in TORCH.values():
        try:
            schema = parse_schema(text)
        except ParseError:  # it names a class of torch's own, a Future or the like
            continue
        parsed += 1
        assert parse_schema(str(schema)) == schema
        assert str(schema) == text or "Union(" in text
    assert parsed > 0.93 * len(TORCH)


marks = st.sampled_from(["", "", "(a)", "(a!)", "(*)", "(b -> *)", "(a|b!)"])
types = st.builds(
    "{}{}{}".format,
    st.sampled_from(["int", "t", "Dict(str, t)", "(int, t[])", "Scalar", "()"]),
    marks,
    st.sampled_from(["", "?", "[]", "[](c)", "?[]", "[](c!)?"]),
)


@given(
    st.lists(types, max_size=3),
    st.lists(types, max_size=3),
    st.sampled_from(["", "=[1, 2]", '="a,)"']),
)
def test_round_trip(arguments, results, default):
    listed = ", ".join(f"{type} x{number}{default}" for number, type in enumerate(arguments))
    schema = parse_schema(f"my::op.name({listed}) -> ({', '.join(results)})")
    assert parse_schema(str(schema)) == repickled(schema) == schema
    assert str(schema).startswith(f"my::op.name({listed}) -> ")


def test_the_parts():
    schema = parse_schema("my::op.x( t(a!) [] values, *, int n=1 ) -> (t first, int)")
    values, n = schema.arguments
    assert (schema.name, schema.overload, schema.results[0].name) == ("my::op", "x", "first")
    assert values.aliases == ((TypeVariable("t"), "a!"),)
    assert (n.default, n.keyword_only, values.keyword_only) == ("1", True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("route(int a) -> int", "expected '::'"),
        ("my::op(int) -> int", "expected the argument's name"),
        ("my::op(int a)", "expected '->', got the end"),
        ("my::op(device a) -> ()", "did you mean 'Device'"),
        ("my::op(int a, int a) -> ()", "'a' is used twice"),
        ("my::op(int a=) -> ()", "expected a default"),
        ("my::op(int() a) -> ()", "expected an alias set"),
        ("my::op(..., int a) -> ()", "nothing may follow"),
    ],
)
def test_malformed(text, message):
    with pytest.raises(ParseError, match=message):
        parse_schema(text)

import ast
import copy
import itertools
import re
from http import HTTPMethod
from typing import Any

import pytest
import torch

from dict_runtime import Device, DeviceMap, Dict, IValue, List, Tensor
from dict_runtime.ops import construct_dict, construct_list, construct_tuple, standard_operators
from ivalue import DictType, ListType, as_type, parse_type
from tests.support import KEYS, TENSORS
from tests.torchscript import script


@pytest.fixture
def table():
    return standard_operators()


def call(operator, *payloads):
    """Call twice where that is harmless: the second call takes the wrapper's quick path."""
    results = []
    for _ in range(1 if "!" in str(operator.schema) else 2):
        stack = [IValue("below"), *map(IValue, payloads)]
        operator(stack)
        assert stack[0] == IValue("below")
        results.append(stack[1:])
    assert results[0] == results[-1]
    return [value.value for value in results[0]]


def resolve(table, name, *types):
    return table.resolve(name, map(parse_type, types))


def test_device_keys_work(table):
    m = DeviceMap({0: 1, 1: 2, 2: "cpu"})
    getitem = resolve(table, "aten::__getitem__", "Dict(Device, Device)", "Device")
    assert getitem.schema.full_name == "aten::__getitem__.Dict_Device"
    assert call(getitem, m, torch.device("cuda:1")) == [getitem.kernel(m, Device(1))] == [Device(2)]
    assert call(table["aten::len.Dict_Device"], m) == [3]
    assert table.resolve("aten::len", [as_type(DeviceMap)]).schema.overload == "Dict_Device"
    with pytest.raises(ValueError, match="both go to"):
        call(table["aten::_set_item.Device"], m, Device(0), Device(2))


@pytest.mark.parametrize("key_type", KEYS, ids=str)
def test_resolve_serves_every_key_type(table, key_type):
    d, key = Dict[key_type, int](), KEYS[key_type][-1]
    types = [IValue(d).type, as_type(key_type), as_type(int)]
    assert call(table.resolve("aten::_set_item", types), d, key, 5) == []
    assert call(table.resolve("aten::__getitem__", types[:2]), d, key) == [5]
    [items] = call(table.resolve("aten::items", types[:1]), d)
    assert type(items) is List[tuple[key_type, int]]
    assert call(table.resolve("aten::dict", [IValue(items).type]), items) == [d]


@pytest.mark.parametrize(
    ("name", "types", "overload", "result"),
    [
        ("aten::get", ["Dict(str, int[])", "str"], "str", "int[]?"),
        ("aten::get", ["Dict(str, int?)", "str", "None"], "default_str", "int?"),
        ("aten::get", ["Dict(Any, int)", "bool", "int"], "default_Any", "int"),
        ("aten::popitem", ["Dict((int, int), str)"], "generic", "((int, int), str)"),
        ("aten::__getitem__", ["Device[]", "int"], "t", "Device"),
    ],
)
def test_resolve_binds_the_variables(table, name, types, overload, result):
    operator = resolve(table, name, *types)
    assert (operator.schema.overload, operator.result_types) == (overload, (parse_type(result),))


def test_when_nothing_fits_the_nearest_overloads_are_shown(table):
    with pytest.raises(TypeError) as caught:
        resolve(table, "aten::get", "Dict(str, int)", "str", "float")
    lines = str(caught.value).splitlines()
    assert len(lines) == 4
    assert "takes (Dict(str, int), str, float)" in lines[0]
    assert "aten::get.default_str(" in lines[1]
    with pytest.raises(KeyError, match="did you mean 'aten::popitem'"):
        table.resolve("aten::pop_item", [])
    with pytest.raises(KeyError, match="has overloads"):
        table["aten::len"]


def test_torchs_semantics(table):
    row = List[int]()
    d = Dict[str, List[int]](a=row, b=List[int]())
    [keys], [copy] = call(table["aten::keys.str"], d), call(table["aten::copy.Dict_str"], d)
    assert call(table["aten::popitem.str"], d) == [("a", row)]
    assert repr(keys) == "List[str](['a', 'b'])"
    assert copy["a"] is call(table["aten::append.t"], row, 1)[0] is row
    assert type(call(table["aten::dict"])[0]) is Dict[str, Tensor]
    first = Dict[str, int](a=0)
    call(table["aten::update.str"], first, Dict[str, int](a=2))
    assert first == {"a": 2}


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("aten::eq.Dict_str", [Dict[str, int](a=1, b=2), Dict[str, int](b=2, a=1)], True),
        ("aten::ne.Dict_str", [Dict[str, Any](a=1), Dict[str, Any](a=True)], True),
        ("aten::eq.Dict_str", [Dict[str, Tensor](a=t) for t in TENSORS[:2]], False),
        ("aten::device", ["cuda:300"], Device(300)),
        ("aten::device.with_index", ["xla", 1], Device("xla:1")),
        ("aten::eq.device", [Device("cuda"), Device(0)], False),
        ("prim::index", [Device("cpu")], None),
        ("prim::type", [Device(0)], "cuda"),
        ("aten::hash.generic", [(1.0, TENSORS[2])], hash(IValue((1.0, TENSORS[2])))),
        ("aten::__is__", [None, None], True),
        ("aten::__is__", [1, True], False),
        ("aten::__is__", [List[int](), List[int]()], False),
        ("aten::__isnot__", [0, None], True),
        ("aten::__getitem__.t", [List[int]([1, 2]), -1], 2),
    ],
)
def test_the_operators_around_them(table, name, arguments, result):
    assert call(table[name], *arguments) == [result]


D = Dict[str, float](a=1.0)


@pytest.mark.parametrize(
    ("name", "payloads", "error", "message"),
    [
        ("aten::pop.Dict_str", [D, "b"], KeyError, "b"),
        ("aten::pop.Dict_str", [D, 1], TypeError, "argument key: expected str, got int 1"),
        ("aten::pop.Dict_str", [D], TypeError, "takes 2 value.*has 1"),
        ("aten::pop.Dict_int", [D, 1], TypeError, r"argument self: expected Dict\[int, float\]"),
        ("aten::len.Dict_str", [{"a": 1}], TypeError, "convert"),
        ("aten::_set_item.str", [D, "a", 2], TypeError, "argument v: expected float, got int 2"),
        ("aten::get.default_str", [D, "a", "x"], TypeError, "argument default_value"),
        ("aten::update.str", [D, Dict[str, int](a=2)], TypeError, "argument to_add"),
        ("aten::popitem.int", [Dict[int, int]()], KeyError, "empty"),
        ("aten::__contains__.Any", [Dict[Any, int](), []], TypeError, "unhashable"),
    ],
)
def test_a_call_that_fails_changes_nothing(table, name, payloads, error, message):
    stack = list(map(IValue, payloads))
    for _ in range(2):
        with pytest.raises(error, match=message):
            table[name](stack)
        assert all(value.value is payload for value, payload in zip(stack, payloads, strict=True))
    assert D == {"a": 1.0}


def test_a_tuple_is_checked_on_every_call(table):
    d, getitem = Dict[tuple[int, int], int]({(1, 1): 2}), table["aten::__getitem__.Dict_generic"]
    assert call(getitem, d, (1, 1)) == [2]
    with pytest.raises(TypeError, match=r"argument key\[1\]: expected int, got bool"):
        call(getitem, d, (1, True))


def test_a_resolved_operator_keeps_to_its_bindings(table):
    with pytest.raises(TypeError, match=r"expected Dict\[str, int\]"):
        call(resolve(table, "aten::len", "Dict(str, int)"), D)


def test_a_stack_holds_ivalues(table):
    with pytest.raises(TypeError, match="a stack holds IValues"):
        table["aten::len.Dict_str"]([D])


def test_a_users_operators(table):
    @table.register("my::route(Dict(Device, Device) map, Device source) -> (Device, bool)")
    def route(map, source):
        return map.get(source, source), source in map

    @table.register("my::or(t? a, t b, int x, int y) -> t")
    def either(a, b, x, y):
        return b if a is None else a

    assert table["my::route"].kernel is route
    assert call(table["my::route"], DeviceMap({0: 1}), Device(0)) == [Device(1), True]
    assert call(table["my::or"], None, "b", 0, 0) == ["b"]
    assert resolve(table, "my::or", "str?", "str", "int", "int").result_types == (as_type(str),)
    assert "my::route" not in standard_operators()


@pytest.mark.parametrize(("results", "returned"), [("int", "x"), ("()", 1), ("(int, int)", (1,))])
def test_a_users_results_are_checked(table, results, returned):
    table.register(f"my::op(int a) -> {results}")(lambda a: returned)
    stack = [IValue(1)]
    with pytest.raises(TypeError, match="my::op: result"):
        table["my::op"](stack)
    assert stack == [IValue(1)]


def test_the_most_specific_overload_wins(table):
    for schema in ("any(Any a, Any b)", "left(int a, Any b)", "right(Any a, int b)"):
        table.register(f"my::op.{schema} -> ()")(lambda a, b: None)
    assert resolve(table, "my::op", "int", "str").schema.overload == "left"
    with pytest.raises(TypeError, match="several overloads"):
        resolve(table, "my::op", "int", "int")
    table.register("my::op.both(int a, int b) -> ()")(lambda a, b: None)
    assert resolve(table, "my::op", "int", "int").schema.overload == "both"


@pytest.mark.parametrize(
    ("schema", "error", "message"),
    [
        ("my::own(str a) -> int", ValueError, "has this name already"),
        ("my::own.other(int b) -> int", ValueError, "takes the same arguments"),
        ("my::op(ndarray a) -> int", ValueError, "ndarray is not a type"),
        ("my::op(set a) -> int", ValueError, "unknown type 'set'"),
        ("my::op(int a) -> flaot", ValueError, "flaot is not a type"),
        ("my::op(int a) -> ...", ValueError, "cannot count"),
        ("my::op(int a, int b) -> int", TypeError, "cannot take the 2 argument"),
    ],
)
def test_a_bad_registration_changes_nothing(table, schema, error, message):
    table.register("my::own(int a) -> int")(abs)
    before = dict(table)
    with pytest.raises(error, match=message):
        table.register(schema)(lambda a: a)
    assert table == before


def test_constructing_from_the_stack():
    stack = list(map(IValue, ["a", 1, "b", 2, "a", 3]))
    construct_dict(stack, parse_type("Dict(str, int)"), 6)
    construct_list(stack, parse_type("int[]"), 0)
    construct_tuple(stack, 2)
    assert repr(stack) == "[IValue((Dict[str, int]({'a': 3, 'b': 2}), List[int]([])))]"


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (
            lambda s: construct_dict(s, parse_type("Dict(str, str)"), 2),
            r"inputs\[1\]: expected str",
        ),
        (lambda s: construct_dict(s, parse_type("Dict(str, int)"), 1), "pairs"),
        (lambda s: construct_dict(s, parse_type("int[]"), 2), "expected a Dict type"),
        (lambda s: construct_list(s, parse_type("float[]"), 1), "expected float, got int"),
        (lambda s: construct_tuple(s, 3), "the stack has 2"),
    ],
)
def test_a_construction_that_fails_changes_nothing(construct, message):
    stack = [IValue("a"), IValue(1)]
    with pytest.raises((TypeError, ValueError), match=message):
        construct(stack)
    assert stack == [IValue("a"), IValue(1)]


def test_an_embedders_operator_wins_over_a_standard_one(table):
    assert table["aten::add.int"].kernel(0, 0) == 0
    table.register("aten::add.int(int a, int b) -> int")(lambda a, b: 1)
    table.register("aten::sub.mine(int a, int b) -> int")(lambda a, b: 2)
    table.register("aten::sorted.mine(t[] xs) -> int")(lambda xs: 3)
    assert (
        table["aten::add.int"].kernel(0, 0)
        == resolve(table, "aten::add", "int", "int").kernel(0, 0)
        == 1
    )
    assert call(resolve(table, "aten::sub", "int", "int"), 0, 0) == [2]
    assert call(resolve(table, "aten::sorted", "int[]"), List[int]()) == [3]
    assert call(resolve(standard_operators(), "aten::add", "int", "int"), 2, 2) == [4]


def test_resolve_gives_a_variadic_operator_its_count(table):
    assert call(resolve(table, "aten::format", "str", "float", "int"), "{} {}", 1.0, 2) == ["1. 2"]
    with pytest.raises(TypeError, match="`resolve` it first"):
        call(table["aten::format"], "a")


SAMPLES = {
    "int": [0, -3, 2**63 - 1],
    "float": [0.0, float("nan")],
    "bool": [True],
    "str": ["\u00e9"],
}


def samples(type):
    if isinstance(type, ListType):
        return [List.of(type.element)(samples(type.element))]
    if isinstance(type, DictType):
        return [Dict.of(*type.children)({key: 0 for key in samples(type.key) if key == key})]
    return SAMPLES.get(str(type), [])


def test_the_unchecked_source_does_what_the_kernel_does(table):
    def outcome(function, arguments):
        try:
            return repr((function(*(arguments := copy.deepcopy(arguments))), arguments))
        except (ArithmeticError, LookupError, ValueError, MemoryError) as error:
            return type(error)

    compared = 0
    for name, generic in table.items():
        texts = [re.sub(r"\b(t|t1|t2|k)\b", "int", it.type.ir) for it in generic.schema.arguments]
        if not generic.schema.variadic_arguments and not re.search(
            "Enum|tVal|Raise|warn", name + str(texts)
        ):
            types, namespace = [*map(parse_type, texts)], {}
            names = [*"wxyz"[: len(types)]]
            source = generic.unchecked_source(names, namespace) + (
                "" if generic.schema.results else " and None or None"
            )
            inline = eval(f"lambda {', '.join(names)}: {source}", namespace)
            for arguments in itertools.product(*map(samples, types)):
                assert outcome(inline, arguments) == outcome(generic.kernel, arguments), name
                compared += 1
    assert compared > 800
    with pytest.raises(ValueError, match="names of 1 variable"):
        table["aten::len.t"].unchecked_source(["print(1)"], {})


def test_constructing_a_named_tuple():
    stack, type = [IValue(1), IValue("a")], parse_type("NamedTuple(n : int, s : str)")
    construct_tuple(stack, 2, type)
    assert (stack[0].value.n, stack[0].value.s) == (1, "a")
    with pytest.raises(TypeError, match="expected int, got str"):
        construct_tuple([IValue("a"), IValue("a")], 2, type)


def test_unchecked_source_leaves_the_names_around_it_alone():
    """Each operand, and each other local, has the name of a builtin or of a likely temporary."""
    for operator in standard_operators().values():
        count, namespace = len(operator.schema.arguments), {}
        variables = ["dict", "_n", "len", "float"][:count]
        tree = ast.parse(operator.unchecked_source(variables, namespace))
        others = {it.id for it in ast.walk(tree) if isinstance(it, ast.Name)} - {*variables}
        assert all(name.startswith("_op_") for name in others), operator
    store = standard_operators()["aten::_set_item.str"].unchecked_source(["dict", "k", "_n"], {})
    add = standard_operators()["aten::add.int"].unchecked_source(["_n", "int"], namespace := {})
    assert store.endswith("(dict, k, _n))")
    assert eval(f"lambda _n, int: ({add}, _n)", namespace)(1, 2) == (3, 1)


@pytest.mark.parametrize(
    ("name", "body", "arguments"),
    [
        ("aten::pow", "a ** b", (-7, 2**53 + 1)),
        ("aten::remainder", "a % b", (1e308, 1e308)),
        ("aten::remainder", "a % b", (1e308, 1.7e308)),
        ("aten::remainder", "a % b", (1.0, float("inf"))),
        *[
            ("aten::str", "str(a)", (it,))
            for it in (1e17, 1e22, -0.0, 0.1, 1j, -1.5 - 2j, 1e17 + 0j)
        ],
    ],
)
def test_scalars_at_the_edges_are_as_in_torch(name, body, arguments):
    types = [type(argument) for argument in arguments]
    parameters = ", ".join(f"{it}: {cls.__name__}" for it, cls in zip("ab", types))
    theirs = script(f"def f({parameters}):\n    return {body}\n").f(*arguments)
    assert repr(standard_operators().resolve(name, types).kernel(*arguments)) == repr(theirs)


def test_the_one_division_that_overflows_wraps():
    assert standard_operators()["aten::floordiv.int"].kernel(-(2**63), -1) == -(2**63)


def test_an_enum_prints_as_in_torch():
    assert standard_operators()["aten::str"].kernel(HTTPMethod.GET) == "Enum<HTTPMethod.GET>"

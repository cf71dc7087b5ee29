import enum
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, NewType, Protocol, TypeAliasType, TypeVar

import numpy as np
import numpy.typing as npt
import pytest
import torch
import typing_extensions
from hypothesis import given, settings
from hypothesis import strategies as st

from dict_runtime import DeviceMap, Dict, List
from ivalue import Device, ParseError, Tensor, as_type, parse_type
from tests.support import nested, repickled

T, U = TypeVar("T"), TypeVar("U")
Value, Ts = typing_extensions.TypeVar("Value", default=int), typing.TypeVarTuple("Ts")
Table = TypeAliasType("Table", dict[T, Value], type_params=(T, Value))
Row = TypeAliasType("Row", tuple[*Ts], type_params=(Ts,))
Ends = TypeAliasType("Ends", tuple[U, List[tuple[*Ts]], T], type_params=(T, Ts, U))
C = torch._C
SIMPLE = [C.IntType, C.FloatType, C.ComplexType, C.BoolType, C.StringType, C.TensorType]
SIMPLE += [C.DeviceObjType, C.NoneType, C.NumberType, C.AnyType]
simple = st.sampled_from([cls.get() for cls in SIMPLE])
keys = st.sampled_from([cls.get() for cls in SIMPLE[:7]])
# torch misprints a Union with all three numbers, and crashes on some others.
unions = st.sets(st.sampled_from([0, 1, 3, 4, 6, 7]), min_size=2, max_size=3).map(
    lambda picks: C.UnionType([SIMPLE[pick].get() for pick in sorted(picks)])
)


def torch_types(leaves):
    def can_be_optional(type):
        return type.kind() not in ("NoneType", "OptionalType", "UnionType")

    return st.recursive(
        leaves,
        lambda inner: (
            st.builds(C.ListType, inner)
            | st.builds(C.DictType, keys, inner)
            | st.builds(C.TupleType, st.lists(inner, max_size=2))
            | st.builds(C.OptionalType, inner.filter(can_be_optional))
        ),
        max_leaves=4,
    )


texts = st.recursive(
    st.sampled_from(["int", "float", "complex", "str", "None", "Any", "Tensor", "Tuple[()]"]),
    lambda inner: (
        st.builds(str.format, st.sampled_from(["List[{}]", "list[{}]", "Tuple[{}]", "{}?"]), inner)
        | st.builds(str.format, st.sampled_from(["Dict[str, {}]", "Tuple[{}, ...]"]), inner)
        | st.builds(
            str.format, st.sampled_from(["Union[{}, {}]", "dict[{}, {}]", "({}, {})"]), inner, inner
        )
    ),
    max_leaves=6,
)


@given(texts)
def test_both_spellings_and_pickles_round_trip(text):
    type = parse_type(text)
    assert parse_type(str(type)) is parse_type(type.ir) is repickled(type) is type


@given(torch_types(simple))
def test_spelling_agrees_with_torch(theirs):
    ours = parse_type(theirs.annotation_str)
    assert (str(ours), ours.ir) == (theirs.annotation_str, theirs.str())


@given(torch_types(unions))
def test_both_of_torchs_spellings_of_a_union_are_one_type(theirs):
    assert parse_type(theirs.annotation_str) is parse_type(theirs.str())


@settings(max_examples=40)
@given(st.lists(torch_types(simple | unions), min_size=10, max_size=20))
def test_subtyping_agrees_with_torch(types):
    for one in types:
        for other in types:
            ours = parse_type(one.annotation_str).is_subtype_of(parse_type(other.annotation_str))
            assert ours == one.isSubtypeOf(other), (one, other)


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Union[str, int, Union[int, str]]", "Union[int, str]"),
        ("Union[None, int]", "Optional[int]"),
        ("Union[complex, int, float]", "number"),
        ("Union[int, Any]", "Any"),
        ("Tuple[Tuple[()]]", "Tuple[Tuple[()]]"),
        (" Dict ( str , int ? [ ] ) ", "Dict[str, List[Optional[int]]]"),
    ],
)
def test_normal_forms(text, normal):
    assert str(parse_type(text)) == normal


def test_typed_containers_are_under_plain_ones():
    assert as_type(List[int]).is_subtype_of(as_type(list[int]))
    assert as_type(DeviceMap).is_subtype_of(as_type(Dict[Device, Device]))
    assert as_type(tuple[int, int]).is_subtype_of(as_type(tuple[int, ...]))
    assert not as_type(list[int]).is_subtype_of(as_type(List[int]))
    assert not as_type(List[int]).is_subtype_of(as_type(list[Any]))


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (None, "NoneType"),
        (object, "Any"),
        (int | None, "Optional[int]"),
        (typing.Union[int, float, complex], "number"),  # noqa: UP007
        (typing.Dict[str, typing.List[int]], "dict[str, list[int]]"),  # noqa: UP006
        (typing.Tuple, "Tuple[Any, ...]"),  # noqa: UP006
        (Dict[str, List[int]], "Dict[str, List[int]]"),
        (tuple[()], "Tuple[()]"),
        (list, "list[Any]"),
        (torch.device, "Device"),
        (np.float32, "float32"),
        (TypeAliasType("Flipped", dict[U, T], type_params=(T, U))[int, str], "dict[str, int]"),
        (TypeAliasType("First", T, type_params=(T, U))[int, str], "int"),
        (
            tuple[torch.Tensor, np.ndarray, npt.NDArray[np.int8], Tensor],
            f"Tuple[{'Tensor, ' * 3}Tensor]",
        ),
        (Table[str], "dict[str, int]"),
        (Table, "dict[Any, int]"),
        (Row[int, str], "Tuple[int, str]"),
        (Row[()], "Tuple[()]"),
        (Row, "Tuple[Any, ...]"),
        (Ends[int, str, bool, float], "Tuple[float, List[Tuple[str, bool]], int]"),
        (tuple[int, *tuple[str, bool]], "Tuple[int, str, bool]"),
        (typing.Sequence[int], "Sequence[int]"),
        (Annotated[int, []], "int"),
        (NewType("Rank", int), "int"),
        (TypeAliasType("Ranks", list[int]), "list[int]"),
        (Callable[[int], int], "Callable"),
        (enum.IntEnum, "IntEnum"),
    ],
)
def test_annotations(annotation, text):
    assert str(as_type(annotation)) == text


class Speaks(Protocol):
    def speak(self): ...


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ("int", "use parse_type"),
        (3, "expected a type, got int 3"),
        (TypeVar("T"), "T has no value"),
        (Literal[1.5], "a Literal holds strs"),
        (Speaks, "cannot be checked"),
        (tuple[int, *tuple[str, ...]], "cannot be checked"),
        (dict[int], "wrong number"),
    ],
)
def test_annotations_that_are_refused(annotation, message):
    with pytest.raises(TypeError, match=message):
        as_type(annotation)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a type, got the end"),
        ("Dict[str]", r"write it as Dict\[K, V\]"),
        ("List[int", "expected ',' or ']'"),
        ("int int", "expected the end"),
        ("Dict[int[], int]", "cannot be a key type"),
        ("List[" * 5000, "nested more than 100"),
        ("int" + "[]" * 5000, "nested more than 100"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_types(text, message):
    with pytest.raises(ParseError, match=message) as caught:
        parse_type(text)
    assert len(str(caught.value)) < 400


def test_the_error_underlines_the_fault():
    with pytest.raises(ParseError) as caught:
        parse_type("List[flaot]")
    assert str(caught.value).splitlines() == [
        "bad type: unknown type 'flaot'; did you mean 'float'?",
        "    List[flaot]",
        "         ^^^^^",
    ]


def test_the_deepest_type_works():
    type = as_type(nested(100, lambda inner: list[inner], int))
    assert parse_type(str(type)) is repickled(type) is type


def test_types_are_immutable():
    with pytest.raises(AttributeError):
        parse_type("int[]").element = parse_type("str")


def test_the_members_of_other_collections_are_checked():
    slots = List[set[int] | typing.Mapping[str, float]]
    assert repickled(slots([{1}, {"a": 1}])) == [{1}, {"a": 1}]
    for bad, path in [({"x"}, r"\[0\]\[0\]"), ({"a": "x"}, r'\[0\]\["a"\]')]:
        with pytest.raises(TypeError, match=f"{path}: expected .*, got str 'x'"):
            slots([bad])
    assert next(List[typing.Iterable[int]]([iter([1])])[0]) == 1

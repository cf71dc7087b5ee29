from collections import OrderedDict, abc, defaultdict
from types import MappingProxyType
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dict_runtime import Device, DeviceMap, Dict, IValue, List, convert
from ivalue import fingerprint, parse_type
from tests.support import TENSORS, nested, nested_values


@pytest.mark.parametrize(
    ("value", "type", "result"),
    [
        ({"a": [1]}, Dict[str, List[float]], "Dict[str, List[float]]({'a': List[float]([1.0])})"),
        ({"a": [1]}, dict[str, list[float]], "{'a': [1.0]}"),
        (([1], 2), tuple[List[int], float], "(List[int]([1]), 2.0)"),
        (([1],), tuple[List[int], ...], "(List[int]([1]),)"),
        ([1], parse_type("int[]?"), "List[int]([1])"),
        ([1], List[float] | List[int], "List[int]([1])"),
        ([1], List[float] | List[str], "List[float]([1.0])"),
        (List[int]([1]), List[float], "List[float]([1.0])"),
        (MappingProxyType({IValue(1): IValue(2)}), Dict[int, int], "Dict[int, int]({1: 2})"),
        ([{0: "CPU"}], List[DeviceMap], "List[DeviceMap]([DeviceMap({'cuda:0': 'cpu'})])"),
        ([IValue([1])], List[IValue], "List[IValue]([IValue([1])])"),
        ([IValue(1), None], List[IValue | None], "List[Optional[IValue]]([IValue(1), None])"),
        (np.int8(1), float, "1.0"),
    ],
)
def test_to_a_type(value, type, result):
    assert repr(convert(value, type)) == result


@pytest.mark.parametrize(
    ("value", "type"),
    [
        ({"a": [], "b": [1]}, "Dict[str, List[int]]"),
        ({1: None, "a": 1.5}, "Dict[Union[int, str], Optional[float]]"),
        ({b"a": 1, None: 2}, "Dict[Optional[bytes], int]"),
        ([[1], ["a"]], "List[Union[List[int], List[str]]]"),
        ({(0, Device(0)): ([TENSORS[0]],)}, "Dict[Tuple[int, Device], Tuple[List[Tensor]]]"),
        ([[1], [None, 1], []] * 3, "List[List[Optional[int]]]"),
        ([{"a": []}, {"a": [1]}] * 3, "List[Dict[str, List[int]]]"),
        ([[2], [1.5], [1, None]] * 3, "List[Union[List[Optional[int]], List[float]]]"),
        ([], "List[Any]"),
        ([(1, None), (None, 1), ()], "List[Union[Tuple[()], Tuple[Optional[int], Optional[int]]]]"),
        ([(1,) * length for length in range(9)], "List[Tuple[int, ...]]"),
        (Dict[str, list[int]](), "Dict[str, list[int]]"),
    ],
)
def test_inferred(value, type):
    converted = convert(value)
    assert str(IValue(converted).type) == type
    assert converted == value


def test_containers_are_copied_and_the_rest_is_shared():
    row, thing = [1], object()
    source = {"a": row, "b": row, "c": OrderedDict(x=row), "d": (thing, TENSORS[0], DeviceMap())}
    made = convert(source, Dict[str, Any])
    assert made["a"] is made["b"] is made["c"]["x"] is not row
    assert type(made["c"]) is OrderedDict
    assert [ours is theirs for ours, theirs in zip(made["d"], source["d"])] == [True, True, False]


def test_the_error_gives_the_whole_path():
    with pytest.raises(TypeError) as caught:
        convert({"a": [1, 2, "x"]}, Dict[str, List[int]])
    assert str(caught.value) == """Dict[str, List[int]]["a"][2]: expected int, got str 'x'"""
    with pytest.raises(TypeError, match=r"\[0\] key: expected str, got int 1"):
        convert([{1: 1}], List[Dict[str, int] | None])
    with pytest.raises(ValueError, match=r"^value\[0\]: .* 64 bits"):
        convert([2**64])


def test_no_key_is_lost():
    with pytest.raises(ValueError, match="int 1 and bool True would become one key"):
        convert(Dict[Any, int]([(1, 1), (True, 2)]), dict[Any, int])


def test_cycles_depth_and_sharing():
    cycle = {}
    cycle["self"] = cycle
    for arguments in ((), (Dict[str, Any],)):
        with pytest.raises(ValueError, match="contains itself"):
            convert(cycle, *arguments)
    with pytest.raises(ValueError, match="more than 100 levels"):
        convert(nested(5000), List[Any])
    deepest = nested(100, lambda inner: {"a": inner})
    assert convert(deepest) == convert(deepest, Any) == deepest
    shared = convert(nested(90, lambda inner: [inner, inner]))
    assert shared[0] is shared[1]


def test_a_container_stays_shared_through_a_union_and_a_tuple():
    row = [1]
    made = convert((row, row, [row]), tuple[List[int], List[int] | None, List[List[int]]])
    assert made[0] is made[1] is made[2][0]


@given(st.lists(nested_values, max_size=12), st.randoms())
def test_inference_changes_no_value_and_does_not_depend_on_the_order(values, rng):
    own = IValue(values).type
    assert IValue(values).to(own) is values
    assert fingerprint(convert(values)) == fingerprint(values)
    assert IValue(rng.sample(values, len(values))).type is own


def test_inference_keeps_a_subclass():
    made = convert({"m": DeviceMap({0: 1})})["m"]
    assert repr(made) == repr(convert(made)) == "DeviceMap({'cuda:0': 'cuda:1'})"
    assert type(convert(made, Dict[Device, Device])) is Dict[Device, Device]


@pytest.mark.parametrize(
    ("value", "type"),
    [
        ([[1]], abc.Sequence[list[int]]),
        (([1],), abc.Iterable),
        (List[list[int]]([[1]]), abc.Sequence[list[float]]),
        ({0: [1]}, abc.Mapping[int, Any]),
        ({0: [1]}, abc.Collection[int]),
        (OrderedDict({0: [1]}), OrderedDict),
        (defaultdict(list, {0: [1]}), defaultdict[int, list[int]]),
    ],
)
def test_a_standard_collection_is_copied_in_its_own_class(value, type):
    [copied] = convert([value], List[type | None])
    assert (repr(copied), copied is value, copied[0] is value[0]) == (repr(value), False, False)


@pytest.mark.parametrize("value", [["a"], List[str](["a"]), Dict[str, int](a=1), {"a": 1}])
def test_the_members_of_a_standard_collection_are_checked(value):
    with pytest.raises(TypeError, match="expected int, got str 'a'"):
        convert([value], List[abc.Collection[int]])


def test_a_dict_whose_attributes_are_its_entries_stays_so():
    class Config(dict):
        def __init__(self, **entries):
            super().__init__(entries)
            self.__dict__ = self

    [twin] = convert([original := Config(rate=1, layers=[1])], List[Any])
    twin["rate"] = 2
    twin.layers.append(2)
    assert (twin.rate, twin["layers"], original) == (2, [1, 2], {"rate": 1, "layers": [1]})


def test_the_members_of_a_frozendict_are_checked():
    cls, value = List[frozendict[str, int]], frozendict(a=1)
    assert convert([value], cls)[0] is cls([value])[0] is value
    with pytest.raises(TypeError, match="expected int, got str 'x'"):
        cls([frozendict(a="x")])

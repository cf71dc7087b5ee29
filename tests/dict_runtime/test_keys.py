"""Which keys are the same, in a Dict and in its views."""

import operator
from collections import OrderedDict, UserString, namedtuple
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dict_runtime import Device, DeviceMap, Dict, IValue, Tensor
from tests.support import KEYS, TENSORS, Slot
from tests.torchscript import script

Colour = Enum("Colour", "RED")
Pair = namedtuple("Pair", "x y")


@pytest.mark.parametrize(
    "make",
    [lambda: date(2020, 1, 1), lambda: bytes([1, 2]), lambda: Slot("a"), lambda: frozenset([1])],
)
def test_an_object_goes_by_its_own_equality(make):
    for d in (Dict[Any, int](), Dict[type(make()), int](), Dict[type(make()) | int, int]()):
        for _ in range(3):
            d[make()] = d.get(make(), 0) + 1
        assert d == {make(): 3}
    assert {IValue(make()), IValue(make())} == {IValue(make())}


def test_an_object_never_equals_a_value_of_another_variant():
    keys = [
        1,
        Decimal(1),
        1.0,
        "a",
        UserString("a"),
        0.5,
        Fraction(1, 2),
        TENSORS[0],
        id(TENSORS[0]),
    ]
    for d in (Dict[Any, int](zip(keys, range(9))), Dict[Any, int](zip(keys[::-1], range(9)[::-1]))):
        assert [d[key] for key in keys] == [*range(9)]
        assert d[Fraction(1)] == d[Decimal(1)]
    assert len(Dict[int | Decimal, int]([(1, 0), (Decimal(1), 1)])) == 2
    assert len(Dict[Pair, int]([(Pair(1, 1), 0), (Pair(1, True), 1)])) == 2


def test_an_unhashable_object_goes_by_identity():
    one, other = Slot([]), Slot([])
    assert [*Dict[Any, int]([(one, 1), (other, 2), (one, 3), (len, 4)]).items()] == [
        (one, 3),
        (other, 2),
        (len, 4),
    ]


@pytest.mark.parametrize(
    "key_type", [bytes, Colour, torch.dtype, Slot, date, None, int | str | None, Colour | str]
)
def test_keys_that_need_no_token_are_read_by_dict_itself(key_type):
    assert Dict[key_type, int].__getitem__ is dict.__getitem__


def test_code_that_reads_the_storage_finds_the_keys():
    d = Dict[Any, int](
        [(0.5, 0), (2.0, 1), (True, 2), ((3.0, "a"), 3), (Slot(1), 4), (TENSORS[0], 5)]
    )
    assert OrderedDict(d) == d
    assert OrderedDict({1: 0}) != Dict[Any, int]({True: 0})
    first = script("def f(d: Dict[Tensor, int], key: Tensor):\n    return d[key]\n").f
    assert first(Dict[Tensor, int]({TENSORS[0]: 7}), TENSORS[0]) == 7


OPERATIONS = [operator.and_, operator.or_, operator.sub, operator.xor]
COMPARISONS = [operator.eq, operator.ne, operator.le, operator.lt, operator.ge, operator.gt]
some_keys = st.lists(st.sampled_from(KEYS[object]), max_size=4)


@given(some_keys, some_keys, st.sampled_from(["keys", "items"]))
def test_views_answer_as_sets_of_ivalues_do(ours, theirs, kind):
    views = [getattr(Dict[Any, int].fromkeys(keys, 0), kind)() for keys in (ours, theirs)]
    models = [set(map(IValue, view)) for view in views]
    for operation in OPERATIONS:
        for left, right in (views, (views[0], list(views[1])), (list(views[0]), views[1])):
            result = [*map(IValue, operation(left, right))]
            assert (set(result), len(result)) == (operation(*models), len(operation(*models)))
    for comparison in COMPARISONS:
        assert comparison(*views) == comparison(*models)
    assert views[0].isdisjoint(views[1]) == models[0].isdisjoint(models[1])


def test_views_beside_plain_sets():
    keys = Dict[Any, int]({True: 0}).keys()
    assert keys == {True}
    assert keys != {1}
    assert len({1} | keys) == 2
    assert Dict[Any, Any](a=[]).items() == {"a": []}.items()


def test_a_device_maps_views_and_equality_read_every_spelling():
    m = DeviceMap({0: 1, 1: "cpu"})
    assert m == {0: "gpu:1", "cuda:1": "cpu:0"} == m
    assert Dict[int, int]({0: 1}) == DeviceMap({0: 1})
    assert m not in ({0: 1}, {0: 1, "cuda:0": 1}, {0: 1, "banana": 2}, {0: 1, 1: []})
    assert all(["cuda:0" in m.keys(), "CPU" in m.values(), (0, "gpu:1") in m.items()])  # noqa: SIM118
    assert m.keys() - {0} == {Device(1)}
    assert {0, "banana"} - m.keys() == {"banana"}
    assert m.keys() == {0, "cuda:1"}
    assert m.items() & {(0, 1)} == {(Device(0), Device(1))}
    assert [*reversed(m.values())] == [Device("cpu"), Device(1)]


def test_objects_that_are_their_own_tokens_keep_to_the_rule_of_the_rest():
    class Bound:
        __self__ = "something else"

    keys = [1, Fraction(1), date(2020, 1, 2), object(), Bound(), torch.half, len]
    d = Dict[Any, int](zip(keys, range(9)))
    assert [*map(id, d)] == [*map(id, keys)]
    assert [d[IValue(key)] for key in keys] == [d[key] for key in keys] == [*range(7)]
    assert (d[date(2020, 1, 2)], object() in d) == (2, False)

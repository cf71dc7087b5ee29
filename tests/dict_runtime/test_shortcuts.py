"""Every shortcut agrees with the full check: for every type and way in, small and large."""

import enum
from collections import namedtuple
from datetime import date
from fractions import Fraction
from types import MappingProxyType
from typing import Any, Literal, TypedDict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dict_runtime import Device, Dict, IValue, List, Tensor, convert
from dict_runtime._containers import key_checker
from ivalue import Error, as_type
from ivalue._variants import classify
from ivalue.runtime import checker, from_token
from tests.support import KEYS, TENSORS

Pair = namedtuple("Pair", "first second")
Row = TypedDict("Row", {"a": int})  # noqa: UP013
ATOMS = [
    *(None, True, 0, 1, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1),
    *(1.5, 1.0, float("nan"), 1j, complex("nan"), "a", b"a", Device(0), torch.device("cpu")),
    *(np.int8(1), np.uint64(2**63), np.float64(1), enum.IntEnum("Big", {"N": 2**63}).N),
    *(IValue(1), TENSORS[0], TENSORS[2], date(2020, 1, 2), Fraction(1), Ellipsis),
]
VALUES = [
    *ATOMS,
    *[wrap(atom) for atom in ATOMS for wrap in (lambda x: (x,), lambda x: (1, x), lambda x: [x])],
    *[[[1], [atom]] for atom in (1, 2**63, "a")],
    *[[1] * 70 + [atom] for atom in (1, 2**63, "a")],
    *[{"a": 1}, {"a": 2**63}, {1: 1}, (), [], Pair(1, 1.5), List[int](), List[float]()],
]
TYPES = [
    *(Literal["a", 1], Literal[True, b"a"] | float | None, Row),
    *(int | bool, int | str | None, set[int]),
    *(None, bool, int, float, complex, str, bytes, Device, Tensor, Any, IValue, int | None),
    *(int | float, float | None, tuple[int, float], tuple[int, ...], tuple[Any, Tensor]),
    *(list[int], list[list[int]], dict[str, int], List[int], list[int] | tuple[int, ...]),
]


def keyed(values):
    return {str(position): value for position, value in enumerate(values)}


def one_by_one(write, container, values):
    for position, value in enumerate(values):
        write(container, position, value)
    return [*container] if isinstance(container, list) else [*container.values()]


WAYS = {
    "List": lambda t, values: List[t](values),
    "append": lambda t, values: one_by_one(lambda xs, _, x: xs.append(x), List[t](), values),
    "List.append": lambda t, vs: one_by_one(lambda xs, _, x: List.append(xs, x), List[t](), vs),
    "xs[i] =": lambda t, values: one_by_one(
        lambda xs, n, x: (list.append(xs, None), xs.__setitem__(n, x)), List[t](), values
    ),
    "Dict": lambda t, values: Dict[str, t](keyed(values)).values(),
    "update": lambda t, values: (Dict[str, t]() | keyed(values)).values(),
    "d[k] =": lambda t, values: one_by_one(Dict[int, t].__setitem__, Dict[int, t](), values),
    "Dict.__setitem__": lambda t, values: one_by_one(Dict.__setitem__, Dict[int, t](), values),
    "setdefault": lambda t, values: one_by_one(Dict.setdefault, Dict[int, t](), values),
}
KEY_WAYS = {
    "Dict": lambda t, key, others: Dict[t, int](dict.fromkeys([*others, key], 0)),
    "pairs": lambda t, key, others: Dict[t, int]((one, 0) for one in [*others, key]),
    "d[k] =": lambda t, key, others: (d := Dict[t, int](), d.__setitem__(key, 0))[0],
}


def outcome(function, *arguments):
    try:
        return repr([*function(*arguments)])
    except Error as error:
        return type(error), error.reason


@pytest.mark.parametrize("annotation", TYPES, ids=str)
def test_a_guard_is_true_only_where_the_full_check_changes_nothing(annotation):
    checkers = [checker(as_type(annotation))]
    checkers += [key_checker(as_type(annotation))] * (annotation in KEYS)
    for one in checkers:
        for value in VALUES * 2:  # by the second time, a guard has learnt its classes
            outcome(map, one.full_check, [value])
            if one.passes([value]):
                assert one.full_check(value) is value


@pytest.mark.parametrize("annotation", TYPES, ids=str)
@settings(max_examples=12)
@given(st.sampled_from([1, 8, 100]), st.randoms(use_true_random=False))
def test_every_way_in_stores_what_the_full_check_gives(annotation, size, rng):
    full_check = checker(as_type(annotation)).full_check
    good = rng.choice(
        [value for value in VALUES if isinstance(outcome(map, full_check, [value]), str)] or [None]
    )
    alike = [value for value in VALUES if type(value) is type(good)]
    for odd in alike + rng.sample(VALUES, 4):
        values = [good] * size
        values.insert(rng.randint(0, size), odd)
        expected = outcome(map, full_check, values)
        for name, way in WAYS.items():
            assert outcome(way, annotation, values) == expected, name


@pytest.mark.parametrize("size", [0, 100])
@pytest.mark.parametrize("annotation", [int, float, Any, tuple[int, float]], ids=str)
def test_every_way_in_keys_by_what_the_full_check_gives(annotation, size):
    full_check = key_checker(as_type(annotation)).full_check
    others = [(n, 0.5) if annotation == tuple[int, float] else n for n in range(10, 10 + size)]

    def shown(stored):
        return type(stored), from_token(stored)

    def last_stored(way, key):
        return map(shown, [*dict.keys(way(annotation, key, others))][-1:])

    for key in VALUES:
        if not isinstance(key, list | dict) and "array" not in repr(key):  # as a literal needs
            for name, way in KEY_WAYS.items():
                expected = outcome(map, shown, map(full_check, [key]))
                assert outcome(last_stored, way, key) == expected, name


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("annotation", [int, float, str, Device, Any, int | None], ids=str)
def test_convert_agrees_with_the_full_check(annotation, size):
    full_check = checker(as_type(annotation)).full_check
    ways = [
        lambda values: convert(values, List[annotation]),
        lambda values: convert(keyed(values), Dict[str, annotation]).values(),
    ]
    for values in ([atom] * size for atom in ATOMS if not isinstance(atom, IValue)):
        for way in ways:
            assert outcome(way, values) == outcome(map, full_check, values)


def test_boxing_agrees_with_classifying():
    for atom in ATOMS:
        boxed = outcome(map, lambda value: IValue(value).value, [atom])
        assert boxed == outcome(map, lambda value: classify(value)[1], [atom])


def test_a_subclass_that_calls_the_base_class_is_checked():
    class Logged(Dict[str, int]):
        def __setitem__(self, key, value):
            Dict.__setitem__(self, key, value)

    with pytest.raises(TypeError, match=r'Logged\["a"\]: expected int'):
        Logged()["a"] = "x"


@pytest.mark.parametrize("target", [Dict[float, int], Dict[Any, int], dict[float, int]])
@pytest.mark.parametrize(
    "keys",
    [
        [0.5, 1, 2.5],
        [1, IValue(1.0)],
        [IValue(2.5), 2.5],
        [1.5, "x"],
        [IValue(np.zeros(2))],
        [float("nan")],
    ],
    ids=repr,
)
def test_keys_that_change_are_copied_from_a_dict_as_from_any_mapping(target, keys):
    def copied(mapping):
        try:
            made = convert(mapping, target)
        except (TypeError, ValueError) as error:
            return type(error), str(error)
        return type(made), [(type(key), repr(key), value) for key, value in made.items()]

    entries = {key: position for position, key in enumerate(keys)}
    assert copied(entries) == copied(MappingProxyType(entries))

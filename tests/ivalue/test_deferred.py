"""Annotations with no quotes, which Python evaluates only when they are asked for."""

from typing import TYPE_CHECKING, NamedTuple, NotRequired, TypedDict

import pytest

from dict_runtime import IValue, List
from dict_runtime.ops import standard_operators

if TYPE_CHECKING:
    from decimal import Decimal


class Price(NamedTuple):
    count: int
    amount: Decimal


class Bill(TypedDict):
    amount: Decimal


class Page[T](TypedDict):
    rows: list[T]
    next: NotRequired[Page[T]]


class Numbers(Page[int]):
    title: str


def test_a_name_that_exists_only_for_mypy():
    assert List[Price]([Price(1, "any")]) == [(1, "any")]
    with pytest.raises(TypeError, match="expected int"):
        List[Price]([Price("1", 2)])
    with pytest.raises(TypeError, match="cannot check 'amount' of Bill: name 'Decimal'"):
        List[Bill]([{"amount": 1}])


def test_a_base_keeps_what_its_type_parameter_stands_for():
    page = {"rows": [1], "title": "", "next": {"rows": [2]}}
    assert List[Numbers]([page])[0] is page
    with pytest.raises(TypeError, match=r'\["next"\]\["rows"\]\[0\]: expected int'):
        List[Numbers]([page | {"next": {"rows": ["2"]}}])


def test_a_kernels_annotations_are_not_needed():
    table, stack = standard_operators(), [IValue(2)]

    @table.register("my::double(int a) -> int")
    def double(a: Decimal):
        return 2 * a

    table["my::double"](stack)
    assert stack == [IValue(4)]


type Plain = int | list[Plain]
type Typed = int | List[Typed]
type Row[T] = list[T]


def test_an_alias_that_contains_itself_is_named():
    for alias in (Plain, Typed):
        with pytest.raises(ValueError, match=f"the alias {alias} contains itself"):
            List[alias]
    assert List[Row[Row[int]]] is List[list[list[int]]]

import pickle
import typing
from typing import Annotated, Generic, Literal, NotRequired, ReadOnly, Required, TypeVar

import pytest
import typing_extensions
from typing_extensions import TypedDict

from dict_runtime import Device, Dict, IValue, List, convert, from_data, to_data
from ivalue import as_type, fingerprint, parse_type
from tests.support import nested, repickled

T = TypeVar("T")


@pytest.fixture(params=[typing, typing_extensions])
def row(request):
    class Place(request.param.TypedDict, total=False):
        device: "Required[Device]"
        note: str

    class Row(Place):
        id: Annotated[ReadOnly[int], "unit"]
        place: NotRequired[Place]

    return Row


GOOD = {"id": 1, "device": Device(0)}


@pytest.mark.parametrize("more", [{}, {"note": "a"}, {"place": {"device": Device(1)}}])
def test_a_dict_that_fits_is_stored_as_it_is(row, more):
    value = GOOD | more
    assert List[row]([value])[0] is IValue(value).to(row) is value
    assert repr(convert(value, row)) == repr(from_data(to_data(List[row]([value]))[0], row))


@pytest.mark.parametrize("way", [lambda value, row: List[row]([value]), convert])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"id": 1}, "Row needs the key 'device'"),
        (GOOD | {"ntoe": ""}, "Row has no key 'ntoe'; did you mean 'note'"),
        (GOOD | {3: ""}, "Row has no key 3; its keys are"),
        (GOOD | {"id": "1"}, r'\["id"\]: expected int, got str'),
        (GOOD | {"place": {"device": 0}}, r'\["place"\]\["device"\]: expected Device'),
        ([], "expected .*Row, got list"),
    ],
)
def test_an_error_names_the_key(row, way, value, message):
    with pytest.raises(TypeError, match=message):
        way(value, row)


class Page(TypedDict, Generic[T]):
    items: List[T]


class Names(Page[str], extra_items=int):
    pass


class Node(TypedDict):
    value: float
    next: NotRequired["list[Node] | None"]


class Add(TypedDict):
    left: "Add | Negate | int"
    kind: Literal["add"]


class Negate(TypedDict):
    left: "Add | Negate | int"
    kind: Literal["negate"]


def test_type_variables_and_extra_items():
    assert repr(convert({"items": [1]}, Page[float])) == "{'items': List[float]([1.0])}"
    assert List[Names]([convert({"items": ["a"], "count": 1}, Names)])
    with pytest.raises(TypeError, match=r'\["items"\]\[0\]: expected str'):
        convert({"items": [1]}, Names)
    with pytest.raises(TypeError, match=r'\["count"\]: expected int'):
        List[Names]([{"items": List[str](), "count": "1"}])


@pytest.mark.parametrize("annotation", [Node, List[Node], Dict[str, Page[int] | None]])
def test_the_type_comes_back_from_text_and_pickles(annotation):
    type, names = as_type(annotation), {"Node": Node, "Page": Page}
    assert parse_type(str(type), names) is parse_type(type.ir, names) is repickled(type) is type
    assert fingerprint(type) != fingerprint(as_type(dict))


def test_one_that_holds_its_own_kind_is_walked_once_and_to_the_limit():
    shared = nested(40, lambda inner: {"value": 1.0, "next": [inner, inner]}, {"value": 0.0})
    assert List[Node]([shared])[0] is shared
    cycle = {"value": 1.0}
    cycle["next"] = [cycle]
    deep = nested(5000, lambda inner: {"value": 1.0, "next": [inner]}, {"value": 0.0})
    for value, message in [(cycle, "contains itself"), (deep, "nested")]:
        for way in (lambda it: List[Node]([it]), lambda it: convert(it, Node)):
            with pytest.raises(ValueError, match=message):
                way(value)


def test_a_union_is_told_apart_by_its_literals():
    def wrap(inner):
        return {"left": inner, "kind": "negate"}

    assert convert(good := nested(40, wrap), Add | Negate) == good
    for way in (lambda it: List[Add | Negate]([it]), lambda it: convert(it, Add | Negate)):
        with pytest.raises(TypeError, match="got str 'x'"):
            way(nested(40, wrap, "x"))
    with pytest.raises(TypeError, match="Node needs the key 'value'"):
        List[Node | None]([{}])


def test_what_cannot_be_checked_or_hashed_is_refused():
    class Lost(TypedDict):
        thing: "Missing"  # noqa: F821

    with pytest.raises(TypeError, match="cannot check 'thing' of .*Lost: name 'Missing'"):
        List[Lost]([{"thing": 1}])
    with pytest.raises(TypeError, match="cannot be a key type"):
        Dict[Node, int]


def test_no_pickle_is_written_that_would_not_load():
    nodes = List[Node]([{"value": 1.0}])
    assert repickled(nodes) == nodes
    nodes[0]["value"] = "x"
    with pytest.raises(TypeError, match="expected float"):
        pickle.dumps(nodes)


def test_extra_items_and_their_default_type_are_inherited():
    class Open[V = int](typing.TypedDict, extra_items=ReadOnly[V]):
        pass

    class Named(Open):
        id: int

    class Closed(Named, closed=True):
        pass

    assert List[Named]([{"id": 1, "other": 2}]) == [{"id": 1, "other": 2}]
    for cls, other, message in [(Named, "2", "expected int"), (Closed, 2, "has no key 'other'")]:
        with pytest.raises(TypeError, match=message):
            List[cls]([{"id": 1, "other": other}])

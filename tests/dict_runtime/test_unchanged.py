"""A value comes out as it went in: with the same classes, which `==` alone would not show."""

import enum
import io
import json
import random
import typing
from collections import OrderedDict, abc, namedtuple
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter
from torch.utils.data import default_collate

from dict_runtime import Device, Dict, IValue, List, convert, from_data, load, save, to_data
from ivalue import Error, as_type
from tests.generated import generate
from tests.support import repickled


class Move(NamedTuple):
    x: int
    y: int


class Resize(NamedTuple):
    h: int
    w: int


class Jump(NamedTuple):
    x: int
    y: int


class Celsius(List[float]):
    pass


class Kelvin(List[float]):
    pass


class Row(TypedDict):
    y: int


Level = enum.IntEnum("Level", "LOW HIGH")
Word = enum.StrEnum("Word", "a cpu")
LEAVES = {
    None: [None],
    bool: [True],
    int: [1, 7],
    float: [1.0, 0.5],
    str: ["a", "cpu", "b"],
    Device: [Device("cpu")],
    Literal["a", 2]: ["a", 2],
    Level: [*Level],
    Word: [*Word],
    np.float32: [np.float32(0.5), np.float32(0.1)],
    np.uint8: [np.uint8(1)],
    Move: [Move(1, 2)],
    Resize: [Resize(1, 2)],
    Jump: [Jump(1, 2)],
    tuple[int, int]: [(1, 2)],
    Celsius: [Celsius(), Celsius([1.0])],
    Kelvin: [Kelvin(), Kelvin([1.0])],
    List[float]: [List[float](), List[float]([1.0])],
    List[int]: [List[int](), List[int]([1])],
    list[int]: [[], [1]],
    Row: [{"y": 1}],
    Dict[str, int]: [Dict[str, int](y=1)],
}
KEYS = {key: LEAVES[key] for key in (int, str, Level, np.uint8, Move, Literal["a", 2])}


def through_a_file(value, annotation):
    save(value, file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()), annotation)


# Each way, and whether it may refuse a value that its format cannot tell from another.
WAYS = {
    "convert": (convert, False),
    "under Any": (lambda value, _: convert([value], List[Any])[0], False),
    "pickle": (lambda value, _: repickled(value), False),
    "pydantic": (lambda value, it: TypeAdapter(it).validate_python(value), False),
    "to_data": (lambda value, it: from_data(json.loads(json.dumps(to_data(value))), it), True),
    "save": (through_a_file, True),
}


@pytest.mark.parametrize("way", WAYS)
def test_generated_values_keep_their_classes(way):
    (cross, may_refuse), crossed = WAYS[way], 0
    for seed in range(300):
        rng = random.Random(seed)
        (one, make), other = generate(rng, LEAVES, KEYS, [*LEAVES], depth=2), rng.choice([*LEAVES])
        annotation = List[typing.Union[one, other]]  # noqa: UP007
        value = annotation([rng.choice([make(), *LEAVES[other]]) for _ in range(2)])
        try:
            back = cross(value, annotation)
        except Error:
            if not may_refuse:
                raise
        else:
            crossed += 1
            assert repr(back) == repr(value), seed  # which names every class
    assert crossed > 50


def test_named_tuples_side_by_side():
    steps = convert([Move(1, 2), Resize(3, 4)], List[Move | Resize])
    assert repr([*steps]) == "[Move(x=1, y=2), Resize(h=3, w=4)]"
    with pytest.raises(ValueError, match=r"value\[1\]: Resize .* would be read back as Move"):
        to_data(steps)
    torch.save([*steps], file := io.BytesIO())
    with torch.serialization.safe_globals([Move, Resize]):
        assert repr(load(io.BytesIO(file.getvalue()), type(steps))) == repr(steps)


def test_a_named_tuple_is_not_given_other_names():
    with pytest.raises(TypeError, match="expected WH, got Resize"):
        convert(Resize(h=480, w=640), namedtuple("WH", "w h"))
    assert repr(convert((1, 2), Resize)) == "Resize(h=1, w=2)"


def test_a_plain_list_of_subclasses_finds_its_member():
    assert type(convert([Kelvin()], List[Celsius] | List[Kelvin] | List[List[float]])[0]) is Kelvin


@pytest.mark.parametrize(
    "value",
    [np.float32(0.1), torch.device("cpu"), torch.Size([1]), IValue(1), (np.int8(1),), Level.LOW],
    ids=repr,
)
def test_any_stores_what_it_is_given(value):
    stored = Dict[Any, Any]([(value, value)])
    for made in (stored, repickled(stored), convert(stored, type(stored)), stored | {}):
        assert repr([*made.items()]) == repr([(value, value)])
        assert made[IValue(value).value] == value


def test_a_batch_keeps_its_dtype_and_a_device_its_class():
    sample = {"y": np.float32(0.1)}
    for typed in (Dict[str, Any](sample), convert(sample)):
        assert default_collate([typed])["y"].dtype == torch.float32
    assert torch.Generator(Dict[str, Any](d=torch.device("cpu"))["d"]).device.type == "cpu"
    assert List[Any]([2**64]) == to_data([2**64]) == [2**64]


def test_a_numpy_key_type():
    d = repickled(Dict[np.int32, int]({np.int32(1): 2}))
    assert (repr([*d]), d[np.int32(1)]) == ("[np.int32(1)]", 2)


def test_data_too_deep_for_an_inferred_type_is_told_why():
    value = None
    for _ in range(51):
        value = {"v": 1, "next": value}
    with pytest.raises(ValueError, match=r"its type is nested .* a union counts as a level"):
        convert(value)
    assert convert(value, Dict[str, Any]) == value


def test_a_long_union_and_a_long_enum():
    things = [type(f"C{number}", (), {})() for number in range(1000)]
    assert convert(things) == things
    sizes = enum.Enum("Sizes", {f"S{number}": (number, 1) for number in range(1000)})
    assert from_data(to_data([*sizes]), as_type(List[sizes])) == [*sizes]


class Step(TypedDict):
    step: Move | Resize


@pytest.mark.parametrize(
    "value", [{"a": List[Move | Resize]([Resize(1, 2)])}, List[Step]([{"step": Resize(1, 2)}])]
)
def test_save_looks_for_a_union_at_any_depth(value):
    with pytest.raises(ValueError, match="would be read back with other classes"):
        save(value, io.BytesIO())


def test_numpys_numbers_in_everyday_metrics():
    metrics = convert({"loss": np.mean([1.0, 2.0]), "lr": 0.1})
    assert to_data(metrics | {"accuracy": 0.5}) == {"loss": 1.5, "lr": 0.1, "accuracy": 0.5}
    narrow = convert([np.float32(0.1)])
    assert repr(through_a_file(narrow, type(narrow))) == "List[float32]([np.float32(0.1)])"
    with pytest.raises(ValueError, match="no float32 holds 0.1 exactly"):
        convert([0.1], type(narrow))


@pytest.mark.parametrize(
    "value",
    [
        List[abc.Mapping[int, int]]([{1: 2}]),
        List[abc.Sequence[Device]]([[Device(0)]]),
        List[OrderedDict[str, int]]([OrderedDict(b=1, a=2)]),
    ],
)
def test_a_standard_collection_comes_back_from_data(value):
    assert repr(from_data(json.loads(json.dumps(to_data(value))), type(value))) == repr(value)


def test_a_union_inside_a_standard_collection_is_held_to_its_members():
    with pytest.raises(ValueError, match="would be read back as Device"):
        to_data(List[abc.Sequence[str | Device]]([["cpu"]]))


def test_a_state_dict_loads_as_an_ordered_dict():
    save(state := torch.nn.BatchNorm1d(1).state_dict(), file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()), OrderedDict[str, torch.Tensor])
    assert (repr(loaded), loaded._metadata) == (repr(state), state._metadata)


def test_an_int_in_a_union_of_typed_dicts_comes_back_from_a_file_as_an_int():
    value = List[TypedDict("Mean", {"y": float}) | Row]([{"y": 1}, {"y": 2.5}])
    save(value, file := io.BytesIO())
    assert repr(load(io.BytesIO(file.getvalue()), type(value))) == repr(value)


@pytest.mark.parametrize("other", [3, None, "a", np.int16(3)])
def test_a_narrow_number_in_a_union_comes_back_from_a_file(other):
    save(metrics := convert({"loss": np.float32(0.5), "other": other}), file := io.BytesIO())
    assert repr(load(io.BytesIO(file.getvalue()), type(metrics))) == repr(metrics)
    assert type(convert(0.5, float | np.float32)) is float

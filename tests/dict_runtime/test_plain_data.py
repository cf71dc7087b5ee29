import enum
import json
import random
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
import yaml

from dict_runtime import Device, DeviceMap, Dict, IValue, List, convert, from_data, to_data
from ivalue import fingerprint
from tests.generated import LEAVES, generate
from tests.support import nested

Mode = enum.Enum("Mode", {"FAST": "fast", "SIZE": (2, 3), "SEVEN": 7})
Word = enum.StrEnum("Word", "yes no")
Access = enum.Flag("Access", "READ WRITE")


class Place(NamedTuple):
    device: Device
    size: float


VALUES = LEAVES | {Mode: [*Mode], Access: [Access(0), Access(3)], Place: [Place(Device(0), 1.5)]}
KEYS = {key: samples for key, samples in VALUES.items() if key is not DeviceMap} | {
    tuple[int, str]: [(1, "a"), (1, '", \u00e9')],
    tuple[Device, ...]: [(), (Device(0), Device("cpu"))],
    int | float | bool | None: [1, 1.0, True, None],
    int | str: [1, "a"],
}
FORMATS = {
    "json": (json.dumps, json.loads),
    "yaml": (lambda data: yaml.safe_dump(data, sort_keys=False), yaml.safe_load),
}


@pytest.mark.parametrize("format", FORMATS)
def test_values_come_back_through_real_files(format):
    dump, load = FORMATS[format]
    for seed in range(400):
        annotation, make = generate(random.Random(seed), VALUES, KEYS, [None, bool, str, Device])
        value = make()
        back = from_data(load(dump(to_data(value))), annotation)
        assert (repr(back), fingerprint(back)) == (repr(value), fingerprint(value)), seed


def test_the_plain_forms():
    value = {
        1: DeviceMap({0: "cpu"}),
        (None, 0.5): (Mode.FAST, IValue(np.int8(1))),
        False: Place(Device(0), 1),
    }
    assert json.dumps(to_data(value)) == (
        '{"1": {"cuda:0": "cpu"}, "[null, 0.5]": ["fast", 1], "false": ["cuda:0", 1]}'
    )


def test_data_as_people_write_it():
    data = yaml.safe_load("a: {0: 'GPU:1', cuda:1: 0}")
    assert from_data(data, Dict[str, DeviceMap]) == {"a": DeviceMap({0: 1, 1: 0})}
    assert repr(from_data({1: 2, "2": 0}, dict[int, float])) == "{1: 2.0, 2: 0.0}"
    assert from_data(["0", 0, "cuda:0"], List[int | str | Device]) == ["0", 0, Device(0)]
    assert from_data({"a": [1]}, Dict[Any, IValue]) == {"a": IValue([1])}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [torch.ones(1)]}, r'value\["a"\]\[0\]: torch.Tensor has no plain form'),
        (convert({"a": [1j]}), r'value\["a"\]\[0\]: complex 1j has no plain form'),
        ([{b"a": 1}], r"value\[0\] key: bytes b'a' has no plain form"),
        ([{1: 0, "1": 0}], r"value\[0\]: the keys int 1 and str '1' would become one key"),
        (List[str | Device](["cpu"]), r"value\[0\]: str 'cpu' would be read back as Device"),
        (Dict[int | str, int]({"1": 0}), "key: str '1' would be read back as int 1"),
        (List[List[int] | tuple[int]]([(1,)]), r"tuple \(1,\) would be read back as List"),
        (List[str | Word](["yes"]), "str 'yes' would be read back as Word"),
        (nested(101), "more than 100 levels"),
    ],
    ids=range(9),
)
def test_what_would_be_lost_is_refused_with_its_path(value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        to_data(value)


@pytest.mark.parametrize(
    ("data", "type", "message"),
    [
        ({"a": ["1"]}, Dict[str, List[int]], r'\["a"\]\[0\]: expected int, got str'),
        ({"x": 1}, Dict[int, int], "key: expected int, got str 'x'"),
        ({"1.5": 1}, Dict[int, int], "key: expected int, got float 1.5"),
        ({"1": 1, " 1": 2}, Dict[int, int], "'1' and str ' 1' would become one key"),
        ({"NaN": 1}, Dict[float, int], "NaN cannot be a key"),
        ([True], List[Access], r"\[0\]: True is not one of the values of Access"),
        ([["cdua:0", 1]], List[Place], r"\[0\]\[0\]: .*did you mean 'cuda:0'"),
        ([[1]], List[tuple[int, int]], r"\[0\]: expected Tuple\[int, int\], got list"),
        ({"a": {"0": 1, "1": 1}}, Dict[str, DeviceMap], r'\["a"\]: cuda:0 and cuda:1 both go'),
    ],
)
def test_from_data_is_strict(data, type, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_data(data, type)


def test_yaml_takes_our_values_as_they_are():
    value = Dict[Any, Any]({0.5: List[Device]([Device(0)]), True: DeviceMap({0: 1})})
    assert yaml.dump(value) == yaml.safe_dump(value)
    assert yaml.safe_load(yaml.safe_dump(value)) == {0.5: ["cuda:0"], True: {"cuda:0": "cuda:1"}}


def test_deep_unions_take_no_exponential_time():
    value = [1]
    for _ in range(25):
        value = [value, [1.5], {"a": 1}]
    assert to_data(convert(value)) == value


def test_json_of_many_shapes_gets_a_small_type_and_comes_back():
    rng = random.Random(0)

    def data(depth):
        members = [data(depth - 1) for _ in range(rng.randrange(4) if depth else 0)]
        return rng.choice([None, True, 1, 1.5, "a", members, members, dict(zip("abc", members))])

    for count in [*range(40), 2000]:
        value = [data(3) for _ in range(count)]
        typed = convert(value)
        assert json.dumps(to_data(typed)) == json.dumps(value)
    assert len(typed.element_type.members) == 7

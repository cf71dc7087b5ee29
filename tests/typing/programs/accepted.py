"""What a type checker must accept and infer exactly. This program also runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, assert_never, assert_type

from dict_runtime import (
    Cluster,
    DeviceMap,
    Dict,
    GenericDict,
    GenericList,
    List,
    convert,
    from_data,
    map_location,
)
from dict_runtime.ops import standard_operators
from ivalue import (
    BoolValue,
    ComplexValue,
    Device,
    DeviceLike,
    DeviceValue,
    DictValue,
    DoubleValue,
    IntValue,
    IValue,
    Key,
    ListValue,
    NoneValue,
    ObjectValue,
    StringValue,
    Tag,
    Tensor,
    TensorValue,
    TupleValue,
    Type,
    as_type,
    fingerprint,
    parse_type,
)

K = TypeVar("K", bound=Key)
T = TypeVar("T")

# Dict

d = Dict[str, int]({"a": 1}, b=2)
d.update([("c", 3)], e=4)
d |= {"f": 5}
d |= [("g", 6)]
assert_type(d, Dict[str, int])
assert_type(d.copy(), Dict[str, int])
assert_type(d | {"z": 0}, Dict[str, int])
assert_type(d | d, Dict[str, int])
assert_type(Dict[str, int].fromkeys(["a"], 0), Dict[str, int])
assert_type(Dict[str, int | None].fromkeys(["a"]), Dict[str, int | None])
assert_type(Dict[str, int | None]().setdefault("a"), int | None)
assert_type(d["a"], int)
assert_type(d.get("a"), int | None)
assert_type(d.get("a", 0), int)
assert_type(d.pop("b"), int)
assert_type(d.pop("b", None), int | None)
assert_type(d.popitem(last=False), tuple[str, int])
assert_type(d.setdefault("a", 0), int)
assert_type(list(d.keys()), list[str])
assert_type(list(d.values()), list[int])
assert_type(list(d.items()), list[tuple[str, int]])
assert_type(d.key_type, Type)
assert_type(d.boxed(), GenericDict)
assert_type(d.boxed()[IValue("a")], IValue)
assert_type(d.boxed().typed(Dict[str, int]), Dict[str, int])
assert_type(Dict.of(parse_type("str"), as_type(int))(), Dict[Any, Any])
assert_type(Dict.of(str, int | None)(), Dict[Any, Any])
assert_type(List.of(list[int])(), List[Any])
assert standard_operators().resolve("aten::len", [List[int]]).result_types == (as_type(int),)
assert_type(Dict[str, float]({"a": 1}), Dict[str, float])
assert_type(Dict[Any, int]([(1, 1), (None, 2)]), Dict[Any, int])
assert_type(Dict[tuple[int, tuple[str, Device]], int](), Dict[tuple[int, tuple[str, Device]], int])
assert_type(Dict[IValue, int]({IValue(1): 1, IValue("a"): 2}), Dict[IValue, int])
assert_type(Dict[str, list[int]]({"a": [1], "b": List[int]()}), Dict[str, list[int]])
assert_type(Dict[bytes | Tag | None, int]({None: 1, Tag.INT: 2})[None], int)
assert_type(next(iter(DeviceMap({0: 1}).keys())), Device)
merged: dict[str, int] = {"z": 0} | d
maybe: DeviceLike | None = None
as_mapping: Mapping[str, float] = d
as_dict: dict[str, int] = d

# List and convert

numbers = List[int]([1, 2])
numbers += [3]
numbers.sort(key=abs)
assert_type(numbers[0], int)
assert_type(numbers[1:], List[int])
assert_type(numbers + [4], List[int])  # noqa: RUF005
assert_type(2 * numbers.copy(), List[int])
assert_type(convert({"a": [1]}, Dict[str, List[int]]), Dict[str, List[int]])
assert_type(convert(None, List[int] | None), List[int] | None)
assert_type(convert([1], parse_type("int[]")), object)
assert_type(convert([1]), object)

# IValue

assert_type(IValue(None).to_none(), None)
assert_type(IValue(True).to_bool(), bool)
assert_type(IValue(1).to_int(), int)
assert_type(IValue(1.0).to_double(), float)
assert_type(IValue(1j).to_complex(), complex)
assert_type(IValue("a").to_string(), str)
assert_type(IValue(Device(0)).to_device(), Device)
assert_type(IValue(()).to_tuple(), tuple[object, ...])
assert_type(IValue([]).to_list(), list[object])
assert_type(IValue({}).to_dict(), dict[object, object])
assert_type(IValue(b"").to_object(), object)
assert_type(IValue(1).is_tensor(), bool)
assert_type(IValue(d).to(Dict[str, int]), Dict[str, int])
assert_type(IValue(None).to(tuple[int, str] | None), tuple[int, str] | None)
assert_type(IntValue(1).value, int)
assert_type(fingerprint(d, 1), int)


def name(value: IValue) -> str:
    match value.variant:
        case IntValue(number):
            return hex(assert_type(number, int))
        case DeviceValue(device):
            return assert_type(device, Device).type
        case TensorValue(tensor):
            assert_type(tensor, Tensor)
            return str(assert_type(value.to_tensor(), Tensor).__dlpack_device__())
        case NoneValue() | BoolValue() | DoubleValue() | ComplexValue() | StringValue():
            return "scalar"
        case TupleValue() | ListValue() | DictValue() | ObjectValue():
            return "compound"
        case other:
            assert_never(other)


assert name(IValue(255)) == "0xff"
assert_type(IValue(1).tag, Tag)

# Device and DeviceMap

assert_type(Device("cuda", 1).index, int | None)
assert_type(sorted({Device(1), Device.parse("gpu:0")}), list[Device])
by_int: dict[int, int] = {0: 1}
by_str: dict[str, str] = {"cuda:1": "cpu"}
m = DeviceMap({0: 1, "cuda:1": "cpu", Device(2): Device(2)})
m["cuda:3"] = 3
del m[3]
m.update(by_int)
m.update({0: 1, "cuda:1": "cpu"})
m.update([(0, 1), ("cuda:1", "cpu")])
m |= by_str
m |= {0: 1, "cuda:1": "cpu"}
assert_type(m, DeviceMap)
assert_type(m[0], Device)
assert_type(m.get("cuda:0"), Device | None)
assert_type(m.get(9, "none"), Device | str)
assert_type(m.pop(2), Device)
assert_type(m.pop("cuda:9", None), Device | None)
assert_type(m.setdefault(0, "cuda:5"), Device)
assert_type(0 in m and "cuda:0" in m, bool)
assert_type(m | by_int | by_str | {0: 1, "cuda:1": "cpu"}, DeviceMap)
assert_type(DeviceMap(by_int).then(by_str).merge({5: 5, "cuda:6": 6}).inverse(), DeviceMap)
assert_type(DeviceMap(m).merge(m).copy(), DeviceMap)
assert_type(DeviceMap.fromkeys([0], "cpu"), DeviceMap)
assert_type(DeviceMap.identity(2), DeviceMap)
as_devices: Dict[Device, Device] = m

cluster = Cluster()
cluster.add_worker("a", gpus=2, devices=[0, "cuda:1"])
cluster.connect("a", "a", by_int)
cluster.connect("a", "a", {0: 1, "cuda:1": "cpu"})
assert_type(cluster.device_maps("a"), dict[str, DeviceMap])
assert_type(cluster.route("a", "a", 0).reply, Device)

# Operators

table = standard_operators()


@table.register("my::route(Dict(Device, Device) map, Device source) -> Device")
def route(map: Dict[Device, Device], source: Device) -> Device:
    return map[source]


assert_type(route(m, Device(0)), Device)
table["my::route"]([IValue(m), IValue(Device(0))])

# Data and maps for one process

assert_type(from_data({"7": {"cpu": 0}}, Dict[int, DeviceMap]), Dict[int, DeviceMap])
assert_type(List[int]([1]).boxed(), GenericList)
assert_type(List[int]([1]).boxed().typed(List[int]), List[int])
assert_type(map_location({0: "cpu", "cuda:1": 0}), dict[str, str])

# As annotations


@dataclass
class Job:
    ranks: Dict[str, int] | None = None


def first(entries: Dict[K, T]) -> tuple[K, T]:
    return next(iter(entries.items()))


class Scores(Dict[str, int]):
    pass


class Table(Dict[str, T]):
    pass


assert_type(first(d), tuple[str, int])
assert_type(Job(d).ranks, Dict[str, int] | None)
assert_type(Scores(a=1).copy() | d, Scores)
assert_type(Table[float](a=1.5)["a"], float)

"""What mypy must flag. Under --strict, an ignore that is not needed is itself an error."""

from typing import Literal, assert_never

from dict_runtime import Cluster, Device, DeviceMap, Dict, IValue, List
from dict_runtime.ops import standard_operators
from ivalue import IntValue, NoneValue, Tag

d = Dict[str, int]()
Dict[str, int]({"a": "x"})  # type: ignore[dict-item]
Dict[str, int]({1: 1})  # type: ignore[dict-item]
Dict[str, int]([("a", "x")])  # type: ignore[list-item]
Dict[str, int]([(1, 1)])  # type: ignore[list-item]
Dict[str, int](a="x")  # type: ignore[call-overload]
d["a"] = "x"  # type: ignore[assignment]
d[1] = 1  # type: ignore[index]
d.update({"a": "x"})  # type: ignore[dict-item]
d.update([(1, 1)])  # type: ignore[list-item]
d.setdefault("a", "x")  # type: ignore[arg-type]
d.setdefault(1, 1)  # type: ignore[arg-type]
d.setdefault("a")  # type: ignore[call-arg]
d |= {"a": "x"}  # type: ignore[dict-item]
d |= {1: 1}  # type: ignore[dict-item]
d.pop(1)  # type: ignore[call-overload]
Dict[str, int].fromkeys(["a"], "x")  # type: ignore[arg-type]
Dict[str, int].fromkeys(["a"])  # type: ignore[call-arg]
d.boxed()["a"]  # type: ignore[index]
d.boxed().update({"a": 1})  # type: ignore[arg-type]

Dict[list[int], int]()  # type: ignore[type-var]
Dict[tuple[int, list[int]], int]()  # type: ignore[type-var]
Dict[set[int], int]()  # type: ignore[type-var]

devices = Dict[Device, Device]({"cuda:0": Device(0)})  # type: ignore[dict-item]
devices["cuda:0"]  # type: ignore[index]
devices.get("cuda:0")  # type: ignore[call-overload]
floats: Dict[str, float] = d  # type: ignore[assignment]
Dict[str, List[int]]()["a"] = [1]  # type: ignore[assignment]
Dict[str, List[int]]({"a": [1]})  # type: ignore[dict-item]
List[int]().append("x")  # type: ignore[arg-type]
List[int]() + ["x"]  # type: ignore[list-item]  # noqa: RUF005

Device(0).index = 1  # type: ignore[misc]
Device(0).type = "cpu"  # type: ignore[misc]
Device(1.5)  # type: ignore[call-overload]
DeviceMap({0: 1.5})  # type: ignore[dict-item]
DeviceMap({0, 1})  # type: ignore[arg-type]
DeviceMap()[None]  # type: ignore[index]
Cluster().pipeline(["a"], "back")  # type: ignore[arg-type]
IntValue("x")  # type: ignore[arg-type]
IValue(1).value = 2  # type: ignore[misc]
standard_operators()["aten::dict"]([1])  # type: ignore[list-item]


def forgets_variants(value: IValue) -> None:
    match value.variant:
        case NoneValue() | IntValue():
            pass
        case other:
            assert_never(other)  # type: ignore[arg-type]


def forgets_a_tag(value: IValue) -> int:  # type: ignore[return]
    match value.tag:
        case Tag.NONE | Tag.BOOL | Tag.INT | Tag.DOUBLE | Tag.COMPLEX | Tag.STRING:
            return 0
        case Tag.DEVICE | Tag.TENSOR | Tag.TUPLE | Tag.LIST | Tag.DICT:
            return 1


_ = "cuda:0" in devices  # type: ignore[operator]
List[Literal["a"]]().append("b")  # type: ignore[arg-type]

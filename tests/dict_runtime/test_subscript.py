import abc
import copy
import dataclasses
import threading
import typing
from typing import Any, Generic, TypeVar

import attrs
import pytest

from dict_runtime import Dict, List
from ivalue import parse_type
from tests.support import python, repickled

T = TypeVar("T")
U = TypeVar("U")


def test_one_class_for_one_type():
    cls = Dict[str, int | None]
    assert cls is Dict[str, None | int] is Dict.of(parse_type("str"), parse_type("int?"))
    assert List[int] is List.of(parse_type("int"))
    assert repickled(cls) is copy.deepcopy(cls) is cls
    assert repr(cls) == "<class 'dict_runtime.Dict[str, Optional[int]]'>"
    assert isinstance(cls(), Dict)
    assert not isinstance(cls(), Dict[str, int])


def test_the_cache_is_bounded_and_a_live_class_keeps_its_identity():
    code = """if True:
        import gc, weakref
        from dict_runtime import List
        kept, dropped = List[tuple[bytes]], weakref.ref(List[tuple[bytearray]])
        for number in range(1100):
            List[type(f"Class{number}", (), {})]
        gc.collect()
        print(dropped(), List[tuple[bytes]] is kept)
    """  # in a process without torch or JAX, whose registries would keep every class
    assert python("-c", code).stdout == "None True\n"


def test_type_variables_are_filled_in_and_then_enforced():
    assert Dict[str, T][float] is Dict[str, float]
    assert Dict[T, List[U]][str, T][int] is Dict[str, List[int]]
    assert (Dict[str, T] | None)[int] == Dict[str, int] | None
    with pytest.raises(TypeError, match="the type variable T has no value"):
        Dict[str, T]()


@dataclasses.dataclass
class Node:
    children: Dict[str, "Node"]
    weights: "List[float] | None"


def test_as_annotations():
    hints = typing.get_type_hints(Node)
    assert hints["weights"] == List[float] | None
    assert List[hints["children"]] is List[Dict[str, Node]]

    @attrs.define
    class Job:
        ranks: Dict[str, int] = attrs.Factory(Dict[str, int])

    assert type(Job().ranks) is Dict[str, int]
    assert attrs.asdict(Job(Dict[str, int](a=1))) == {"ranks": {"a": 1}}


def test_dataclasses_asdict_keeps_the_class():
    fields = dataclasses.asdict(Node(Dict[str, Node](), List[float]([1])))
    assert repr(fields["weights"]) == "List[float]([1.0])"


class Scores(Dict[str, int], abc.ABC):
    def __init__(self, owner):
        super().__init__(start=0)
        self.owner = owner


class Slotted(List[int]):
    __slots__ = ("owner",)


class Table(Dict[Any, T]):
    def first(self):
        return next(iter(self.values()))


class Swapped(Generic[U, T], Dict[T, U]):
    pass


@pytest.mark.parametrize("copier", [repickled, copy.copy, copy.deepcopy, lambda x: x.copy()])
def test_a_subclass_copies_as_itself(copier):
    scores, slotted, table = Scores("me"), Slotted([1]), Table[float]({1: 1, "a": 2})
    slotted.owner = table.owner = "me"
    for original in (scores, slotted, table):
        twin = copier(original)
        assert (type(twin), twin, twin.owner) == (type(original), original, "me")
    assert (scores | {"a": 1}).owner == slotted[:0].owner == "me"


@pytest.mark.parametrize("copier", [repickled, copy.deepcopy])
def test_attributes_may_lead_back_to_their_container(copier):
    for original in (Scores("me"), Slotted([1])):
        original.owner = [original]
        twin = copier(original)
        assert twin.owner[0] is twin is not original


def test_deepcopy_follows_a_subclasss_own_recipe():
    class Locked(List[int]):
        def __init__(self, values):
            super().__init__(values)
            self.lock = threading.Lock()

        def __reduce__(self):
            return Locked, (list(self),)

    twin = copy.deepcopy(original := Locked([1]))
    assert twin == [1]
    assert twin.lock is not original.lock


def test_a_subclass_is_checked_and_is_a_type_of_its_own():
    with pytest.raises(TypeError, match=r'Scores\["a"\]: expected int'):
        Scores("me")["a"] = "x"
    assert List[Dict[str, int]]([Scores("me")])
    with pytest.raises(TypeError, match="expected Scores"):
        List[Scores]([Dict[str, int]()])


def test_a_subclass_may_use_ordinary_private_names():
    class Saved(Dict[str, int]):
        _keys = _values = _store = _path = _type = None

    saved = Saved(a=1)
    saved.update(b=2)
    assert saved.copy().pop("b") == 2


def test_a_generic_subclass():
    assert repr(Table[float]({True: 1}).first()) == "1.0"
    assert issubclass(Swapped[int, str], Dict[str, int])
    with pytest.raises(TypeError, match=r"write Table\[\.\.\.\]"):
        Table()

import copy
import enum
import gc
import json
import pickle
import sys
import weakref
from collections import OrderedDict, namedtuple
from typing import Any

import numpy as np
import pytest
import torch

from dict_runtime import Device, Dict, GenericDict, IValue, List, Tensor
from ivalue import Error, parse_type
from tests.support import KEYS, TENSORS, repickled

NAN = float("nan")
Point = namedtuple("Point", "x y")
Colour = enum.IntEnum("Colour", "RED")

WRITES = {
    "constructor": lambda d, key, value: type(d)({key: value}),
    "pairs": lambda d, key, value: type(d)([(key, value)]),
    "__init__": lambda d, key, value: d.__init__({key: value}),
    "assignment": lambda d, key, value: d.__setitem__(key, value),
    "update": lambda d, key, value: d.update({"z": 0, key: value}),
    "update from a subclass": lambda d, key, value: d.update(OrderedDict({key: value})),
    "update from a Dict": lambda d, key, value: d.update(Dict[Any, Any]({key: value})),
    "setdefault": lambda d, key, value: d.setdefault(key, value),
    "|": lambda d, key, value: d | {key: value},
    "|=": lambda d, key, value: d.__ior__({key: value}),
    "fromkeys": lambda d, key, value: d.fromkeys([key], value),
    "boxed": lambda d, key, value: d.boxed().update({IValue(key): IValue(value)}),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize(("key", "value"), [(1, 1), ("b", "x"), ("b", True), ("b", 2**63)])
def test_no_write_lets_a_wrong_type_in(write, key, value):
    d = Dict[str, int](a=1)
    with pytest.raises(Error):
        WRITES[write](d, key, value)
    assert d == {"a": 1}


def test_pairs_are_checked_before_dict_could_merge_them():
    with pytest.raises(TypeError, match="got bool True"):
        Dict[int, int]([(1, 1), (True, 2)])
    with pytest.raises(TypeError, match="got str 'x'"):
        Dict[int, int]([(1, "x"), (1, 2)])
    with pytest.raises(ValueError, match="int 1 and float 1.0 would become one key"):
        Dict[float, int](Dict[Any, int]([(1, 1), (1.0, 2)]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Dict[str, int](a="x"), """Dict[str, int]["a"]: expected int, got str 'x'"""),
        (lambda: Dict[int, int](a=1), "Dict[int, int] key: expected int, got str 'a'"),
        (
            lambda: Dict[int, list[tuple[int, str]]]({7: [(1, 2)]}),
            "Dict[int, list[Tuple[int, str]]][7][0][1]: expected str, got int 2",
        ),
        (
            lambda: Dict[str, list[int] | None](a=[None]),
            'Dict[str, Optional[list[int]]]["a"][0]: expected int, got None',
        ),
        (
            lambda: Dict[Device, int]({"cuda:0": 1}),
            "Dict[Device, int] key: expected Device, got str 'cuda:0'; write Device('cuda:0')",
        ),
        (
            lambda: Dict[str, List[int]](a=[1]),
            'Dict[str, List[int]]["a"]: expected List[int], got list [1]; '
            "copy it with convert(value, List[int])",
        ),
        (
            lambda: List[float]([2**53 + 1]),
            "List[float][0]: expected float, got int 9007199254740993, "
            "which no float holds exactly",
        ),
        (
            lambda: Dict({"a": 1}),
            "Dict needs its types: write Dict[str, int](...), or let convert(value) work them out",
        ),
        (lambda: Dict[str], "Dict is written Dict[K, V]; got 1 parameter(s)"),
        (lambda: Dict[str, int][int], "Dict[str, int] takes no subscript; got 1 parameter(s)"),
        (lambda: Dict[str, int](3), "expected a mapping or pairs, got int 3"),
    ],
)
def test_messages(call, message):
    with pytest.raises(TypeError) as caught:
        call()
    assert str(caught.value) == message


@pytest.mark.parametrize(
    "huge",
    ["x" * 10**6, [[0] * 1000] * 1000, dict.fromkeys(range(10**5)), np.zeros(10**6)],
    ids=type,
)
def test_messages_stay_short(huge):
    with pytest.raises(TypeError) as caught:
        Dict[str, int]({"k" * 10**6: huge})
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("type", "given", "stored"),
    [
        (float, 1, 1.0),
        (float, 2**70, 2.0**70),
        (complex, 1.5, 1.5 + 0j),
        (int, np.int8(1), 1),
        (float, np.float32(1.5), 1.5),
        (bool, np.True_, True),
        (Device, torch.device("cpu"), Device("cpu")),
        (Any, np.float32(1), np.float32(1)),
        (Any, torch.device("cpu"), torch.device("cpu")),
        (np.int32, np.int32(1), np.int32(1)),
        (tuple[float, int], (1, np.int8(2)), (1.0, 2)),
        (tuple[float, int], Point(1, 2), Point(1.0, 2)),
        (int, Colour.RED, Colour.RED),
    ],
)
def test_lossless_changes(type, given, stored):
    d = Dict[type, type]({given: given})
    assert repr([*d.items()]) == repr([(stored, stored)])
    assert given in d


def test_a_union_converts_only_when_it_must():
    assert repr([*List[float | int]([1, np.int8(1)]), *List[float | None]([1])]) == "[1, 1, 1.0]"


@pytest.mark.parametrize(
    "type", [list[int], List[int], set, int | bytearray, tuple[int, list[int]]]
)
def test_unhashable_key_types_are_refused_at_the_subscript(type):
    with pytest.raises(TypeError, match="cannot be a key type"):
        Dict[type, int]


@pytest.mark.parametrize(
    ("type", "key"),
    [
        (float, NAN),
        (float, np.float32(NAN)),
        (complex, complex(0, NAN)),
        (Any, NAN),
        (Any, (1, (NAN,))),
        (tuple[int, float], (1, NAN)),
        (IValue, IValue(NAN)),
    ],
)
def test_nan_keys_are_refused(type, key):
    d = Dict[type, int]()
    with pytest.raises(ValueError, match="NaN cannot be a key"):
        d[key] = 1
    with pytest.raises(ValueError, match="NaN cannot be a key"):
        d.update({key: 1})
    assert not d
    assert key not in d


def test_any_keys_go_by_tag_and_never_show_their_tokens():
    keys = [1, 1.0, True, Point(1, 1), (1, True), TENSORS[2]]
    d = Dict[Any, int](zip(keys, range(6)))
    assert repr([*d]) == repr([*d.keys()]) == repr([key for key, _ in d.items()]) == repr(keys)
    assert [d[key] for key in keys] == [*range(6)]
    assert (1.0, 1) in d.items()
    assert d[1, 1] == 3
    assert d.popitem()[0] is TENSORS[2]


@pytest.mark.parametrize("key_type", [str, Any])
def test_a_missing_key_is_a_short_key_error_that_holds_the_key(key_type):
    d, key = Dict[key_type, int](), "k" * 10**6
    for call in (d.__getitem__, d.pop):
        with pytest.raises(KeyError, match="has no key 'kkk") as caught:
            call(key)
        assert repickled(caught.value).args == (key,)
        assert len(str(repickled(caught.value))) < 150


def test_equality_across_kinds_of_storage():
    bare, tokens = Dict[float, int]({1.0: 1}), Dict[Any, int]({1.0: 1})
    assert bare == tokens == bare == {1.0: 1} == tokens
    assert tokens != {1: 1}
    assert not tokens != bare  # noqa: SIM202


@pytest.mark.parametrize("make", [torch.ones, np.ones])
def test_a_tensor_key_goes_by_identity_and_lives_as_long_as_its_entry(make):
    d = Dict[Tensor, int]([(make(2), 1), (make(2), 2)])
    first, second = map(weakref.ref, d)
    gc.collect()
    assert d[first()] == 1
    assert first()[:] not in d
    assert None not in d
    d.popitem(last=False)
    del d[second()]
    assert first() is second() is None


def test_a_key_whose_class_has_its_own_equality_goes_by_its_builtin():
    class Folded(str):
        def __eq__(self, other):
            return self.lower() == other.lower()

        def __hash__(self):
            return hash(self.lower())

    assert [*Dict[str, int]([(Folded("a"), 1), (Folded("A"), 2)])] == ["a", "A"]


def test_a_plain_read_acts_as_on_a_dict_but_a_deletion_checks():
    d = Dict[int, str]({1: "a"})
    assert (d[True], d.get("x")) == ("a", None)
    for delete in (d.pop, d.__delitem__):
        with pytest.raises(TypeError, match="expected int, got bool"):
            delete(True)
    assert d == {1: "a"}


def test_nothing_stored_is_copied():
    plain, typed = [1, 2.5], List[int]()
    assert Dict[str, list[float]](a=plain)["a"] is plain
    assert repr(plain) == "[1, 2.5]"
    assert Dict[str, List[int]](a=typed)["a"] is Dict[str, list[int]](a=typed)["a"] is typed
    assert Dict[str, list[Any]](a=typed)["a"] is typed
    for slot in (List[float], list[float]):
        with pytest.raises(TypeError):
            Dict[str, slot](a=typed)


def test_it_is_a_real_dict():
    d = Dict[str, List[int]](a=List[int]([1]))
    assert json.dumps(d) == json.dumps({**d}) == '{"a": [1]}'
    assert repr(d) == "Dict[str, List[int]]({'a': List[int]([1])})"
    assert (str(d.key_type), str(d.value_type)) == ("str", "List[int]")
    assert Dict[str, int](self=1, entries=2) == {"self": 1, "entries": 2}


def test_a_plain_dict_on_the_left_keeps_the_types():
    d = Dict[str, int](a=1)
    assert repr({"b": 2, "a": 0} | d) == "Dict[str, int]({'b': 2, 'a': 1})"
    assert len({} | Dict[Any, int]([(1, 1), (True, 2)])) == 2
    with pytest.raises(TypeError, match="expected int"):
        {"b": "x"} | d


def test_memory_is_a_plain_dicts():
    plain = dict.fromkeys(range(100_000), 0)
    assert sys.getsizeof(Dict[int, int](plain)) < 1.05 * sys.getsizeof(plain)


def test_draining_from_the_front_keeps_the_order_among_other_changes():
    d = Dict[int, int](dict.fromkeys(range(1000), 0))
    assert d.popitem(last=False)[0] == 0
    d[1] = d.pop(1)
    assert [d.popitem(last=False)[0] for _ in range(999)] == [*range(2, 1000), 1]


def test_a_failed_sort_changes_nothing():
    values = List[int | None]([2, 1, 3, None])
    with pytest.raises(TypeError):
        values.sort()
    assert values == [2, 1, 3, None]


def test_in_place_operators_keep_the_list():
    alias = values = List[int]([1])
    values += [2]
    values *= 2
    assert alias is values
    assert alias == [1, 2, 1, 2]


def test_cycles_and_sharing_survive_copies():
    d = Dict[str, Any](shared=List[int]([1]))
    d.update(again=d["shared"], itself=d)
    assert repr(d).endswith("'itself': ...})")
    for twin in (repickled(d), copy.deepcopy(d)):
        assert twin["itself"] is twin
        assert twin["again"] is twin["shared"] is not d["shared"]


def test_a_deep_copy_is_keyed_by_the_copied_tensors():
    array = np.zeros(1)
    copied, d = copy.deepcopy((array, Dict[Tensor, List[Tensor]]([(array, List[Tensor]([array]))])))
    assert d[copied][0] is copied
    assert array not in d


def test_a_pickle_that_would_not_load_is_not_written():
    d = Dict[str, list[int]](a=[1])
    d["a"].append("x")
    with pytest.raises(TypeError, match=r'\["a"\]\[1\]: expected int'):
        pickle.dumps(d)


class TestGenericDict:
    def test_it_shares_the_storage(self):
        d = Dict.of(parse_type("str"), parse_type("int"))(a=1)
        g = d.boxed()
        g[IValue("b")] = IValue(2)
        assert g.setdefault(IValue("c"), IValue(3)) == g.pop(IValue("c")) == IValue(3)
        assert d == {"a": 1, "b": 2}
        assert g.typed(Dict[str, int]) is d
        assert (g.key_type, g.value_type) == (d.key_type, d.value_type)
        assert g.popitem() == (IValue("b"), IValue(2))
        assert repickled(g) == copy.copy(g) == GenericDict(d) == {IValue("a"): IValue(1)}

    @pytest.mark.parametrize("other", [Dict[str, float], Dict[str, Any], dict[str, int], List[int]])
    def test_the_cast_is_exact(self, other):
        with pytest.raises(TypeError, match=r"cannot cast a Dict\[str, int\]"):
            Dict[str, int]().boxed().typed(other)

    def test_a_slot_for_ivalues_keeps_the_box(self):
        d = Dict[str, IValue | None]()
        d.boxed()[IValue("a")] = IValue(1)
        assert d == {"a": IValue(1)}

    def test_reads_check_their_keys(self):
        g = Dict[int, int]({1: 1}).boxed()
        for read in (g.get, g.__getitem__, g.__contains__):
            with pytest.raises(TypeError, match="expected int, got bool"):
                read(IValue(True))
            with pytest.raises(TypeError, match="takes IValues"):
                read(1)
        with pytest.raises(TypeError, match="expected a typed Dict"):
            GenericDict({})

    @pytest.mark.parametrize("key_type", KEYS, ids=str)
    def test_it_reads_every_key_type(self, key_type):
        key = KEYS[key_type][-1]
        assert Dict[key_type, key_type]([(key, key)]).boxed()[IValue(key)] == IValue(key)


def test_a_lists_boxed_view_shares_the_storage_and_cannot_break_it():
    xs = List[float]([1.0])
    g = xs.boxed()
    g += [IValue(2), IValue(3.0)]
    g[0], g[2:] = IValue(0.5), [IValue(4.0)]
    g.insert(0, g.pop())
    assert xs == [4.0, 0.5, 2.0]
    assert (g.typed(List[float]) is xs, g.element_type) == (True, xs.element_type)
    assert g[1:] == repickled(g[1:]) == [IValue(0.5), IValue(2.0)]
    for failing in (lambda: g.extend([IValue(1), IValue("x")]), lambda: g.append(1.0)):
        with pytest.raises(TypeError):
            failing()
    assert IValue(g).value is xs
    assert len(g) == 3

import enum
import gc
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ivalue
from dict_runtime import Dict, List
from ivalue import Device, IntValue, IValue, StringValue, Tag
from tests.support import TENSORS, nested, repickled, scalars

SAMPLES = {
    Tag.NONE: (None, "NoneType"),
    Tag.BOOL: (True, "bool"),
    Tag.INT: (1, "int"),
    Tag.DOUBLE: (1.0, "float"),
    Tag.COMPLEX: (1 + 0j, "complex"),
    Tag.STRING: ("1", "str"),
    Tag.DEVICE: (Device(1), "Device"),
    Tag.TENSOR: (torch.ones(2), "Tensor"),
    Tag.TUPLE: ((1, "a"), "Tuple[int, str]"),
    Tag.LIST: ([1, None], "list[Optional[int]]"),
    Tag.DICT: ({"a": [], "b": [1]}, "dict[str, list[int]]"),
    Tag.OBJECT: (b"1", "bytes"),
}


@pytest.mark.parametrize("tag", Tag)
def test_each_variant(tag):
    payload, type = SAMPLES[tag]
    value = IValue(payload)
    assert (value.tag, str(value.type)) == (tag, type)
    assert value.value is payload
    assert value.variant is IValue(value) is value
    assert value.__class__ is getattr(ivalue, f"{tag.name.title()}Value")
    for other in Tag:
        assert getattr(value, f"is_{other.name.lower()}")() == (other is tag)
        assert (value == IValue(SAMPLES[other][0])) == (other is tag)
        take = getattr(value, f"to_{other.name.lower()}")
        if other is tag:
            assert take() is payload
        else:
            with pytest.raises(TypeError, match=f"expected {other.name}, got {tag.name}"):
                take()


def model(value):
    """The rules of the manual, written a second time."""
    if isinstance(value, tuple):
        return tuple(map(model, value))
    return ("tensor", id(value)) if hasattr(value, "shape") else (type(value).__name__, value)


few = st.sampled_from([0, 0.0, -0.0, False, 0j, "", None, Device(0), *TENSORS])
hashables = st.recursive(few, lambda inner: st.lists(inner, max_size=2).map(tuple), max_leaves=3)


@given(st.lists(hashables | scalars, min_size=8))
def test_equality_follows_the_rules_and_equal_values_hash_alike(values):
    for one in values:
        for other in values:
            same = model(one) == model(other)
            assert (IValue(one) == IValue(other)) == same
            assert not same or hash(IValue(one)) == hash(IValue(other))


def test_nan_equals_nothing_but_has_a_steady_hash():
    value = IValue(float("nan"))
    assert value != value
    assert IValue((value,)) != IValue((value,))
    assert hash(value) == hash(value)


def test_a_device_has_the_device_hash():
    assert hash(IValue(torch.device("cuda:3"))) == hash(Device(3))


def test_a_tensors_contents_are_never_read():
    class Touchy:
        __eq__ = __hash__ = __repr__ = __dlpack__ = __dlpack_device__ = None

    one, other = Touchy(), Touchy()
    assert len({IValue(one), IValue(one), IValue(other)}) == 2
    with pytest.raises(TypeError, match="got TENSOR: Touchy"):
        IValue(one).to_int()


def test_a_box_keeps_its_tensor_alive():
    value = IValue(torch.ones(1))
    alive = weakref.ref(value.value)
    gc.collect()
    assert alive() is value.to_tensor()


def test_containers_are_unhashable_and_equal_by_type_and_contents():
    assert IValue({"a": 1, "b": [2]}) == IValue({"b": [2], "a": 1})
    assert IValue(List[int]([1])) == IValue(List[int]([1]))
    assert IValue([TENSORS[0]]) == IValue([TENSORS[0]])
    for one, other in [
        ([1], [True]),
        ({1: 0}, {1.0: 0}),
        ([1], List[int]([1])),
        (List[int](), List[str]()),
        ([TENSORS[0]], [TENSORS[1]]),
    ]:
        assert IValue(one) != IValue(other)
    for unhashable in ([], {}, ([],)):
        with pytest.raises(TypeError, match="unhashable"):
            hash(IValue(unhashable))


@pytest.mark.parametrize(
    ("given", "payload"),
    [
        (np.bool_(True), True),
        (np.uint8(3), 3),
        (np.float32(1.5), 1.5),
        (np.float64(0.1), 0.1),
        (np.complex64(1j), 1j),
        (np.str_("a"), "a"),
        (torch.device("cpu"), Device("cpu")),
    ],
)
def test_foreign_scalars_box_as_ours(given, payload):
    assert IValue(given) == IValue(payload)
    assert type(IValue(given).value) is type(payload)


def test_a_time_span_is_not_an_int():
    assert IValue(np.timedelta64(1, "s")).tag is Tag.OBJECT


def test_a_subclass_goes_by_its_builtins_rule():
    class Sloppy(str):
        def __eq__(self, other):
            return True

        __hash__ = None

    one = enum.IntEnum("Number", "ONE").ONE
    assert IValue(one).value is one
    assert {IValue(one), IValue(Sloppy("a"))} == {IValue(1), IValue("a")}
    assert IValue(Sloppy("a")) != IValue("b")


@pytest.mark.parametrize("number", [2**63, -(2**63) - 1, np.uint64(2**63), 10**5000], ids=type)
def test_an_int_has_64_bits(number):
    with pytest.raises(ValueError, match="does not fit in 64 bits"):
        IValue(number)


def test_a_plain_container_is_held_by_reference():
    held = [1]
    value = IValue(held)
    held.append("a")
    assert str(value.type) == "list[Union[int, str]]"


def test_to_checks_and_does_not_copy():
    typed, plain = Dict[str, int](), {"a": [1, "x"]}
    assert IValue(typed).to(Dict[str, int]) is IValue(typed.boxed()).to(dict[str, int]) is typed
    assert IValue(plain).to(dict[str, list[int | str]]) is plain
    with pytest.raises(
        TypeError, match=r"""list\[int\]\]\["a"\]\[1\]: expected int, got str 'x'"""
    ):
        IValue(plain).to(dict[str, list[int]])
    with pytest.raises(TypeError, match=r"expected Dict\[str, float\]"):
        IValue(typed).to(Dict[str, float])


def test_variants_match_and_construct():
    match IValue(3).variant:
        case IntValue(number):
            assert number == 3
        case other:
            pytest.fail(repr(other))
    assert StringValue("a") == IValue("a")
    with pytest.raises(TypeError, match="expected INT, got BOOL"):
        IntValue(True)
    with pytest.raises(AttributeError):
        IValue(1).value = 2


@given(scalars)
def test_pickles(payload):
    assert repickled(IValue((payload, [payload]))) == IValue((payload, [payload]))


def test_deep_operations_refuse_cycles_and_excess_depth():
    one, other = [], []
    one.append(one), other.append(other)
    with pytest.raises(ValueError, match="contains itself"):
        _ = IValue(one).type
    with pytest.raises(ValueError, match="contains itself"):
        _ = IValue(one) == IValue(other)
    assert str(IValue(nested(100)).type).count("list") == 100
    assert IValue(nested(100)) == IValue(nested(100))
    with pytest.raises(ValueError, match="more than 100 levels"):
        _ = IValue(nested(101)).type
    with pytest.raises(ValueError, match="more than 100 levels"):
        hash(IValue(nested(5000, lambda inner: (IValue(inner),))))


def test_sharing_at_every_level_is_not_exponential():
    one, other = (nested(90, lambda inner: [inner, inner]) for _ in range(2))
    assert IValue(one) == IValue(other)
    assert IValue(one).to(IValue(one).type) is one

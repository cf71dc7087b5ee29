import dataclasses
import enum
import functools
import hashlib
import struct
import tracemalloc
from array import array as packed
from collections import OrderedDict, defaultdict, namedtuple
from http import HTTPStatus

import attrs
import jax
import numpy as np
import pyarrow
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dict_runtime import DeviceMap, Dict, List, convert
from ivalue import Device, IValue, as_type, fingerprint, parse_type
from tests.support import nested, python, repickled, scalars

Point = namedtuple("Point", "x y", module="geometry")
Box = dataclasses.make_dataclass("Box", ["width", "depth"], frozen=True)
Box.__module__ = "geometry"
Access = enum.IntFlag("Access", "READ WRITE", module="files")


def u64(number):
    return number.to_bytes(8, "little")


def text(*strings):
    return b"".join(u64(len(string)) for string in strings) + "".join(strings).encode()


def compound(letter, body):
    return letter + hashlib.sha256(body).digest()


def alone(letter, body):
    return u64(1) + b"h" + compound(letter, body)


# Each encoding is spelt out from docs/fingerprint.md. Users store these numbers: never change one.
VECTORS = [
    ((), u64(0)),
    ((1,), u64(1) + b"i" + u64(1)),
    ((None, True, -2), u64(3) + b"nbi" + b"\x01" + u64(2**64 - 2)),
    (("ab", 1.5, "\u00e9"), u64(3) + b"sfs" + struct.pack("<d", 1.5) + text("ab", "\u00e9")),
    (("\ud800",), u64(1) + b"s" + u64(1) + b"\xed\xa0\x80"),
    (
        (Device(1), b"x", 2j),
        u64(3) + b"dyc" + struct.pack("<2d", 0, 2) + u64(1) + b"x" + text("cuda:1"),
    ),
    (("\u00e9" * 1024,), u64(1) + b"s" + text("\u00e9" * 1024)),
    (("\u00e9" * 1025,), alone(b"S", b"\xc3\xa9" * 1025)),
    ((bytes(1024),), u64(1) + b"y" + u64(1024) + bytes(1024)),
    ((bytes(1025),), alone(b"B", bytes(1025))),
    (([1, 2],), u64(1) + b"l" + b"\2" + u64(2) + b"ii" + u64(1) + u64(2)),
    (
        (("a", 1), [], (2,)),
        u64(3) + b"tlt" + b"\0" + u64(0) + b"\2\1" + u64(3) + b"sii" + u64(1) + u64(2) + text("a"),
    ),
    (([None] * 16,), u64(1) + b"l" + b"\x10" + u64(16) + b"n" * 16),
    (([None] * 17,), alone(b"L", u64(17) + b"n" * 17)),
    ((["a" * 1023, "b"],), u64(1) + b"l\2" + u64(2) + b"ss" + text("a" * 1023, "b")),
    ((["a" * 1024, "b"],), alone(b"L", u64(2) + b"ss" + text("a" * 1024, "b"))),
    ((((),),), alone(b"T", u64(1) + b"t" + b"\0" + u64(0))),
    (([bytes(1025)],), alone(b"L", alone(b"B", bytes(1025)))),
    (({"a": {}},), alone(b"D", u64(1) + b"s" + text("a") + alone(b"D", u64(0) + u64(0)))),
    (
        (np.array([[1, 2]], np.int16),),
        alone(b"A", u64(4) + b"dsii" + u64(1) + u64(2) + text("int16") + text("cpu") + b"\1\0\2\0"),
    ),
    (({"a", 2, None, -1},), alone(b"U", u64(4) + b"iisn" + u64(2**64 - 1) + u64(2) + text("a"))),
    ((frozenset(),), alone(b"Z", u64(0))),
    (
        (Box(None, True),),
        alone(b"O", u64(4) + b"snss" + text("geometry.Box", "depth", "width") + u64(2) + b"bn\1"),
    ),
    ((np.dtype(">i4"),), alone(b"P", u64(1) + b"s" + text(">int32"))),
    ((np.uint8(200),), alone(b"W", u64(2) + b"si" + u64(200) + text("uint8"))),
    ((torch.bfloat16,), alone(b"P", u64(1) + b"s" + text("bfloat16"))),
    ((HTTPStatus.OK,), alone(b"E", u64(2) + b"ss" + text("http.HTTPStatus", "OK"))),
    ((Access(3),), alone(b"E", u64(2) + b"si" + u64(3) + text("files.Access"))),
    (
        (Point(None, None),),
        alone(b"N", u64(3) + b"sss" + text("geometry.Point", "x", "y") + u64(2) + b"nn"),
    ),
    (
        (as_type(Dict[str, str | bytes | int | None]),),
        alone(
            b"Y",
            u64(2) + b"ss" + text("Dict[str, Union[int, bytes, str, NoneType]]", "builtins.bytes"),
        ),
    ),
]


@pytest.mark.parametrize(("values", "encoding"), VECTORS, ids=range(len(VECTORS)))
def test_the_encoding_is_the_documented_one(values, encoding):
    assert fingerprint(*values) == int(hashlib.sha256(encoding).hexdigest()[:32], 16)


def test_the_same_under_any_hash_seed():
    sets = "set('abcd'), {*'abcd', b'e', ('f', 1), frozenset('gh')}"
    code = f"from ivalue import *; print(fingerprint({sets}, as_type(str | bool)))"
    expected = fingerprint(*eval(sets), parse_type("Union[bool, str]"))
    assert {int(python("-c", code, PYTHONHASHSEED=seed).stdout) for seed in "12"} == {expected}


def with_a_default(n):
    return dataclasses.make_dataclass("N", [("n", int, dataclasses.field(default=n, init=False))])


def test_values_that_differ_have_different_fingerprints():
    zeros = np.zeros(4, np.int32)
    values = [
        *(None, 0, 0.0, -0.0, False, 0j, complex(0, -0.0), "", b"", (), [], {}),
        *(1, 1.0, True, "a", b"a", 97, 1.334, 1.335, float("nan"), -float("nan")),
        *(1 << bit for bit in range(1, 63)),
        *("x" * 5000 + middle + "x" * 5000 for middle in "ab"),
        *("\ud83d\ude00", "\U0001f600", ["\ud83d", "\ude00"], "cuda:0", Device(0), Device("cuda")),
        *(["ab", "c"], ["a", "bc"], [1, 2], (1, 2), [2, 1], [[1], 2], [1, [2]], [[1, 2]], {1: 2}),
        *([(1,), (2, 3)], [(1, 2), (3,)], [(1, 2), [3]], [[1, 2], (3,)], [[], []], [[[]]]),
        *([1, 0], [True, False], [True, True], [1, False], [None, 1], [1, None]),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2, "b": 1}, Point(1, 2)),
        *(zeros, zeros.reshape(2, 2), zeros.view(np.float32), zeros.view(np.uint32), zeros + 1),
        *(np.array(0), np.zeros((0, 2)), np.zeros((2, 0)), np.zeros(2, np.float16)),
        *(torch.zeros(2, dtype=torch.bfloat16), torch.float32, torch.int32, "float32"),
        *(np.uint8(200), np.int32(200), np.uint64(200), np.float32(1), np.complex64(0)),
        *(with_a_default(1)(), with_a_default(2)()),
        *(HTTPStatus.OK, HTTPStatus.CREATED, 200, Access(1), Access(0), Access(9), Access(17)),
        *(parse_type("int"), parse_type("int[]"), parse_type("list[int]"), "int"),
        *(as_type(type("Same", (), {"__module__": module})) for module in "ab"),
    ]
    prints = [fingerprint(value) for value in values]
    prints += [fingerprint(), fingerprint(1, 2), fingerprint(2, 1), fingerprint(1, 2, None)]
    assert len(set(prints)) == len(prints)
    assert all(0 <= number < 2**128 for number in prints)


values = st.recursive(
    st.sampled_from([0, 0.0, -0.0, False, "", "a", None, "a" * 1025, -(2**63)])
    | st.sampled_from([16, 17]).map(lambda length: [0] * length)
    | scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(scalars, inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(values, min_size=10))
def test_fingerprints_are_equal_exactly_where_reprs_are(values):
    pairs = {(repr(value), fingerprint(value)) for value in values}
    assert len(pairs) == len(dict(pairs)) == len({number for _, number in pairs})


def stored_otherwise(value):
    match value:
        case bool() | int() | float() | complex():
            return np.array(value)[()]
        case Device() if (value.index or 0) < 128:
            return value.to_torch()
        case list() | tuple():
            return type(value)(map(stored_otherwise, value))
        case dict():
            return OrderedDict((key, stored_otherwise(item)) for key, item in value.items())
    return IValue(value)


@given(values)
def test_storage_does_not_count(value):
    forms = [value, IValue(value), convert(value), stored_otherwise(value)]
    assert len(set(map(fingerprint, forms))) == 1


def test_a_named_tuple_has_no_say_in_its_encoding():
    class Flag(namedtuple("Flag", "on")):
        def __bytes__(self):
            return b"flag"

    assert fingerprint(Flag(True)) != fingerprint(Flag(False))


def test_more_forms_of_storage():
    row = [1]
    assert fingerprint([row, row]) == fingerprint([[1], List[int]([np.int8(1)])])
    assert fingerprint(DeviceMap({0: 1}).boxed()) == fingerprint({Device(0): Device(1)})
    assert fingerprint(np.bytes_(b"a")) == fingerprint(b"a")
    assert fingerprint(torch.Size([2])) == fingerprint((2,))
    assert fingerprint(np.float32) == fingerprint(np.dtype("<f4")) == fingerprint(torch.float32)


@given(
    st.sampled_from(["bool", "uint8", "int16", "int64", "float16", "float64", "complex64"]),
    st.lists(st.integers(0, 4), max_size=3),
)
def test_arrays_count_by_contents(dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    tensor = torch.from_numpy(array)
    forms = [
        array,
        array.copy(order="F"),
        array.astype(array.dtype.newbyteorder()),
        np.stack([array, array], -1)[..., 0],
        np.flip(np.flip(array).copy()) if shape else array,
        tensor,
        torch.stack([tensor, tensor], -1)[..., 1],
    ]
    assert len(set(map(fingerprint, forms))) == 1


def test_torchs_lazy_views_and_gradients():
    tensor = torch.tensor([1 + 2j])
    assert fingerprint(tensor.conj()) == fingerprint(torch.tensor([1 - 2j]))
    assert fingerprint(tensor.conj().imag) == fingerprint(torch.tensor([-2.0]))
    assert fingerprint(torch.nn.Parameter(torch.ones(2))) == fingerprint(torch.ones(2))
    half = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T
    assert fingerprint(half) == fingerprint(half.contiguous()) != fingerprint(half + 1)


def test_any_speaker_of_dlpack_is_read():
    class Foreign:
        array = np.arange(3)
        __dlpack_device__ = staticmethod(array.__dlpack_device__)

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

    assert fingerprint(Foreign()) == fingerprint(np.arange(3))


@pytest.mark.parametrize(
    "form",
    [
        lambda array: array,
        np.transpose,
        torch.from_numpy,
        np.ndarray.tobytes,
        lambda array: [(text, n) for text in ["x" * 100_000] for n in range(100)],
        lambda array: [["x" * 1000] * 16] * 1000,
    ],
)
def test_a_large_value_is_not_copied(form):
    value = form(np.zeros((1000, 1000)))
    tracemalloc.start()
    fingerprint(value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "object has no stable form"),
        (pyarrow.array([1, None]), "cannot read this Int64Array"),
        (jax.random.key(0), "cannot read"),
        (np.dtype("i4", metadata={"unit": "m"}), "no stable form"),
        (dataclasses.make_dataclass("Fault", [], bases=(OSError,))(), "no stable form"),
        (dataclasses.make_dataclass("A", [("a", str)], bases=(packed,))("i"), "no stable"),
        (type("Own", (np.float64,), {})(1), "no stable form"),
        (defaultdict(list), "convert it to the builtin"),
        (2**63, "64 bits"),
        (np.array(["a"]), "dtype str32 has no stable form"),
        (np.ma.array([1]), "more than its elements"),
        (np.floating, "no stable form"),
        (torch.ones(1, device="meta"), "no contents"),
        (torch.ones(1).to_sparse(), "dense"),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore:Exporting an unversioned")  # NumPy's second try, at Arrow
def test_a_value_with_no_stable_form_is_named_by_its_path(value, message):
    with pytest.raises((TypeError, ValueError), match=rf'^values\[1\]\["a"\]\[0\]: .*{message}'):
        fingerprint(0, {"a": [value]})


def test_cycles_depth_and_sharing():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match=r"values\[0\]\[0\]: this value contains itself"):
        fingerprint(cycle)
    shallow = nested(60)
    assert fingerprint([shallow, nested(39, core=shallow)])
    for deep in (nested(101), [shallow, nested(40, core=shallow)]):
        with pytest.raises(ValueError, match="more than 100 levels"):
            fingerprint(deep)
    one, other = (nested(100, lambda inner: [inner, inner], core) for core in (0, 1))
    assert fingerprint(one) != fingerprint(other)


def having(value, **attributes):
    vars(value).update(attributes)
    return value


def test_a_class_and_attributes_count():
    celsius, fahrenheit = (type(name, (List[float],), {}) for name in ("Celsius", "Fahrenheit"))
    state = torch.nn.BatchNorm1d(1).state_dict()
    values = [
        *([1.0], celsius([1.0]), fahrenheit([1.0]), having(celsius([1.0]), place="a")),
        *(state, dict(state), having(OrderedDict(state), _metadata={"": {"version": 1}})),
        *(torch.ones(1), having(torch.ones(1), scale=1), having(torch.ones(1), scale=2)),
        *(Box(1, 2), Box(2, 1), having(Box(1, 2), derived=3), {1, 2}, frozenset({1, 2}), {1.0, 2}),
        attrs.make_class("Box", ["width", "depth"], slots=True)(1, 2),
    ]
    assert len(set(map(fingerprint, values))) == len(values)
    assert fingerprint(state) == fingerprint(convert(state)) == fingerprint(repickled(state))


def test_a_cache_does_not_count():
    @attrs.frozen(slots=False, cache_hash=True)
    class Cached:
        name: str
        size = functools.cached_property(lambda self: len(self.name))

    used, drained = Cached("a"), Dict[int, int]({0: 0, 1: 1, 2: 2})
    assert (hash(used), used.size, drained.popitem(last=False)) == (hash(Cached("a")), 1, (0, 0))
    assert fingerprint(used, drained) == fingerprint(Cached("a"), {1: 1, 2: 2})


def test_other_libraries_arrays():
    expected = fingerprint(np.arange(3, dtype=np.int32))
    assert (
        fingerprint(pyarrow.array([0, 1, 2], "int32"))
        == fingerprint(jax.numpy.arange(3))
        == expected
    )
    assert fingerprint(np.array(1, ">i2")) == fingerprint(np.array(1, "<i2"))

"""remap and devices_of. The classes here have the habits of those in real libraries."""

import collections
import copy
import dataclasses
import functools
import gc
import logging
import random
import types
import weakref

import numpy as np
import pydantic
import pytest
import torch
from torch.utils._pytree import tree_map_only

from dict_runtime import Device, Dict, IValue, List, Tensor, devices_of, from_torch, remap
from tests.support import TARGETS, nested

X = torch.ones(1)


@dataclasses.dataclass(frozen=True)
class Batch:
    x: torch.Tensor
    name: str = "b"


Pair = collections.namedtuple("Pair", "x y")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        lambda x: [{"a": (x, 1)}, {x: None}],
        lambda x: Dict[str, List[Tensor]](a=List[Tensor]([x])),
        lambda x: Dict[Tensor, IValue]({x: IValue([x])}),
        lambda x: collections.defaultdict(list, a=Pair(x, Device("cpu"))),
        lambda x: collections.UserDict(a=collections.deque([x], 3)),
        lambda x: types.MappingProxyType({"a": Batch(x)}),
    ],
)
def test_remap_keeps_the_classes_and_leaves_the_original(wrap):
    original = wrap(X)
    moved = remap(original, {"cpu": "meta", 0: "meta"})
    assert (type(moved), repr(moved)) == (type(original), repr(wrap(X.to("meta"))))
    assert repr(original) == repr(wrap(X))


def test_remap_moves_a_tensor_once_and_only_if_it_has_an_entry():
    meta = X.to("meta")
    first, second, third = remap([X, [X], meta], {"cpu": "meta"})
    assert first is second[0]
    assert third is meta
    assert remap(X, {0: "meta"}) is X


def test_remap_moves_a_packed_sequence_as_torch_does():
    moved = remap(torch.nn.utils.rnn.pack_sequence([X]), {"cpu": "meta"})
    assert (moved.data.is_meta, moved.batch_sizes.is_meta) == (True, False)


@dataclasses.dataclass
class Masked:
    x: torch.Tensor

    def __post_init__(self):
        self.extra = self.x > 0


@dataclasses.dataclass
class Output(collections.OrderedDict):
    extra: torch.Tensor = None

    def __post_init__(self):
        self["extra"] = self.extra


class Attributes(dict):
    def __init__(self, extra):
        self.__dict__ = self
        self.extra = extra


class Padded(List[Tensor]):
    __slots__ = ("extra",)

    def __init__(self, extra):
        self.extra = extra


@pytest.mark.parametrize("cls", [Masked, Output, Attributes, Padded])
def test_remap_leaves_no_tensor_behind_in_an_attribute(cls):
    original = cls(X)
    moved = remap(original, {"cpu": "meta", "meta": "cpu"})
    assert (type(moved), moved.extra.is_meta, original.extra.is_meta) == (cls, True, False)
    assert not isinstance(moved, dict) or moved["extra"] is moved.extra


def test_remap_refuses_a_module_that_would_have_to_move():
    module = torch.nn.Linear(1, 1)
    assert remap([module], {0: 1, "cpu": "cpu"})[0] is module
    with pytest.raises(
        TypeError, match=r"value\[0\]: cannot copy this Linear: it is a module; call"
    ):
        remap([module], {"cpu": "meta"})


class Plain:
    def __init__(self, x):
        self.x = x


class Slotted:
    __slots__ = ("__x", "unset")

    def __init__(self, x):
        self.__x = x


@dataclasses.dataclass
class Reduced:
    _metadata: object

    def __reduce__(self):
        return Reduced, (X,)


@dataclasses.dataclass(frozen=True)
class Itself:
    x: object

    def __copy__(self):
        return self


class Window(collections.deque):
    def __init__(self, x):
        super().__init__([x], maxlen=2)


class Model(pydantic.BaseModel, arbitrary_types_allowed=True, frozen=True):
    x: torch.Tensor


class Reluctant(dict):
    def __init__(self, x):
        dict.__setitem__(self, "x", x)

    def __setitem__(self, *entry):
        raise TypeError("frozen")


WRAPS = [
    *(Plain, Slotted, Reduced, Itself, Window, Reluctant, lambda x: Model(x=x)),
    *(lambda x: x.topk(1), lambda x: {x}, lambda x: frozenset([x]), lambda x: Pair(1, [x])),
    *(lambda x: types.SimpleNamespace(x=x), lambda x: collections.ChainMap({}, {"x": x})),
    *(lambda x: Dict[object, object]({1.0: x, x: torch.Size([1])}), lambda x: [0] * 99 + [x]),
    *(lambda x: frozendict(x=x), lambda x: type("Frozen", (frozendict,), {})({x: 1})),
    *(lambda x: dict.fromkeys(range(99)) | {x: None}, lambda x: List[Tensor]([x]).boxed()),
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("wrap", WRAPS)
def test_it_reaches_into_any_object_and_changes_none(wrap, target):
    original = wrap(X)
    before = devices_of(original)
    moved = remap(original, target, non_blocking=True)
    assert type(moved) is type(original)
    assert {*before.values()} == {Device("cpu")}
    assert devices_of(moved) == dict.fromkeys(before, Device(target))
    assert devices_of(original) == before
    assert remap(original, {"xla": "cpu"}) is remap(original, "cpu") is original


def test_what_is_beside_the_contents_is_kept():
    state = torch.nn.BatchNorm1d(1).state_dict()
    state.move_to_end("weight")
    window, counts, twin = remap((Window(X), collections.defaultdict(int, x=X), state), "meta")
    assert (window.maxlen, counts["new"]) == (2, 0)
    assert ([*twin], twin._metadata) == ([*state], state._metadata)


def test_a_copy_of_a_dict_subclass_has_none_of_the_old_keys():
    assert [key.is_meta for key in remap(collections.OrderedDict({X: 1}), "meta")] == [True]
    assert (
        repr([*from_torch(collections.OrderedDict({Pair(X.device, 0): 1}))])
        == "[Pair(x=Device('cpu'), y=0)]"
    )


def test_paths():
    module = torch.nn.Sequential(torch.nn.Linear(1, 1, bias=False))
    module.mask = X.to("meta")
    value = {"a": [Pair(X, Plain(X))], "net": module, X: np.ones(1), Plain(1): X, Plain(2): X}
    assert [*devices_of(value)] == [
        *('value["a"][0].x', 'value["a"][0].y.x', 'value["net"].0.weight', 'value["net"].mask'),
        *("value[<Plain>]", "value[<Plain>] #5", "value.keys()[2]"),
    ]
    assert repr(devices_of(X)) == "Dict[str, Device]({'value': Device('cpu')})"


class Store:
    """Records its device, as a TensorDict does, and knows its owner, as a graph's storage does."""

    def __init__(self, owner, device):
        self._owner, self._device, self.spare, self.x = weakref.ref(owner), device, device, X


@pytest.mark.parametrize("kind", [torch.device, Device, str])
def test_an_object_that_records_its_device_or_its_owner_stays_consistent(kind):
    graph = Plain(None)
    graph.x = Store(graph, kind("cpu"))
    twin = remap(graph, "meta")
    assert [repr(twin.x._device), repr(twin.x.spare)] == [repr(kind("meta")), repr(kind("cpu"))]
    assert (twin.x._owner(), graph.x._owner(), graph.x._device) == (twin, graph, kind("cpu"))


@pytest.mark.parametrize("target", TARGETS)
def test_tied_weights_stay_tied_and_other_views_stay_apart(target):
    module = torch.nn.Sequential(*(torch.nn.Linear(2, 2, bias=False) for _ in range(2)))
    module[1].weight = weight = module[0].weight
    row, *tied, turned = remap(
        [weight.detach()[0], *module.state_dict().values(), weight.data.T], target
    )
    assert tied[0] is tied[1]
    assert (row.shape, turned.stride()) == ((2,), (1, 2))


@pytest.mark.parametrize("target", TARGETS)
def test_gradients_flow_to_each_of_two_leaves_that_share_memory(target):
    leaves = [X.detach().requires_grad_() for _ in range(2)]
    moved = remap(leaves, target)
    assert [
        it.grad_fn.next_functions[0][0].variable is leaf for it, leaf in zip(moved, leaves)
    ] == [True] * 2


@pytest.mark.parametrize("current", TARGETS[:2])
def test_a_target_with_no_index_leaves_what_is_on_the_current_device(current):
    module, loop = torch.nn.Linear(1, 1, device=current), [X.to(current)]
    loop.append(loop)
    moved = remap([module, loop, X], Device(current).type)
    assert (moved[0] is module, moved[1] is loop, moved[2].device) == (True, True, Device(current))


def test_non_blocking_reaches_the_tensor():
    class Spy(torch.Tensor):
        def to(self, *arguments, **options):
            return options

    assert remap([X.as_subclass(Spy)], "meta", non_blocking=True) == [{"non_blocking": True}]


def test_cycles():
    parent = Plain([X])
    parent.x.append(child := {"parent": parent, "siblings": parent.x})
    twin = remap(parent, "meta")
    assert (twin.x[0].is_meta, twin.x[1] is child) == (True, False)
    assert (twin.x[1]["parent"] is twin, twin.x[1]["siblings"] is twin.x) == (True, True)
    (loop := Plain([])).x.append(loop)
    assert remap([X, loop], "meta")[1] is loop


def test_depth_counts_only_on_the_way_to_a_tensor():
    bystanders = [nested(10_000, Plain), logging.getLogger("a"), torch, Plain, lambda: X]
    assert [*map(id, remap([X, *bystanders], "meta")[1:])] == [*map(id, bystanders)]
    assert [*devices_of([X, *bystanders])] == ["value[0]"]
    assert len(devices_of(remap(nested(100, lambda inner: [inner, inner], X), "meta"))) == 2
    for call in (devices_of, lambda value: remap(value, "meta")):
        with pytest.raises(ValueError, match=r"^value\.x\.x.*more than 100 levels"):
            call(nested(101, Plain, X))


class Closing(Plain):
    def __del__(self):
        pass


def in_an_array(x):
    (array := np.empty(1, object))[0] = x
    return array


def in_its_own_tuple(x):
    (loop := ([], x))[0].append(loop)
    return loop


@pytest.mark.parametrize(
    "wrap",
    [
        *(Closing, ValueError, in_an_array, in_its_own_tuple, lambda x: iter([x])),
        *(lambda x: torch.optim.SGD([x]), lambda x: [(0,)] * 99 + [(in_an_array(x),)]),
        *(lambda x: functools.partial(max, x), lambda x: torch._C.ScriptDict({"x": x})),
    ],
)
def test_what_cannot_be_copied_safely_is_refused_with_its_path(wrap):
    value = {"a": [wrap(X)]}
    gc.collect(0)  # which stops tracking a tuple that holds only an array
    assert len(devices_of(value)) == 1
    with pytest.raises((TypeError, ValueError), match=r'^value\["a"\]\[0\].*: cannot copy this'):
        remap(value, "meta")
    assert remap(value, {"cuda": "cpu"}) is value


def test_generated_values_move_as_torchs_own_map_moves_them():
    """With plain classes, and with subclasses of them, which take the general path."""
    subclasses = type("Items", (list,), {}), type("Entries", (dict,), {})

    def generate(rng, classes, depth):
        members = [generate(rng, classes, depth - 1) for _ in range(rng.randrange(4) * bool(depth))]
        members += [None] * rng.choice([0, 0, 70])
        entries = classes[1](zip(["a", 1, (2,), *range(3, 99)], members))
        leaves = [X + 1, X.to("meta"), 1, "a"]
        return rng.choice([rng.choice(leaves), classes[0](members), tuple(members), entries])

    for seed in range(200):
        plain, other = (generate(random.Random(seed), it, 3) for it in [(list, dict), subclasses])
        expected = tree_map_only(torch.Tensor, lambda it: it.to("meta"), copy.deepcopy(plain))
        assert repr(remap(plain, "meta")) == repr(remap(other, "meta")) == repr(expected), seed
        assert devices_of(plain) == devices_of(other), seed


def test_a_write_to_the_copy_does_not_reach_the_originals_own_tables():
    class Private(Model, frozen=False):
        n: int = 0
        _note: int = 0

    model, table = Private(x=X), collections.UserDict(a=1)
    table.x = X
    twin, twin_table = remap([model, table], "meta")
    twin.n = twin._note = twin_table["b"] = 7
    assert (model._note, model.model_fields_set, table) == (0, {"x"}, {"a": 1})


def test_tensors_that_share_memory_and_stay_are_not_merged():
    tied = [X, X.detach()]
    assert remap(tied, "cpu") is tied
    with pytest.raises(ValueError, match="would become one"):
        remap({*tied}, "meta")


def test_a_bound_method_and_an_empty_part_follow_their_owner():
    owner = Store(Plain, torch.device("cpu"))
    owner.look, owner.part = types.MethodType(lambda self: self.x, owner), Plain(None)
    owner.part._device = owner._device
    twin = remap(owner, "meta")
    assert (twin.look().is_meta, twin.part._device.type) == (True, "meta")
    assert remap(owner.part, "meta") is owner.part


def test_views_that_read_the_same_memory_in_other_ways_are_not_tied():
    z = torch.ones(1, dtype=torch.cfloat)
    moved = remap([z, z.conj(), z.view(torch.float64)], "meta")
    assert len({*map(id, moved)}) == 3


def test_neither_a_logger_nor_a_dicts_own_cache_is_looked_into():
    (logger := logging.Logger("own")).last = X
    queue = Dict[Tensor, int]({X + number: number for number in range(3)})
    queue.popitem(last=False)
    assert [*devices_of([logger, queue])] == ["value[1].keys()[0]", "value[1].keys()[1]"]


@pytest.mark.parametrize("refer", [weakref.ref, lambda it: types.MethodType(lambda self: self, it)])
def test_a_reference_follows_its_owner_wherever_that_lies_in_the_value(refer):
    owner, outsider = Plain(X), Plain(X)
    (loop := [refer(owner)]).append(loop)
    early, loop, twin, other = remap([refer(owner), loop, owner, refer(outsider)], "meta")
    assert (early(), loop[0](), loop[1][0](), other()) == (twin, twin, twin, outsider)
    assert twin.x.is_meta
    owner.step = functools.partial(refer(owner))
    with pytest.raises(TypeError, match=r"^value\.step: cannot copy this partial"):
        remap(owner, "meta")


def test_a_record_of_the_device_that_is_also_a_member_follows():
    class Own(dict):
        def __init__(self, **entries):
            super().__init__(entries)
            self.__dict__ = self

    class Mirrored(dict):
        def __init__(self, **entries):
            super().__init__(entries)
            vars(self).update(entries)

    classes = collections.namedtuple("Named", "x device"), Own, Mirrored, dict
    named, own, mirrored, plain = remap([cls(x=X, device="cpu") for cls in classes], "meta")
    assert [named.device, own.device, mirrored.device, mirrored["device"]] == ["meta"] * 4
    assert plain["device"] == "cpu"

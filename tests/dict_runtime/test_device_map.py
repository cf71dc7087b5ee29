import copy

import pytest
import torch
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from dict_runtime import Device, DeviceMap, Dict
from dict_runtime.rpc import DeviceMapError
from tests.support import ROOT, repickled, run_job


@pytest.mark.parametrize("source", [0, "0", "cuda:0", " GPU:0 ", Device(0), torch.device("cuda:0")])
def test_every_method_takes_every_spelling(source):
    m, target = DeviceMap({source: 1}), Device(1)
    assert source in m
    assert m[source] == m.get(source) == m.setdefault(source, 5) == m.copy().pop(source) == target
    assert (m | {source: 2})[0] == m.then({1: 2})[source] == Device(2)
    assert m.merge({source: 1}) == DeviceMap.fromkeys([source], 1) == m
    m[source] = source
    assert m == {Device(0): Device(0)}
    del m[source]
    assert not m


def test_it_is_a_dict_of_devices():
    m = DeviceMap({0: 1, "cuda:1": "cpu:3"})
    assert isinstance(m, Dict[Device, Device])
    assert repr(m) == "DeviceMap({'cuda:0': 'cuda:1', 'cuda:1': 'cpu'})"
    assert m.boxed().typed(Dict[Device, Device]) is m.boxed().typed(DeviceMap) is m
    assert all(type(d) is torch.device for entry in m.to_torch().items() for d in entry)
    assert DeviceMap({"cpu": 0})[Device("cpu:1")] == Device(0)


def test_inverse_and_identity():
    assert DeviceMap({0: "cpu"}).inverse() == {Device("cpu"): Device(0)}
    assert DeviceMap.identity(2) == DeviceMap({0: 0, 1: 1})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DeviceMap({0: 2, 1: 2}), ValueError, "cuda:0 and cuda:1 both go to cuda:2"),
        (lambda: DeviceMap({0: "cpu:0", 1: "cpu:1"}), ValueError, "both go to cpu"),
        (
            lambda: DeviceMap({0: 1, "cuda:0": 2}),
            ValueError,
            "0: 1 and 'cuda:0': 2 give cuda:0 two",
        ),
        (lambda: DeviceMap({"cuda": 0}), ValueError, "'cuda' needs an index"),
        (lambda: DeviceMap({0: "cdua:0"}), ValueError, r"DeviceMap\[0\]: .*did you mean 'cuda:0'"),
        (lambda: DeviceMap({0, 1}), TypeError, r"got set \{0, 1\}.*as in \{0: 1\}"),
        (lambda: DeviceMap({1: 0}) and DeviceMap({True: 0}), TypeError, "got bool True"),
        (lambda: DeviceMap({0: [1]}), TypeError, r"got list \[1\]"),
        (lambda: DeviceMap({0: 1}).merge({0: 2}), ValueError, "cuda:0 goes to cuda:1 already"),
        (lambda: DeviceMap({0: 1}).merge({2: 1}), ValueError, "both go to cuda:1"),
        (lambda: DeviceMap({0: 1}).then({0: 1}), ValueError, "cuda:1, which has no entry"),
        (lambda: DeviceMap({0: 1})[3], KeyError, "cuda:3 has no entry"),
        (lambda: DeviceMap({0: 1})["cdua:0"], KeyError, "did you mean"),
        (lambda: DeviceMap({0: 200}).to_torch(), ValueError, "cannot hold cuda:200"),
        (lambda: DeviceMap.identity(10**9), DeviceMapError, "runs from 0 to 65535"),
        (lambda: DeviceMap.identity(-1), ValueError, "number of GPUs"),
        (lambda: DeviceMap.identity("2"), TypeError, "number of GPUs"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_what_is_no_device_is_simply_absent():
    m = DeviceMap({1: 0})
    assert not any(key in m or m.get(key) for key in ("banana", "cuda", True, None))


def test_one_update_can_swap_targets():
    m = DeviceMap.identity(2)
    m.update({0: 1, 1: 0})
    assert m == DeviceMap({0: 1, 1: 0})


gpus = st.integers(0, 3)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.map, self.model = DeviceMap(), {}

    @rule(entries=st.dictionaries(gpus, gpus, max_size=3))
    def write(self, entries):
        def call():
            if len(entries) == 1:
                self.map.__setitem__(*next(iter(entries.items())))
            else:
                self.map.update(entries)

        result = self.model | entries
        if len(set(result.values())) == len(result):
            call()
            self.model = result
        else:
            with pytest.raises(ValueError, match="both go to"):
                call()

    @rule(source=gpus)
    def delete(self, source):
        self.map.pop(source, None)
        self.model.pop(source, None)

    @rule(
        copier=st.sampled_from(
            [copy.copy, copy.deepcopy, repickled, lambda m: m.inverse().inverse()]
        )
    )
    def copy(self, copier):
        self.map = copier(self.map)

    @invariant()
    def agrees(self):
        assert type(self.map) is DeviceMap
        assert [(s.index, t.index) for s, t in self.map.items()] == [*self.model.items()]


TestAgainstAModel = Machine.TestCase
TestAgainstAModel.settings = settings(max_examples=50)


def test_a_live_job():
    output, _ = run_job(ROOT / "tests/dict_runtime/rpc/live_pair.py", 2)
    assert output.splitlines() == [
        "[2.0]",
        "Dict[Device, Device]({Device('cuda:300'): Device('cpu'), Device('cuda'): Device('cpu')})",
        "DeviceMap({'cuda:1': 'cuda:0'})",
        *["True"] * 3,
    ]

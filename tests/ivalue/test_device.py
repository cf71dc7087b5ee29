import copy
import gc
import warnings
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ivalue import Device, Error, ParseError
from ivalue._device.device import device_hash
from ivalue._device.spelling import DEVICE_TYPES, MAX_INDEX
from tests.support import python, repickled

any_device = st.builds(Device, st.sampled_from(DEVICE_TYPES), st.none() | st.integers(0, MAX_INDEX))


def test_every_constructor_gives_the_same_device():
    spellings = ["cuda:1", 1, np.int8(1), np.str_("cuda:1"), torch.device("cuda:1"), Device(1)]
    assert {Device(spelling) for spelling in spellings} == {Device("cuda", 1)}
    assert (Device(1).type, Device(1).index, Device("cuda").index) == ("cuda", 1, None)


@given(any_device)
def test_text_and_pickles_round_trip(device):
    assert Device(str(device)) is Device.parse(str(device)) is eval(repr(device)) is device
    assert repickled(device) is copy.deepcopy(device) is device


@given(st.lists(any_device))
def test_devices_sort_by_type_then_index(devices):
    def key(device):
        return DEVICE_TYPES.index(device.type), -1 if device.index is None else device.index

    assert sorted(devices) == sorted(devices, key=key)


@pytest.mark.parametrize(
    "text", ["0", " cuda:0\n", "CUDA:0", "gpu:0", "gpu(0)", "/GPU:0", "/device:GPU:0", "cuda:00"]
)
def test_parse_takes_what_people_type_and_the_constructor_corrects_it(text):
    assert Device.parse(text) == Device("cuda:0")
    with pytest.raises(ParseError, match="did you mean 'cuda:0'"):
        Device(text)


@pytest.mark.parametrize(
    ("text", "guess"),
    [("gpu", "cuda"), ("cdua:1", "cuda:1"), ("cuda1", "cuda:1"), ("cuda: 1", "cuda:1")],
)
def test_a_near_miss_gets_the_right_spelling(text, guess):
    with pytest.raises(ValueError, match=f"did you mean '{guess}'"):
        Device(text)


@pytest.mark.parametrize("make", [Device, Device.parse])
@pytest.mark.parametrize(
    "bad",
    [
        "",
        "cuda:",
        "cuda:-1",
        "cuda:+1",
        "cuda:\u0661",
        "gpu(0",
        "cuda:65535",
        "cuda:0,1",
        -1,
        65535,
    ],
)
def test_malformed_devices_are_value_errors(make, bad):
    with pytest.raises(ValueError, match="device"):
        make(bad)


@pytest.mark.parametrize("bad", [True, 1.0, None, b"cpu", [0], np.timedelta64(1, "s")])
def test_other_classes_are_type_errors(bad):
    with pytest.raises(TypeError, match="expected a device"):
        Device(bad)
    with pytest.raises(TypeError, match="expected a device"):
        Device(bad, 0)


def test_two_indices_are_refused():
    with pytest.raises(ValueError, match="has an index already"):
        Device("cuda:0", 1)


def test_errors_stay_short():
    for huge in ("cuda:" + "9" * 100_000, 10**5000):
        with pytest.raises(Error) as caught:
            Device(huge)
        assert len(str(caught.value)) < 250


def test_immutable():
    with pytest.raises(AttributeError, match="immutable"):
        Device(0).index = 1
    with pytest.raises(AttributeError, match="immutable"):
        del Device(0).type


def test_seven_common_devices_have_seven_hashes():
    texts = ["cpu", "cpu:0", "cuda", "cuda:0", "cuda:1", "cuda:10", "cuda:100"]
    assert len({hash(Device(text)) for text in texts}) == 7


@pytest.mark.parametrize(("types", "indices"), [(32, 64), (len(DEVICE_TYPES), MAX_INDEX + 1)])
def test_no_two_hashes_collide_in_32_bits(types, indices):
    hashes = {
        device_hash(t, i) & 0xFFFF_FFFF for t in range(types) for i in (None, *range(indices))
    }
    assert len(hashes) == types * (indices + 1)


@given(st.integers(0, 2**70), st.none() | st.integers(0, MAX_INDEX))
def test_the_hash_fits_a_signed_word_for_any_future_type(number, index):
    assert 0 <= device_hash(number, index) < 2**31


@pytest.mark.parametrize("type", sorted(set(DEVICE_TYPES) - {"metal"}))
def test_agrees_with_torch_on_all_that_torch_can_hold(type):
    for index in (None, *range(128)):
        with warnings.catch_warnings(action="ignore"):  # mkldnn is deprecated
            theirs = torch.device(type, index)
            ours = Device(type, index)
            assert ours.to_torch() == theirs
        assert hash(ours) == hash(theirs)
        assert {ours: 1}[theirs] == {theirs: 1}[ours] == 1
        assert Device(theirs) is ours


def test_the_hash_is_the_same_in_every_process():
    code = "from ivalue import Device; print(hash(Device('xla:300')))"
    assert {python("-c", code, PYTHONHASHSEED=seed).stdout for seed in "12"} == {
        f"{9 << 16 | 301}\n"
    }


def test_what_differs():
    assert Device("cuda") != Device("cuda:0")
    assert Device("cuda:0") != "cuda:0"
    assert Device("cuda:255") != Device("cuda")
    assert Device("cuda:256") != torch.device("cuda:256")  # which torch has wrapped to cuda:0


def test_an_index_never_wraps():
    device = Device("cuda:256")
    assert device.index == 256
    assert device != Device("cuda:0")
    with pytest.raises(ValueError, match="end at 127"):
        device.to_torch()
    with pytest.raises(ValueError, match="wrapped"):
        Device(torch.device("cuda:128"))


def test_a_type_that_torch_cannot_parse_is_a_value_error():
    with pytest.raises(ValueError, match="no metal devices"):
        Device("metal").to_torch()


def test_caches_are_bounded_and_live_devices_keep_their_identity():
    kept, dropped = Device("ipu:7"), weakref.ref(Device("ipu:8000"))
    for index in range(10_000):
        Device(f"ve:{index}")
    gc.collect()
    assert dropped() is None
    assert Device("ipu:7") is kept


def test_vendors_need_no_torch_and_share_a_hash():
    code = "from ivalue import Device; print(Device('npu:1'), Device.parse('MUSA:2'))"
    assert python("-c", code).stdout == "npu:1 musa:2\n"
    vendors = [Device(name, 0) for name in ("mlu", "musa", "npu", "privateuseone", "sdaa")]
    assert sorted(set(vendors)) == vendors
    assert len(set(map(hash, vendors))) == 1
    with pytest.raises(ValueError, match="import its backend first"):
        Device("npu").to_torch()


@pytest.mark.parametrize("name", ["npu", "my_chip"])
def test_a_renamed_backend_is_a_device_that_equals_torchs(name):
    code = f"""if True:
        import torch
        from dict_runtime import Device, List
        Device(torch.device("privateuseone:1"))
        torch.utils.rename_privateuse1_backend("{name}")
        theirs, ours = torch.device("{name}:1"), Device("{name}:1")
        assert {{theirs: 1}}[ours] == {{ours: 1}}[theirs] == {{theirs: 1}}[ours.to_torch()]
        assert List[Device]([theirs])[0] is Device.parse("{name.upper()}:1") is ours
        print(ours)
    """
    assert python("-c", code).stdout == f"{name}:1\n"

"""`save` and `load`, against libtorch's own reader and writer."""

import contextlib
import importlib
import io
import os
import random
import tempfile
from collections import namedtuple
from typing import Any

import numpy as np
import pytest
import torch
import torch.utils.serialization.config

from dict_runtime import (
    Device,
    DeviceMap,
    Dict,
    IValue,
    List,
    Tensor,
    convert,
    from_torch,
    load,
    map_location,
    save,
    to_torch,
)
from ivalue import InvalidValueError, as_type, fingerprint
from tests.generated import LEAVES, generate
from tests.support import nested, rezipped
from tests.torchscript import script

X = torch.arange(6.0).reshape(2, 3)
VALUES = {leaf: samples for leaf, samples in LEAVES.items() if leaf is not DeviceMap}
VALUES |= {complex: [1j, 1 + 0j], Tensor: [X, X.T, X[1], torch.ones(0, dtype=torch.bfloat16)]}
KEYS = {key: samples for key, samples in VALUES.items() if key is not None}


def saved(value, save=save):
    save(value, file := io.BytesIO())
    return file.getvalue()


def loaded(data, *type, **options):
    return load(io.BytesIO(data), *type, **options)


def test_libtorch_reads_what_we_write_and_we_read_it_too():
    for seed in range(300):
        value = generate(random.Random(seed), VALUES, KEYS, [None, int, str])[1]()
        data = saved(value)
        assert fingerprint(torch._C._pickle_load_obj(data)) == fingerprint(value), seed
        assert repr(loaded(data)) == repr(value), seed


def test_we_read_what_libtorch_writes_with_its_types():
    """A scripted function gives each argument its declared type, and torch.save has it written."""
    keys = {key: samples for key, samples in KEYS.items() if key is not Device}
    for seed in range(150):
        annotation, make = generate(random.Random(seed), VALUES, keys, [None])
        value, text = make(), str(as_type(annotation))
        if "NoneType" not in text and "Tuple[()]" not in text:
            function = script(f"def f(x: {text}, path: str):\n    torch.save(x, path)\n").f
            with tempfile.NamedTemporaryFile() as file:
                function(to_torch(value), file.name)
                assert repr(load(file.name)) == repr(value), seed


def test_we_read_what_pickle_save_writes():
    value = ({"a": [1, 2**40]}, [0.5], [True], [X], [["x"]], 1j, None, torch.device("cuda:1"))
    assert repr(loaded(torch._C._pickle_save(value))) == repr(convert(from_torch(value)))


def test_plain_containers_and_a_state_dict():
    row, pair = [1], namedtuple("Pair", "a b")(np.float32(1), np.ones(1))
    state = torch.nn.BatchNorm1d(2).state_dict()
    value = {
        "state": state,
        "rows": Dict[str, Any](a=row, b=row),
        "e": [],
        1: IValue(pair),
        2.5: DeviceMap({1: 0}),
    }
    theirs = torch._C._pickle_load_obj(saved(value))
    assert fingerprint(theirs) == fingerprint(value | {"state": dict(state), 1: (1.0, pair.b)})
    ours = loaded(saved(value))
    assert (type(ours["state"]), type(ours[2.5])) == (Dict[str, Tensor], Dict[Device, Device])
    assert ours["rows"]["a"] is ours["rows"]["b"]
    assert repr(loaded(saved(Dict[str, list[float]](a=[1])))["a"]) == "List[float]([1.0])"
    assert loaded(saved(nested(100))) == nested(100)


def test_tensors_of_every_kind_that_libtorch_has():
    assert torch._C._pickle_load_obj(saved(X[0, :1].expand(2**40))).shape == (2**40,)
    marked = torch.ones(1)
    marked.note = "dropped"
    tensors = [
        torch.nn.Parameter(X),
        torch.tensor([1j]).conj(),
        marked,
        X.bool(),
        X.half(),
        X.long(),
    ]
    for ours, theirs in zip(tensors, torch._C._pickle_load_obj(saved(tensors)), strict=True):
        assert torch.equal(ours, theirs)
        assert (ours.dtype, ours.requires_grad) == (theirs.dtype, theirs.requires_grad)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"a", "cannot read bytes"),
        ({1}, "cannot read set"),
        (torch.half, "cannot read torch.dtype"),
        (2**63, "64 bits"),
        ("\ud800", "not valid Unicode"),
        (Device(256), "cannot hold cuda:256"),
        ({(1, 2): 3}, "cannot hash tuple"),
        (Dict[Any, int]([(1, 0), (True, 1)]), "would become one key"),
        (Dict[tuple[int], int](), r"no type Dict\[Tuple\[int\], int\]"),
        (List[tuple[int, ...]](), "no type"),
        (torch.ones(1, device="meta"), "meta tensor"),
        (torch.ones(1, dtype=torch.uint16), "no torch.uint16"),
    ],
    ids=range(12),
)
def test_what_libtorch_would_misread_is_refused_and_the_old_file_stays(value, message, tmp_path):
    (path := tmp_path / "v.pt").write_text("old")
    with pytest.raises((TypeError, ValueError), match=rf'^value\["a"\]\[0\].*{message}'):
        save({"a": [value]}, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["v.pt"])


def test_a_save_that_fails_halfway_leaves_the_old_file(tmp_path):
    save([1], path := tmp_path / "v.pt")
    with pytest.raises(ValueError, match="view the same data as different types"):
        save([X, X.view(torch.int32)], path)
    assert (load(path), os.listdir(tmp_path)) == ([1], ["v.pt"])
    with pytest.raises(FileNotFoundError, match=r"gone.v\.pt"):
        save(1, tmp_path / "gone/v.pt")


def test_we_read_what_torch_save_writes():
    value = {"a": [torch.device("cuda:1")], "b": torch.nn.Linear(1, 1).state_dict(), "c": 2**40}
    assert repr(loaded(saved(value, torch.save))) == repr(convert(from_torch(value)))
    assert repr(loaded(saved({"a": []}, torch.save), Dict[str, List[int]])["a"]) == "List[int]([])"


@pytest.mark.parametrize("location", ["meta", Device("meta"), {"CPU": "meta"}])
def test_map_location(location):
    assert loaded(saved([X]), map_location=location)[0].is_meta


class Call:
    def __init__(self, function, *arguments):
        self.recipe = function, arguments

    def __reduce__(self):
        return self.recipe


def flipped(data, part):
    at = data.index(part)
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def tagged(contents, tag):
    return saved(
        Call(importlib.import_module("torch.jit._pickle").restore_type_tag, contents, tag),
        torch.save,
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "it is empty"),
        (lambda: b"hello", "not torch's"),
        (lambda: saved([X])[:-40], "cut short"),
        (lambda: flipped(saved([X]), X.numpy().tobytes()), "damaged"),
        (
            lambda: saved(torch.nn.Linear(1, 1), torch.save),
            r"holds torch\.nn\..*Linear.*torch\.load\(file, weights_only=False\)",
        ),
        (
            lambda: torch.jit._script.script(torch.nn.Linear(1, 1)).save_to_buffer(),
            "TorchScript model.*script.load",
        ),
        (lambda: saved(Call(print, "ran"), torch.save), "holds print"),
        (lambda: tagged(["x"], "List[int]"), r"List\[int\]\[0\]: expected int, got str 'x'"),
        (lambda: tagged({}, "List[int]"), r"expected List\[int\], got dict"),
        (lambda: tagged([], "List[__torch__.Foo]"), "unknown type"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_file_that_is_not_whole_data_gets_one_clear_error(make, message, capsys):
    with pytest.raises(InvalidValueError, match=f"^cannot load the file: .*{message}"):
        loaded(make())
    assert not capsys.readouterr().out


def test_no_damage_to_a_file_goes_unnoticed():
    value = convert({"a": [X], "b": []})
    data, rng = saved(value), random.Random(0)
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        with contextlib.suppress(InvalidValueError):
            assert repr(loaded(bytes(damaged))) == repr(value)


def test_habits_from_torch_load_are_named():
    torch.save({"x": X}, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    with pytest.raises(InvalidValueError, match="format from before torch 1.6"):
        loaded(file.getvalue())
    with pytest.raises(TypeError, match="a device is map_location="):
        loaded(file.getvalue(), "cpu")


def test_storages_stay_shared_for_libtorch_and_for_us():
    data = saved(list(torch.zeros(200, 50)))
    for rows in (torch._C._pickle_load_obj(data), loaded(data)):
        assert len({row.untyped_storage().data_ptr() for row in rows}) == 1


def test_a_state_dicts_versions_are_kept_where_libtorch_does_not_look():
    observer = torch.ao.quantization.MinMaxObserver
    data, twin = saved([{"a": 1}, observer(eps=2**-12).state_dict()]), observer()
    twin.load_state_dict(loaded(data)[1])
    assert twin.eps == 2**-12
    assert [*torch._C._pickle_load_obj(data)[1]] == [*twin.state_dict()]


def test_torch_can_map_our_tensors_from_the_file(tmp_path):
    save((X, X + 1), path := tmp_path / "v.pt")
    assert [tensor.data_ptr() % 64 for tensor in torch.load(path, mmap=True)] == [0, 0]


@pytest.mark.parametrize("after", range(30))
def test_an_interrupt_stays_an_interrupt(after):
    class Interrupted(io.BytesIO):
        writes = 0

        def write(self, data):
            self.writes += 1
            if self.writes == after + 1:
                raise KeyboardInterrupt
            return super().write(data)

    with pytest.raises(KeyboardInterrupt):
        save([X, X + 1], Interrupted())


def test_a_file_keeps_its_mode_and_its_owner_and_a_read_only_one_is_refused(tmp_path):
    (path := tmp_path / "v.pt").touch(0o640)
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    os.chown(path, owner, -1)
    save([1], path)
    assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (0o640, owner)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        save([2], path)
    assert load(path) == [1]


def test_the_path_of_an_open_file():
    with tempfile.TemporaryFile() as file:
        save([1], f"/dev/fd/{file.fileno()}")
        assert load(file) == [1]
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        save([2], f"/dev/fd/{writing}")
        os.close(writing)
        assert loaded(pipe.read()) == [2]


@pytest.mark.parametrize("writer", [save, torch.save])
def test_load_goes_by_none_of_torchs_settings(writer):
    data, allowed = saved(List[Tensor]([X]), writer), torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        with torch.utils.serialization.config.patch("load.mmap", True):
            assert loaded(data, map_location=[("cpu", "meta")])[0].is_meta
        assert torch.serialization.get_safe_globals() == []
    finally:
        torch.serialization.add_safe_globals(allowed)


@pytest.mark.parametrize("writer", [save, torch.save])
def test_a_record_that_is_marked_as_a_folder_is_refused(writer):
    data = bytearray(saved(List[Tensor]([X]), writer))
    data[data.rindex(b"archive/data/0") - 8] |= 0x10
    with pytest.raises(InvalidValueError, match="marked as a folder"):
        loaded(bytes(data))


def test_a_tag_with_an_index_that_its_device_has_no_need_of():
    tagged = rezipped(saved(X, torch.save), "data.pkl", b"\3\0\0\0cpu", b"\5\0\0\0mps:0")
    assert torch.load(io.BytesIO(tagged), map_location=map_location({"mps:0": "meta"})).is_meta
    assert torch.equal(loaded(tagged, map_location={"mps": "cpu"}), X)
    with pytest.raises(InvalidValueError, match="cannot go to mps:0 here; pass map_location"):
        loaded(tagged)


def test_a_tensor_cannot_reach_past_its_storage():
    with pytest.raises(InvalidValueError, match="damaged"):
        loaded(rezipped(saved(X), "data.pkl", b"(J\2\0\0\0", b"(J\7\0\0\0"))


def test_a_checkpoint_that_is_left_to_torch_is_held_to_its_checksums_too():
    data = saved(List[Tensor]([X]), torch.save)
    with pytest.raises(InvalidValueError, match="damaged"):
        loaded(flipped(data, X.numpy().tobytes()))


def test_torchs_options_and_flags():
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        assert torch.equal(loaded(saved(X, torch.save)), X)
    assert loaded(saved(torch.tensor([1j]).conj(), torch.save)).tolist() == [-1j]
    other_order = rezipped(saved(X, torch.save), "byteorder", b"little", b"big")
    assert loaded(other_order).numpy().tobytes() == X.numpy().byteswap().tobytes()

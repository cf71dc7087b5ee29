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
    save,
    to_torch,
)
from ivalue import InvalidValueError, as_type, fingerprint
from tests.generated import LEAVES, generate
from tests.support import nested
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
            r"holds torch\.nn\..*Linear.*state_dict",
        ),
        (
            lambda: torch.jit._script.script(torch.nn.Linear(1, 1)).save_to_buffer(),
            "TorchScript model",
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

"""A tensor is freed as soon as its owner drops it. A GPU cannot wait for the garbage collector."""

import gc
import io
import weakref

import pytest
import torch

from dict_runtime import (
    Device,
    Dict,
    List,
    Tensor,
    convert,
    devices_of,
    from_data,
    from_torch,
    remap,
    save,
    to_torch,
)
from ivalue import fingerprint

CALLS = {
    "remap": lambda batch: remap(batch, "meta"),
    "devices_of": devices_of,
    "convert": convert,
    "to_torch": to_torch,
    "from_torch": from_torch,
    "fingerprint": fingerprint,
    "save": lambda batch: save(batch, io.BytesIO()),
    "a write to a union": lambda batch: Dict[str, list[int] | Tensor](batch),
    "a copy to a union": lambda batch: convert([1, 0.5], List[int] | List[float]),
    "data for a union": lambda batch: from_data("disk", Device | str),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_call_keeps_its_callers_tensors(name):
    batch = {"x": torch.ones(1), "ids": [0] * 100}
    tensor = weakref.ref(batch["x"])
    gc.disable()
    try:
        CALLS[name](batch)
        del batch
        assert tensor() is None
    finally:
        gc.enable()

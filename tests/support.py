"""Strategies and helpers that several test modules share."""

import dataclasses
import io
import os
import pickle
import re
import socket
import subprocess
import sys
from collections.abc import Hashable
from contextlib import ExitStack
from http import HTTPMethod
from pathlib import Path
from subprocess import PIPE
from zipfile import ZipFile

import numpy as np
import torch
from hypothesis import strategies as st

from ivalue import Device, IValue, Tensor

ROOT = Path(__file__).parent.parent
LOOPBACK = dict.fromkeys(["TP_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"], socket.if_indextoname(1))

# Where tests move tensors to. With no GPU, the meta device stands alone.
TARGETS = ["meta", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]

# Equal contents, and a view of the same memory: only identity tells these apart.
_ones = torch.ones(2)
TENSORS = [_ones, _ones.view(2), np.ones(2), np.ones(2)]

ints = st.integers(-(2**63), 2**63 - 1)
devices = st.builds(
    Device, st.sampled_from(["cpu", "cuda", "xla"]), st.none() | st.integers(0, 300)
)
scalars = (
    st.none()
    | st.booleans()
    | ints
    | st.floats(allow_nan=False)
    | st.complex_numbers(allow_nan=False)
    | st.text(max_size=3)
    | devices
)

nested_values = st.recursive(
    st.sampled_from([None, True, 1, 1.0, "a"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=2).map(tuple)
        | st.dictionaries(st.sampled_from(["a", "b", 1]), inner, max_size=2)
    ),
    max_leaves=5,
)


@dataclasses.dataclass(frozen=True)
class Slot:
    name: object


# Few keys for each key type, so that they collide.
KEYS = {
    bool: [True, False],
    int: [0, 1, -(2**63), 2**63 - 1],
    float: [0.0, -0.0, 1.0, float("inf")],
    complex: [0j, complex(-0.0, 0.0), 1 + 0j, 1j],
    str: ["", "a", "1", "\u00e9"],
    Device: [Device("cpu"), Device("cuda"), Device(0), Device(255)],
    Tensor: TENSORS,
    object: [
        1,
        1.0,
        True,
        (1,),
        (True,),
        None,
        "a",
        Device(0),
        TENSORS[0],
        TENSORS[2],
        b"a",
        0.5,
        0.5 + 0j,
        Slot(1),
        Slot(1.0),
        torch.half,
    ],
    None: [None],
    bytes: [b"", b"a", bytes([97])],
    HTTPMethod: [HTTPMethod.GET, HTTPMethod.PUT],
    torch.dtype: [torch.half, torch.float16, torch.int8],
    Slot: [Slot(1), Slot(1), Slot("a")],
    int | str | None: [0, "0", None, 1],
    int | bool: [0, False, 1, True],
    Slot | float | tuple[bool] | tuple[int]: [Slot(1), 1.0, (True,), (1,)],
    Hashable: [1, True, 1.0, Slot(1), (1,)],
    tuple[IValue, object]: [(IValue(1), 1), (IValue(1), True), (IValue(True), 1)],
    IValue: [IValue(1), IValue(1.0), IValue(True), IValue((1, TENSORS[2]))],
    tuple[int, float]: [(0, 0.0), (0, -0.0), (0, 1.0), (1, 0.0)],
    tuple[str, ...]: [(), ("a",), ("a", "a"), ("b",)],
    tuple[object, Tensor]: [(1, TENSORS[0]), (True, TENSORS[0]), (1, TENSORS[1]), (1, TENSORS[2])],
}


def repickled(value, protocol=pickle.HIGHEST_PROTOCOL):
    return pickle.loads(pickle.dumps(value, protocol))


def rezipped(data, record, old, new):
    """A zip file with a change in the records whose names end so, and with good checksums."""
    with ZipFile(io.BytesIO(data)) as source, ZipFile(file := io.BytesIO(), "w") as made:
        for name in source.namelist():
            contents = source.read(name)
            made.writestr(name, contents.replace(old, new) if name.endswith(record) else contents)
    assert file.getvalue() != data
    return file.getvalue()


def nested(depth, wrap=lambda inner: [inner], core=0):
    for _ in range(depth):
        core = wrap(core)
    return core


def python(*arguments, check=True, **environment):
    """Run Python in a new process."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
        timeout=300,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def run_job(script, size, *arguments):
    """Run a script in `size` processes that meet on loopback, as a launcher would."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(size),
        **LOOPBACK,
    }
    outputs = []
    with ExitStack() as stack:
        processes = []
        for rank in range(size):
            command = [sys.executable, script, *map(str, arguments)]
            process = subprocess.Popen(
                command, stdout=PIPE, stderr=PIPE, text=True, env=environment | {"RANK": str(rank)}
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in processes:
            output, errors = process.communicate(timeout=120)
            assert process.returncode == 0, errors
            outputs.append(re.sub(r"\[Gloo\].*\n", "", output))  # some builds of torch log there
    return outputs

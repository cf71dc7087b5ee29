"""Compiles TorchScript. torch looks names up in its caller, so none of ours may be in scope."""

import io
from types import SimpleNamespace

import torch
from torch.jit import _freeze, _script, _serialization, _trace

# torch 2.16 has taken these out of `torch.jit`. Its private modules still have them.
jit = SimpleNamespace(
    script=_script.script,
    interface=_script.interface,
    trace=_trace.trace,
    freeze=_freeze.freeze,
    save=_serialization.save,
    load=_serialization.load,
)


def script(source):
    return torch.jit.CompilationUnit(source)


def archive(scripted, **options):
    """The bytes of a saved function or module."""
    jit.save(scripted, file := io.BytesIO(), **options)
    return file.getvalue()

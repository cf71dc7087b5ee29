"""Compiles TorchScript. torch looks names up in its caller, so none of ours may be in scope."""

import io

import torch


def script(source):
    return torch.jit.CompilationUnit(source)


def archive(scripted, **options):
    """The bytes of a saved function or module."""
    torch.jit.save(scripted, file := io.BytesIO(), **options)
    return file.getvalue()

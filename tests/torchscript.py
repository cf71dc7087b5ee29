"""Compiles TorchScript. torch looks names up in its caller, so none of ours may be in scope."""

import torch


def script(source):
    return torch.jit.CompilationUnit(source)

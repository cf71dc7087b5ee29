"""Runs TorchScript archives, on any torch that we support. To import this is to import torch."""

from dict_runtime.script._errors import CannotRunError
from dict_runtime.script._loading import load
from dict_runtime.script._objects import Module
from ivalue.runtime import publish

__all__ = ["CannotRunError", "Module", "load"]

publish(globals())

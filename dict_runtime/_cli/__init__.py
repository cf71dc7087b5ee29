"""The `dict-runtime` command."""

from dict_runtime._cli.commands import main

__all__ = ["main"]

"""The tables that come ready made: the standard operators, and torch's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Final

from dict_runtime.ops._operator import Operator
from dict_runtime.ops._schema_parser import parse_schema
from dict_runtime.ops._table import OperatorTable
from dict_runtime.ops._torch_ops import torch_names, torch_overloads
from ivalue.runtime import require
lazy from dict_runtime.ops._kernels import DEFINITIONS


def standard_operators() -> OperatorTable:
    """A fresh table of TorchScript's operators on dicts, lists and scalars. It needs no torch."""
    return OperatorTable._over(_STANDARD)


def torch_operators() -> OperatorTable:
    """A fresh table of the standard operators, and all the others of the installed torch."""
    require("torch")
    return OperatorTable._over(_WITH_TORCHS)


class _Library(Mapping[str, tuple[Operator, ...]]):
    """The overloads of each name, read when first asked for: a program uses few of them."""

    def __init__(
        self, names: Callable[[], Iterable[str]], read: Callable[[str], Iterable[Operator]]
    ) -> None:
        self._names, self._read = names, read
        self._loaded: dict[str, tuple[Operator, ...]] = {}

    def __getitem__(self, name: str) -> tuple[Operator, ...]:
        if name not in self._loaded:
            if not (overloads := tuple(self._read(name))):
                raise KeyError(name)  # and not remembered, since a library may yet define it
            self._loaded.setdefault(name, overloads)
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        """The names that may have overloads. To be sure of each would be to load them all."""
        return iter(dict.fromkeys(self._names()))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _ours(name: str) -> Iterator[Operator]:
    for text, kernel, inline in DEFINITIONS.get(name, ()):
        yield Operator(parse_schema(text), kernel, {}, trusted=True, inline=inline)


def _ours_then_torchs(name: str) -> list[Operator]:
    ours = _STANDARD.get(name, ())
    return [*ours, *torch_overloads(name, but={operator.schema.overload for operator in ours})]


_STANDARD: Final = _Library(lambda: DEFINITIONS, _ours)
_WITH_TORCHS: Final = _Library(lambda: [*_STANDARD, *torch_names()], _ours_then_torchs)

"""Reads libtorch's pickle: the few opcodes and names that C++ writes. Nothing else can run.

Python's own unpickler would let a file set attributes on what it names, and size its memo.
"""

import pickle as op
import re
import struct
import sys
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from dict_runtime._containers import Dict, List
from dict_runtime._copy import convert, plain_dict
from dict_runtime._files import tensors
from dict_runtime._files.archive import Archive, memory_of
from dict_runtime._moving import Moves
from ivalue import (
    Device,
    DictType,
    InvalidValueError,
    ListType,
    Type,
    TypeMismatchError,
    parse_type,
)
from ivalue.runtime import clip, require

# The opcodes that are followed by a number, with its layout.
_NUMBERS: Final = {
    opcode: struct.Struct(layout)
    for layout, opcodes in {
        "<B": (op.BININT1, op.BINPUT, op.BINGET, op.LONG1, op.PROTO),
        "<H": (op.BININT2,),
        "<i": (op.BININT,),
        "<I": (op.BINUNICODE, op.LONG_BINPUT, op.LONG_BINGET),
        ">d": (op.BINFLOAT,),
    }.items()
    for opcode in opcodes
}
_PUT, _GET = (op.BINPUT, op.LONG_BINPUT), (op.BINGET, op.LONG_BINGET)
_CONSTANTS: Final = {op.NONE: None, op.NEWTRUE: True, op.NEWFALSE: False, op.EMPTY_TUPLE: ()}
# How many values each of these takes from the stack, or 0 for all those since the last mark.
_TUPLES: Final = {op.TUPLE: 0, op.TUPLE1: 1, op.TUPLE2: 2, op.TUPLE3: 3}
_FILLS: Final = {op.APPENDS: 0, op.APPEND: 1, op.SETITEMS: 0, op.SETITEM: 2}


class NotLibtorchs(InvalidValueError):
    """The pickle has something that C++ does not write. It may still be a good one of Python's."""


class Unpickler:
    """A subclass may know more names, and build objects of its own."""

    odd_text = "surrogatepass"  # how to read a string that is not UTF-8, as Python's pickle does

    def __init__(self, archive: Archive, moves: Moves | None) -> None:
        self._archive, self._moves = archive, moves
        self._storages: dict[str, Any] = {}
        self.dicts: list[Dict[Any, Any]] = []  # the typed ones, in the order that they end
        if "byteorder" in archive.records and archive.read("byteorder") != sys.byteorder.encode():
            raise NotLibtorchs("it was written on a machine with another byte order")

    def load(self, name: str) -> Any:
        """The value in `name.pkl`, whose tensors lie in the folder `name`."""
        data, at = self._archive.read(f"{name}.pkl"), 0
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[int, object] = {}
        while (opcode := data[at : (at := at + 1)]) != op.STOP:
            if layout := _NUMBERS.get(opcode):
                [number], at = layout.unpack_from(data, at), at + layout.size
                if opcode in _PUT:
                    memo[number] = stack[-1]
                elif opcode in _GET:
                    stack.append(memo[number])
                elif opcode == op.BINUNICODE:
                    stack.append(data[at : (at := at + number)].decode("utf-8", self.odd_text))
                elif opcode == op.LONG1:
                    digits = data[at : (at := at + number)]
                    stack.append(int.from_bytes(digits, "little", signed=True))
                elif opcode != op.PROTO:
                    stack.append(number)
            elif opcode == op.MARK:
                marks.append(len(stack))
            elif opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            elif opcode in (op.EMPTY_LIST, op.EMPTY_DICT):
                stack.append([] if opcode == op.EMPTY_LIST else {})
            elif opcode in _TUPLES:
                start = -_TUPLES[opcode] or marks.pop()
                stack[start:] = [tuple(stack[start:])]
            elif opcode == op.REDUCE:
                arguments = stack.pop()
                stack[-1] = self.call(stack[-1], arguments)
            elif opcode == op.BINPERSID:
                stack[-1] = self._storage(name, *stack[-1][1:])
            elif opcode in _FILLS:
                start = -_FILLS[opcode] or marks.pop()
                members = stack[start:]
                del stack[start:]
                _fill(stack[-1], members)
            elif opcode == op.GLOBAL:
                end = data.index(b"\n", data.index(b"\n", at) + 1)
                stack.append(self.find(data[at:end].decode().replace("\n", ".")))
                at = end + 1
            elif opcode == op.NEWOBJ:
                stack[-2:] = [self.new(stack[-2])]
            elif opcode == op.BUILD:
                self.build(stack[-2], stack.pop())
            else:
                raise NotLibtorchs(f"its pickle has the opcode {opcode!r}, which is not libtorch's")
        [value] = stack
        return value

    # What a subclass may extend

    def find(self, name: str) -> object:
        if name == "torch.jit._pickle.restore_type_tag":
            return lambda contents, tag: self._typed(contents, self.read_tag(tag))
        if name in _LISTS:
            return partial(self._typed, target=parse_type(_LISTS[name]))
        if found := _FUNCTIONS.get(name) or tensors.find(name):
            return found
        raise NotLibtorchs(f"it holds {clip(name)}, which is not data")

    def read_tag(self, tag: str) -> Type:
        return parse_type(without_gaps(tag))

    def call(self, function: Callable[..., object], arguments: Any) -> object:
        return function(*arguments)

    def new(self, cls: Any) -> object:
        raise NotLibtorchs("it holds an object, which is not data")

    def build(self, made: Any, state: Any) -> None:
        if type(made) is not OrderedDict or state.keys() != {"_metadata"}:
            raise NotLibtorchs("it holds an object, which is not data")
        vars(made).update(state)

    def _typed(self, contents: Any, target: Type) -> object:
        try:  # without a copy of the members, which have their own tags
            if isinstance(target, ListType) and type(contents) is list:
                return List.of(target.element)(contents)
            if isinstance(target, DictType) and type(contents) is dict:
                self.dicts.append(made := Dict.of(target.key, target.value)(contents))
                return made
        except TypeMismatchError:
            pass
        return convert(contents, target)

    def _storage(self, folder: str, dtype: Any, key: str, location: str, count: int) -> Any:
        """A flat tensor, of which the tensors that share the storage are views."""
        if location == "meta":
            return require("torch").empty(count, dtype=dtype, device=location)
        if (name := f"{folder}/{key}") not in self._storages:
            if (size := self._archive.size(name)) < count * dtype.itemsize:
                raise ValueError(f"the record {clip(name)} is too short for its tensor")
            flat = require("torch").empty(size // dtype.itemsize, dtype=dtype, device="cpu")
            self._archive.read_into(name, memory_of(flat, flat.nbytes))
            self._storages[name] = self._placed(flat, location)
        flat = self._storages[name]
        return flat if flat.dtype is dtype else flat.view(dtype)

    def _placed(self, flat: Any, location: str) -> Any:
        target = self._moves and self._moves[location]
        try:
            return flat.to(target or location) if target or location != "cpu" else flat
        except (AssertionError, RuntimeError) as error:
            raise InvalidValueError(
                f"{missing_device(target or location)} ({clip(str(error))})"
            ) from error


def missing_device(device: object) -> str:
    return f"its tensors cannot go to {device} here; pass map_location='cpu'"


def without_gaps(tag: str) -> str:
    """libtorch leaves a gap in a union where it has merged int, float and complex into `number`."""
    return re.sub(r"(?<=\[), |, (?=[,\]])", "", tag)


def _fill(container: Any, members: list[Any]) -> None:
    if type(container) is list:
        container += members
    elif tuple in map(type, keys := members[::2]):  # to hash one that nests could take for ever
        raise NotLibtorchs("it has a tuple for a key")
    else:
        container.update(plain_dict(keys, members[1::2]))


_LISTS: Final = {
    "torch.jit._pickle.build_intlist": "List[int]",
    "torch.jit._pickle.build_doublelist": "List[float]",
    "torch.jit._pickle.build_boollist": "List[bool]",
    "torch.jit._pickle.build_tensorlist": "List[Tensor]",
}
_FUNCTIONS: Final[dict[str, Callable[..., object]]] = {
    "collections.OrderedDict": lambda: OrderedDict(),
    "torch.device": Device,
    "builtins.complex": complex,
    "__builtin__.complex": complex,
}

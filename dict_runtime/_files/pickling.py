"""Writes libtorch's pickle. Python's own differs from it in ways that C++ would misread.

C++ takes a long int only in exactly 8 bytes, drops a device's index unless it comes in one string,
and reads a storage anew each time that it is named, unless it comes from the memo.
"""

import pickle as op
import struct
from typing import Any, Final

from dict_runtime._files.tensors import DTYPES
from ivalue import Device, InvalidValueError

METADATA: Final = "metadata"  # our own record, for the `_metadata` of state dicts. C++ ignores it

_INT, _LONG, _FLOAT, _COUNT = (struct.Struct(it).pack for it in ("<ci", "<cBq", ">cd", "<cI"))
_CONSTANTS: Final = {None: op.NONE, True: op.NEWTRUE, False: op.NEWFALSE}
_STORAGES: Final = {f"torch.{dtype}": f"torch\n{word}Storage" for word, dtype in DTYPES.items()}


class Pickler:
    """Takes only what `values.py` has prepared."""

    def __init__(self, value: object) -> None:
        self.storages: list[Any] = []  # each is a record, named by its position
        self.metadata: dict[int, object] = {}  # by a dict's position, in the order that they end
        self._dicts = 0
        self._memo: dict[object, bytes] = {}  # how to fetch each thing that is written already
        self._dtypes: dict[object, Any] = {}
        self._parts = [op.PROTO, b"\x02"]
        self._value(value)
        self.pickle = b"".join([*self._parts, op.STOP])

    def _value(self, value: Any) -> None:
        cls, write = type(value), self._parts.append
        if cls is int:
            write(
                _INT(op.BININT, value) if -(2**31) <= value < 2**31 else _LONG(op.LONG1, 8, value)
            )
        elif cls is float:
            write(_FLOAT(op.BINFLOAT, value))
        elif cls is str:
            write(_COUNT(op.BINUNICODE, len(text := value.encode())) + text)
        elif value is None or cls is bool:
            write(_CONSTANTS[value])
        elif cls is complex:
            self._call("builtins\ncomplex", value.real, value.imag)
        elif cls is Device:
            self._call("torch\ndevice", str(value))
        elif not self._recall(id(value)):
            if isinstance(value, tuple):
                self._marked(value, op.TUPLE)
            elif isinstance(value, list | dict):
                self._container(value)
            else:
                self._tensor(value)
            self._remember(id(value))

    def _container(self, typed: Any) -> None:
        self._global("torch.jit._pickle\nrestore_type_tag")
        if isinstance(typed, list):
            self._parts.append(op.EMPTY_LIST)
            self._marked(typed, op.APPENDS)
        else:
            self._parts.append(op.EMPTY_DICT)
            self._marked([part for entry in typed.items() for part in entry], op.SETITEMS)
            if hasattr(typed, "_metadata"):
                self.metadata[self._dicts] = typed._metadata
            self._dicts += 1
        self._value(str(typed._ivalue_type))
        self._parts.append(op.TUPLE2 + op.REDUCE)

    def _tensor(self, tensor: Any) -> None:
        self._global("torch._utils\n_rebuild_tensor_v2")
        self._parts.append(op.MARK)
        self._storage(tensor.untyped_storage(), tensor.dtype)
        self._value(tensor.storage_offset())
        self._marked(tensor.shape, op.TUPLE)
        self._marked(tensor.stride(), op.TUPLE)
        self._value(tensor.requires_grad)
        self._call("collections\nOrderedDict")
        self._parts.append(op.TUPLE + op.REDUCE)

    def _storage(self, storage: Any, dtype: Any) -> None:
        identity = storage.device, storage.data_ptr(), (size := storage.nbytes()), size or dtype
        if self._dtypes.setdefault(identity, dtype) is not dtype:
            raise InvalidValueError("two tensors view the same data as different types; clone one")
        if not self._recall(identity):
            self._parts.append(op.MARK)
            self._value("storage")
            self._global(_STORAGES[str(dtype)])
            for part in (str(len(self.storages)), str(storage.device), size // dtype.itemsize):
                self._value(part)
            self._parts.append(op.TUPLE + op.BINPERSID)
            self._remember(identity)
            self.storages.append(storage)

    def _call(self, function: str, *arguments: object) -> None:
        self._global(function)
        self._marked(arguments, op.TUPLE + op.REDUCE)

    def _global(self, name: str) -> None:
        if not self._recall(name):
            self._parts.append(op.GLOBAL + name.encode() + b"\n")
            self._remember(name)

    def _marked(self, members: Any, opcode: bytes) -> None:
        self._parts.append(op.MARK)
        for member in members:
            self._value(member)
        self._parts.append(opcode)

    def _recall(self, key: object) -> bool:
        self._parts.append(fetch := self._memo.get(key, b""))
        return bool(fetch)

    def _remember(self, key: object) -> None:
        self._parts.append(_COUNT(op.LONG_BINPUT, number := len(self._memo)))
        self._memo[key] = _COUNT(op.LONG_BINGET, number)

"""load: a file from `torch::pickle_save` in C++, or from `torch.save`."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, Final, TypeVar, overload

from typing_extensions import TypeForm

from dict_runtime._containers import CPU, Dict, Entries, List, Written
from dict_runtime._copy import convert, from_torch
from dict_runtime._copy import map_location as as_strings
from dict_runtime._files.saving import File
from ivalue import (
    DeviceLike,
    DictType,
    Error,
    InvalidValueError,
    ListType,
    Type,
    TypeMismatchError,
    parse_type,
)
from ivalue.runtime import clip, require, show

T = TypeVar("T")

_OLD_FORMAT: Final = b"\x80\x02\x8a\x0a"  # how such a file starts

Location = Written | Entries | DeviceLike | None


@overload
def load(file: File, type: TypeForm[T], /, *, map_location: Location = None) -> T: ...
@overload
def load(file: File, type: Type | None = None, /, *, map_location: Location = None) -> Any: ...
def load(file: File, type: Any = None, /, *, map_location: Any = None) -> Any:
    """Read a file of libtorch's, or of `torch.save`, into typed containers. No code in it runs.

    The types are `type`, or else the file's own, or else those that `convert` infers.
    `map_location` is one device for all the tensors, or a mapping of devices.
    """
    torch = require("torch")
    if isinstance(type, str):
        raise TypeMismatchError(f"expected a type, got {show(type)}; a device is map_location=")
    if isinstance(map_location, Mapping):
        map_location = as_strings(map_location)
    elif map_location is not None:
        [map_location] = as_strings({CPU: map_location}).values()
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            name, source = os.fspath(file), stack.enter_context(open(file, "rb"))
        else:
            name, source = "the file", file  # type: ignore[assignment]
        try:
            _require_whole(source)
            value = torch.load(source, map_location=map_location, weights_only=True)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file makes torch raise almost anything
            raise InvalidValueError(f"cannot load {name}: {_cause(error)}") from error
    value = from_torch(value)
    return convert(value) if type is None else convert(value, type)


def _require_whole(source: IO[bytes]) -> None:
    """torch reads damaged tensors without a word, so test the checksums first."""
    zipfile, start = require("zipfile"), source.tell()
    if not (head := source.read(len(_OLD_FORMAT))):
        raise InvalidValueError("it is empty")
    if head == _OLD_FORMAT:  # which has no checksums, and which torch 2.16 will not read safely
        raise InvalidValueError("it has the format from before torch 1.6; save it again with torch")
    try:
        with zipfile.ZipFile(source) as archive:
            records = archive.infolist()
            if any(record.filename.endswith("/constants.pkl") for record in records):
                raise InvalidValueError("it is a whole TorchScript model, not data")
            for record in records:
                with archive.open(record) as contents:
                    # torch can be told to write 0 for every checksum.
                    while record.CRC and contents.read(1 << 18):
                        pass
    except zipfile.BadZipFile as error:
        raise InvalidValueError(f"it is cut short, damaged, or not torch's ({error})") from None
    source.seek(start)


def _cause(error: Exception) -> str:
    if isinstance(error, Error):
        return str(error)
    if foreign := re.search(r"GLOBAL (\S+)", str(error)):
        return f"it holds {clip(foreign[1])}, which is not data; for a model, save its state_dict()"
    if "map_location" in str(error):
        return "it has tensors of a device that is not here; pass map_location='cpu'"
    return clip(str(error).rpartition("WeightsUnpickler error:")[2].strip().partition("\n")[0], 300)


def _with_type(contents: Any, tag: str) -> object:
    """The container that a tag names. torch's own function would ignore the tag."""
    # libtorch leaves a gap in a union where it has merged int, float and complex into `number`.
    target = parse_type(re.sub(r"(?<=\[), |, (?=[,\]])", "", tag))
    try:  # without a copy of the members, which have their own tags
        if isinstance(target, ListType) and type(contents) is list:
            return List.of(target.element)(contents)
        if isinstance(target, DictType) and type(contents) is dict:
            return Dict.of(target.key, target.value)(contents)
    except TypeMismatchError:
        pass
    return convert(contents, target)


# What a file of libtorch's names, and what `torch.load` is to call in its place.
TYPE_TAGS: Final = [
    (function, f"torch.jit._pickle.{name}")
    for name, function in {
        "restore_type_tag": _with_type,
        "build_intlist": partial(_with_type, tag="List[int]"),
        "build_doublelist": partial(_with_type, tag="List[float]"),
        "build_boollist": partial(_with_type, tag="List[bool]"),
        "build_tensorlist": partial(_with_type, tag="List[Tensor]"),
    }.items()
]

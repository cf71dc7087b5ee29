"""load: a file from `torch::pickle_save` in C++, or from `torch.save`."""

import re
from typing import Any, TypeForm, overload

from dict_runtime._copy import convert, from_torch, to_torch
from dict_runtime._files.archive import Archive, File, opened
from dict_runtime._files.checkpoints import ALLOWED
from dict_runtime._files.pickling import METADATA
from dict_runtime._files.unpickling import NotLibtorchs, Unpickler, missing_device
from dict_runtime._moving import Location, Moves
from ivalue import InvalidValueError, Type, TypeMismatchError
from ivalue.runtime import clip, require, show


@overload
def load[T](file: File, type: TypeForm[T], /, *, map_location: Location | None = None) -> T: ...
@overload
def load(
    file: File, type: Type | None = None, /, *, map_location: Location | None = None
) -> Any: ...
def load(file: File, type: Any = None, /, *, map_location: Any = None) -> Any:
    """Read a file of libtorch's, or of `torch.save`, into typed containers. No code in it runs.

    The types are `type`, or else the file's own, or else those that `convert` infers.
    `map_location` is one device for all the tensors, or a mapping of devices.
    """
    if isinstance(type, str):
        raise TypeMismatchError(f"expected a type, got {show(type)}; a device is map_location=")
    moves = None if map_location is None else Moves.of(map_location)
    require("torch")
    with opened(file) as archive:
        if "constants.pkl" in archive.records:
            raise InvalidValueError(
                "it is a TorchScript model, or is from C++'s torch::save; "
                "read it with dict_runtime.script.load"
            )
        try:
            value = _libtorchs(archive, moves)
        except NotLibtorchs:
            value = from_torch(_pythons(archive, moves))
    return convert(value) if type is None else convert(value, type)


def _libtorchs(archive: Archive, moves: Moves | None) -> object:
    value = (reader := Unpickler(archive, moves)).load("data")
    if f"{METADATA}.pkl" in archive.records:
        for position, metadata in Unpickler(archive, None).load(METADATA)["_metadata"].items():
            vars(reader.dicts[position])["_metadata"] = to_torch(metadata)
    return value


def _pythons(archive: Archive, moves: Moves | None) -> object:
    """A checkpoint may hold whatever the program has allowed, so that is left to torch."""
    torch = require("torch")
    archive.verify()
    archive.source.seek(archive.start)
    cleared = {*ALLOWED}.difference(torch.serialization.get_safe_globals())
    try:
        with torch.serialization.safe_globals([*cleared]):
            locations = moves and (str(moves.everything or "") or moves.locations())
            return torch.load(archive.source, locations, weights_only=True, mmap=False)
    except Exception as error:
        if foreign := re.search(r"GLOBAL (\S+)", str(error)):
            raise InvalidValueError(
                f"it holds {clip(foreign[1])}, which is not data. If you trust that class, "
                "pass it to torch.serialization.add_safe_globals; if you trust the whole file, "
                "torch.load(file, weights_only=False) reads it"
            ) from error
        if "map_location" in str(error):
            raise InvalidValueError(missing_device("their device")) from error
        cause = str(error).rpartition("Unpickler error:")[2].strip()
        raise ValueError(cause.partition("\n")[0]) from error

"""save: a file that C++ reads with `torch::pickle_load`."""

import struct
import sys
from typing import Any, Final
lazy import zipfile

from dict_runtime._files.archive import File, memory_of
from dict_runtime._files.pickling import METADATA, Pickler
from dict_runtime._files.replacing import replacing
from dict_runtime._files.values import PREPARER
from ivalue.runtime import require

_ALIGNMENT: Final = 64  # of each record, so that torch can map a tensor straight from the file
_PADDING: Final = struct.Struct("<2sH")  # an extra field of a zip's header: its name and length


def save(value: object, file: File, /) -> None:
    """Write `value` so that `torch::pickle_load` in C++ reads it, with its types.

    What libtorch would misread is refused. If anything fails, a file at that path stays as it was.
    """
    require("torch")
    data = Pickler(PREPARER.copy(value))
    records = {"data.pkl": data.pickle, "byteorder": sys.byteorder.encode(), "version": b"3\n"}
    if data.metadata:
        records[f"{METADATA}.pkl"] = Pickler(PREPARER.copy({"_metadata": data.metadata})).pickle
    with replacing(file) as output:
        archive = zipfile.ZipFile(output, "w")
        try:
            for name, contents in records.items():
                _add(archive, name, memoryview(contents))
            for number, storage in enumerate(data.storages):
                _add(archive, f"data/{number}", memory_of(held := storage.cpu(), held.nbytes()))
            archive.close()
        finally:
            archive.fp = None  # to close it halfway through a record would hide the first error


def _add(archive: Any, name: str, contents: memoryview) -> None:
    record = zipfile.ZipInfo(f"archive/{name}")
    record.file_size = record.compress_size = len(contents)
    record.CRC = 0
    is_zip64 = len(contents) * 1.05 > zipfile.ZIP64_LIMIT  # as `writestr` is about to decide
    header = len(record.FileHeader(is_zip64)) + _PADDING.size
    gap = -(archive.start_dir + header) % _ALIGNMENT
    record.extra = _PADDING.pack(b"FB", gap) + bytes(gap)
    archive.writestr(record, contents)

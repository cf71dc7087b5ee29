"""Reads the zip that holds each of torch's files: one folder of named records."""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, Final
lazy import ctypes
lazy import zipfile
lazy import zlib

from ivalue import Error, InvalidValueError, TypeMismatchError
from ivalue.runtime import clip, describe, show

type File = str | os.PathLike[str] | IO[bytes]

MAX_INFLATED: Final = 64 * 2**20  # bytes in all, of compressed records that are not tensors

_OLD_FORMAT: Final = b"\x80\x02\x8a\x0a"  # how such a file starts
_LOCAL_HEADER: Final = struct.Struct("<26xHH")  # it ends with the lengths of what follows it
_FOLDER_BIT: Final = 0x10
_CHUNK: Final = 2**20


@contextmanager
def opened(file: File) -> Iterator[Archive]:
    """The archive in `file`. Whatever its contents make go wrong is a ValueError that names it."""
    is_path = isinstance(file, str | os.PathLike)
    if not (is_path or hasattr(file, "readinto")):
        raise TypeMismatchError(f"expected a path or a binary file, got {describe(file)}")
    with ExitStack() as stack:
        source: Any = stack.enter_context(open(file, "rb")) if is_path else file  # type: ignore[arg-type]
        try:
            yield Archive(source)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file can make almost anything fail
            damage = f"it is cut short, damaged, or not torch's ({clip(str(error), 200)})"
            cause = error if isinstance(error, Error) else damage
            name = file if is_path else "the file"
            raise InvalidValueError(f"cannot load {name}: {cause}") from error


class Archive:
    """torch itself reads damaged tensors without a word, so each record is held to its checksum."""

    def __init__(self, source: Any) -> None:
        self.source, self.start, self._inflated = source, source.tell(), 0
        if not (head := source.read(8)):
            raise InvalidValueError("it is empty")
        if head.endswith(b"PTMF"):
            raise InvalidValueError("it is a flatbuffer for phones; use the model's zip archive")
        if head.startswith(_OLD_FORMAT):  # it has no checksums, and torch 2.16 reads it unsafely
            raise InvalidValueError("it has the format from before torch 1.6; save it again")
        self._zip = zipfile.ZipFile(source)
        files = [record for record in self._zip.infolist() if not record.is_dir()]
        if any(record.filename.endswith("/.data/extern_modules") for record in files):
            raise InvalidValueError("it is a package, which torch.package.PackageImporter reads")
        # A tool that has zipped it again may have added files of its own.
        names = [it.filename for it in files if it.filename.endswith("/data.pkl")]
        folder = min(names, key=len, default="").removesuffix("data.pkl")
        self.records = {it.filename.removeprefix(folder): it for it in files}
        if any(record.external_attr & _FOLDER_BIT for record in files):
            raise ValueError("a record is marked as a folder")
        if sum(record.compress_size for record in files) > source.seek(0, os.SEEK_END):
            raise ValueError("its records are larger than the file")

    def size(self, name: str) -> int:
        if name not in self.records:
            raise ValueError(f"it has no record {show(name)}")
        record = self.records[name]
        return int(record.file_size if record.compress_type else record.compress_size)

    def read(self, name: str) -> bytes:
        """A record that is not a tensor's."""
        size = self.size(name)
        self._inflated += size if self.records[name].compress_type else 0
        if self._inflated > MAX_INFLATED:
            raise InvalidValueError(f"it unpacks past the limit of {MAX_INFLATED >> 20} MiB")
        self.read_into(name, memoryview(contents := bytearray(size)))
        return bytes(contents)

    def read_into(self, name: str, memory: memoryview) -> None:
        """Fill `memory`, which has the record's size, with no copy if it is stored raw."""
        record, checksum = self.records[name], 0
        if record.compress_type:
            source: Any = self._zip.open(record)
        else:
            (source := self.source).seek(record.header_offset)
            source.seek(sum(_LOCAL_HEADER.unpack(source.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
        while memory:
            if not (count := source.readinto(memory[:_CHUNK])):
                raise ValueError(f"{show(name)} ends too soon")
            checksum, memory = zlib.crc32(memory[:count], checksum), memory[count:]
        if record.CRC not in (checksum, 0):  # torch can be told to write 0 for every checksum
            raise ValueError(f"{show(name)} fails its checksum")

    def verify(self) -> None:
        """Test every checksum, for a file that torch is to read."""
        for record in self.records.values():
            with self._zip.open(record) as contents:
                while record.CRC and contents.read(_CHUNK):
                    pass


def memory_of(tensor: Any, size: int) -> memoryview:
    """The first `size` bytes of a tensor or a storage on the CPU, which the caller keeps alive."""
    if not size:
        return memoryview(b"")
    return memoryview((ctypes.c_char * size).from_address(tensor.data_ptr())).cast("B")

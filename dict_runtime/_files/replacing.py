"""Writes a file so that a failure, or a cut in the power, leaves either the old one or the new."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Final
lazy import shutil

from dict_runtime._files.archive import File

_DESCRIPTORS: Final = ("/dev/fd/", "/dev/std", "/proc/")  # paths that stand for an open file


@contextmanager
def replacing(file: File) -> Iterator[IO[bytes]]:
    """A file that takes the place of `file` only once it is whole, with its mode and its owner."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = os.path.realpath(file)
    old = os.stat(file) if os.path.exists(file) else None
    if old and (not stat.S_ISREG(old.st_mode) or os.path.abspath(file).startswith(_DESCRIPTORS)):
        with open(file, "wb") as output:  # a pipe or a device cannot be replaced
            yield output
        return
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(file))
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as output:
            is_ours_to_give = not old or _take_after(draft, old)
            yield output
            output.flush()
            os.fsync(output.fileno())
        if is_ours_to_give:
            os.replace(draft, path)
        else:
            shutil.copyfile(draft, path)
    except OSError as error:
        error.filename = os.fspath(file)
        raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def _take_after(draft: str, old: os.stat_result) -> bool:
    """Gives `draft` the mode and the owner of the old file. False if we may not give it away."""
    os.chmod(draft, stat.S_IMODE(old.st_mode))
    if ((new := os.stat(draft)).st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except PermissionError:
            return False
    return True
